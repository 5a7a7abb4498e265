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
    let header = format!(
        "DSSEv1 {} {payload_type} {} ",
        payload_type.len(),
        payload.len()
    );
    [header.as_bytes(), payload].concat()
}

/// Its subjects are the file that was tested and the record itself.
fn statement_of(document: &Document) -> Value {
    let record = &document.record;
    let mut subjects = Vec::new();
    for entry in record.lock.installed() {
        if entry.name == record.package {
            subjects.push(subject(&entry.file, &entry.sha256));
        }
    }
    subjects.push(subject("record", &record.id));
    json!({
        "_type": STATEMENT_TYPE,
        "subject": subjects,
        "predicateType": PREDICATE_TYPE,
        "predicate": document.json,
    })
}

fn subject(name: &str, sha256: &str) -> Value {
    json!({"name": name, "digest": {"sha256": sha256}})
}

/// Reads a public key, or the public half of a private one.
fn verifying_key(pem: &str) -> Result<VerifyingKey> {
    if let Ok(public) = VerifyingKey::from_public_key_pem(pem) {
        return Ok(public);
    }
    match SigningKey::from_pkcs8_pem(pem) {
        Ok(private) => Ok(private.verifying_key()),
        Err(_) => Err(usage("the key is not an Ed25519 key in PEM", KEY_HINT)),
    }
}

impl Signed {
    fn signature(&self) -> Option<Signature> {
        Signature::from_slice(&decode(&self.sig)?).ok()
    }
}

impl Envelope {
    pub fn sign(document: &Document, key_pem: &str) -> Result<Self> {
        let Ok(key) = SigningKey::from_pkcs8_pem(key_pem.trim()) else {
            return Err(usage(
                "the key is not an unencrypted Ed25519 private key in PEM",
                KEY_HINT,
            ));
        };
        let payload = serde_json::to_vec(&statement_of(document))?;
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
        if json.get("payloadType").is_none() {
            return Ok(None);
        }
        let envelope = Self::deserialize(json).map_err(|error| damaged(&error.to_string()))?;
        Ok(Some(envelope))
    }

    /// The record inside, signed or not.
    pub fn record(&self) -> Result<Value> {
        if self.payload_type == PAYLOAD_TYPE
            && let Some(payload) = decode(&self.payload)
            && let Ok(mut statement) = serde_json::from_slice::<Value>(&payload)
            && statement["_type"] == STATEMENT_TYPE
            && statement["predicateType"] == PREDICATE_TYPE
        {
            return Ok(statement["predicate"].take());
        }
        Err(damaged("the envelope holds no statement of a record"))
    }

    pub fn is_signed_by(&self, key_pem: &str) -> Result<bool> {
        let key = verifying_key(key_pem.trim())?;
        let payload = decode(&self.payload).unwrap_or_default();
        let message = signed_bytes(&self.payload_type, &payload);
        let mut signatures = self.signatures.iter().filter_map(Signed::signature);
        Ok(signatures.any(|signature| key.verify_strict(&message, &signature).is_ok()))
    }
}
