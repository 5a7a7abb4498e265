//! A record as an in-toto Statement v1, signed with Ed25519 in a DSSE envelope.

use anyhow::Result;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::digest;
use crate::model::failure::usage;
use crate::model::trial::document::{Document, damaged};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "urn:probe:record:v1";
const KEY_HINT: &str = "make one with `openssl genpkey -algorithm ed25519 -out key.pem`, \
                        and its public half with `openssl pkey -in key.pem -pubout`";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload: String,
    payload_type: String,
    signatures: Vec<Signed>,
}

#[derive(Serialize, Deserialize)]
struct Signed {
    #[serde(default)]
    keyid: String,
    sig: String,
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(text)
        .or_else(|_| BASE64_URL_SAFE.decode(text))
        .ok()
}

/// DSSE's pre-authentication encoding: the bytes that are signed.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [
        format!(
            "DSSEv1 {} {payload_type} {} ",
            payload_type.len(),
            payload.len()
        )
        .as_bytes(),
        payload,
    ]
    .concat()
}

impl Envelope {
    pub fn sign(document: &Document, key_pem: &str) -> Result<Self> {
        let key = SigningKey::from_pkcs8_pem(key_pem.trim()).map_err(|_| {
            usage(
                "the key is not an unencrypted Ed25519 private key in PEM",
                KEY_HINT,
            )
        })?;
        let record = &document.record;
        let tested = record
            .lock
            .installed()
            .filter(|entry| entry.name == record.package)
            .map(|entry| (entry.file.as_str(), &entry.sha256));
        let subjects = tested
            .chain([("record", &record.id)])
            .map(|(name, hash)| json!({"name": name, "digest": {"sha256": hash}}));
        let statement = json!({"_type": STATEMENT_TYPE, "subject": Vec::from_iter(subjects), "predicateType": PREDICATE_TYPE, "predicate": document.json});
        let payload = serde_json::to_vec(&statement)?;
        let signature = key.sign(&signed_bytes(PAYLOAD_TYPE, &payload));
        Ok(Self {
            payload: BASE64_STANDARD.encode(payload),
            payload_type: PAYLOAD_TYPE.into(),
            signatures: vec![Signed {
                keyid: digest::of_bytes(key.verifying_key()),
                sig: BASE64_STANDARD.encode(signature.to_bytes()),
            }],
        })
    }

    /// `None` for JSON that does not present itself as an envelope.
    pub fn in_json(json: &Value) -> Result<Option<Self>> {
        json.get("payloadType")
            .map(|_| Self::deserialize(json).map_err(|error| damaged(&error.to_string())))
            .transpose()
    }

    /// The record inside, signed or not.
    pub fn record(&self) -> Result<Value> {
        let statement = decode(&self.payload)
            .and_then(|payload| serde_json::from_slice::<Value>(&payload).ok());
        let ours = statement.filter(|it| {
            self.payload_type == PAYLOAD_TYPE
                && it["_type"] == STATEMENT_TYPE
                && it["predicateType"] == PREDICATE_TYPE
        });
        ours.map(|mut it| it["predicate"].take())
            .ok_or_else(|| damaged("the envelope holds no statement of a record"))
    }

    pub fn is_signed_by(&self, key_pem: &str) -> Result<bool> {
        let from_private =
            |_| SigningKey::from_pkcs8_pem(key_pem.trim()).map(|key| key.verifying_key());
        let key = VerifyingKey::from_public_key_pem(key_pem.trim())
            .or_else(from_private)
            .map_err(|_| usage("the key is not an Ed25519 key in PEM", KEY_HINT))?;
        let message = signed_bytes(
            &self.payload_type,
            &decode(&self.payload).unwrap_or_default(),
        );
        let mut signatures = self
            .signatures
            .iter()
            .filter_map(|it| Signature::from_slice(&decode(&it.sig)?).ok());
        Ok(signatures.any(|signature| key.verify_strict(&message, &signature).is_ok()))
    }
}
