//! System packages: libraries and programs from conda-forge, beside the Python ones.

use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::model::package::base::Pin;

pub const SYSTEM_PREFIX: &str = "/opt/system";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SystemPackage {
    pub name: String,
    pub version: String,
    #[serde(flatten)]
    pub pin: Pin,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SystemLock {
    #[serde(rename = "system", skip_serializing_if = "Vec::is_empty")]
    pub installed: Vec<SystemPackage>,
    /// All that a build of C or C++ sources has in their place: the same, and a compiler.
    #[serde(rename = "system_to_compile", skip_serializing_if = "Vec::is_empty")]
    pub to_compile: Vec<SystemPackage>,
}

impl SystemLock {
    /// `None` if it has nothing, so that it changes no older hash.
    pub fn fingerprint(&self) -> Option<String> {
        (*self != Self::default()).then(|| digest::of_json(self))
    }
}

/// A name, with any bound on its version. It cannot name another channel, a file or an address.
pub fn parse_system_spec(text: &str) -> Result<String, String> {
    let spec = text.trim().to_lowercase();
    let is_plain = spec
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || "._-+=<>!*,| ".contains(character));
    if !is_plain
        || !spec.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        || spec.ends_with(".conda")
        || spec.ends_with(".tar.bz2")
    {
        return Err(format!(
            "`{text}` is not a conda-forge package: write a name, as in libgl or postgresql=16"
        ));
    }
    Ok(spec)
}

pub fn name_in_spec(spec: &str) -> &str {
    spec.split(['=', '<', '>', '!', '~', ' ', '['])
        .next()
        .unwrap_or(spec)
}
