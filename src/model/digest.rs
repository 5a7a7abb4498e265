//! SHA-256, as bare hex.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The hash of a value's RFC 8785 form.
pub fn of_json(value: &impl Serialize) -> String {
    of_bytes(serde_json_canonicalizer::to_vec(value).expect("our types have a JSON form"))
}

pub fn is_valid(hash: &str) -> bool {
    hash.len() == 64
        && hash
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether `digest` is of the form `sha256:<hex>`.
pub fn is_valid_prefixed(digest: &str) -> bool {
    digest.strip_prefix("sha256:").is_some_and(is_valid)
}

/// Enough of a hash for a person to tell it from its neighbours.
pub fn short(hash: &str) -> &str {
    let hash = hash.trim_start_matches("sha256:");
    hash.get(..12).unwrap_or(hash)
}
