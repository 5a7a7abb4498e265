//! Checks a record's file, with no engine and no network, and signs one.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use crate::host::files;
use crate::host::record_files::{envelope_beside, open_envelope, read_intact};
use crate::model::digest;
use crate::model::event::Events;
use crate::model::limits::MIB;
use crate::model::trial::audit::{WRONG_ID, contradictions};
use crate::model::trial::document::Document;
use crate::model::trial::envelope::Envelope;
use crate::model::trial::record::{SCHEMA, id_of};

const NOT_SIGNED: &str = "the record is not signed";
const OTHER_KEY: &str = "the signature is not this key's signature of this content";
const OTHER_CONTENT: &str = "the signature beside it is of other content";

pub struct AuditRequest {
    pub record: PathBuf,
    /// A public key whose signature is required.
    pub key: Option<PathBuf>,
}

pub enum AuditResult {
    Intact(Box<Document>),
    Tampered(Vec<&'static str>),
}

pub struct SignRequest {
    pub record: PathBuf,
    /// A private key.
    pub key: PathBuf,
}

fn read_key(path: &Path) -> Result<String> {
    files::read_text(path, MIB, "key")
}

pub fn audit(events: &Events, request: &AuditRequest) -> Result<AuditResult> {
    let (json, envelope) = open_envelope(&request.record)?;
    let mut problems = Vec::new();
    if let Some(key) = &request.key {
        problems.extend(signature_problem(&request.record, key, &json, envelope)?);
    } else if envelope.is_some() {
        events.warn("the signature was not checked; pass the signer's public key with --key");
    }
    let was_altered =
        json["schema"] == SCHEMA && json["id"].is_string() && json["id"] != id_of(&json);
    match Document::from_json(json) {
        // A change that also breaks the record's shape is still tampering.
        Err(_) if was_altered => problems.push(WRONG_ID),
        Err(error) => return Err(error.context(request.record.display().to_string())),
        Ok(document) => {
            problems.extend(contradictions(&document));
            if problems.is_empty() {
                return Ok(AuditResult::Intact(Box::new(document)));
            }
        }
    }
    Ok(AuditResult::Tampered(problems))
}

/// Why the record does not count as signed by the key, if it does not.
fn signature_problem(
    record: &Path,
    key: &Path,
    json: &Value,
    mut envelope: Option<Envelope>,
) -> Result<Option<&'static str>> {
    let beside = envelope_beside(record);
    if envelope.is_none() && beside.is_file() {
        (_, envelope) = open_envelope(&beside)?;
    }
    let Some(envelope) = envelope else {
        return Ok(Some(NOT_SIGNED));
    };
    if !envelope.is_signed_by(&read_key(key)?)? {
        return Ok(Some(OTHER_KEY));
    }
    if digest::of_json(&envelope.record()?) != digest::of_json(json) {
        return Ok(Some(OTHER_CONTENT));
    }
    Ok(None)
}

pub fn sign(request: &SignRequest) -> Result<Envelope> {
    Envelope::sign(&read_intact(&request.record)?, &read_key(&request.key)?)
}
