//! The base image, as a record describes it.

use std::fmt;

use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::model::digest;
use crate::model::package::python::Python;

/// The virtual environment that holds the lock, so that nothing in the base shows through.
pub const PREFIX: &str = "/opt/probe";
pub const SCRIPT_PATH: &str = "/fixture/probe.py";

pub fn site_packages(python: Python) -> String {
    format!("{PREFIX}/lib/python{python}/site-packages")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arch {
    #[serde(rename = "linux/amd64")]
    Amd64,
    #[serde(rename = "linux/arm64")]
    Arm64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Libc {
    /// The minor of glibc 2.
    Glibc(u32),
    Musl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BaseKind {
    Official,
    Local,
    Image,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub kind: BaseKind,
    pub digest: String,
    /// The image's name without its registry; `null` for `local`.
    pub name: Option<String>,
    /// The conda-forge packages that rebuild a `local` base.
    pub pins: Vec<Pin>,
    pub python_version: Version,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    /// `<subdir>/<file name>` in the channel.
    pub file: String,
    pub sha256: String,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::Amd64, Self::Arm64];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|arch| [arch.machine(), arch.docker()].contains(&name))
    }

    /// As `uname -m` and wheel tags spell it.
    pub fn machine(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64",
            Self::Arm64 => "aarch64",
        }
    }

    /// Its folder in a conda channel.
    pub fn subdir(self) -> &'static str {
        match self {
            Self::Amd64 => "linux-64",
            Self::Arm64 => "linux-aarch64",
        }
    }

    pub fn docker(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "linux/{}", self.docker())
    }
}

impl Base {
    /// What an experiment counts as the same base: renewed pins do not start a new one.
    pub fn family(&self) -> String {
        match self.kind {
            BaseKind::Official => "official".into(),
            BaseKind::Local => "local".into(),
            BaseKind::Image => format!("image {}", self.name.as_deref().unwrap_or(&self.digest)),
        }
    }
}

impl fmt::Display for Base {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} base {}", self.family(), digest::short(&self.digest))
    }
}

/// The digests of `python:<minor>-slim` that this release of `probe` is pinned to.
pub fn official_digest(python: Python) -> Option<&'static str> {
    match python.minor {
        12 => Some("sha256:12316debbfb86890f6b2d825820612741ba527ad5a44e3902759141d572bfe8f"),
        13 => Some("sha256:cf50a4f6ac4f026458b08d5222023d700ac806410dff5e9ca8728fa44f2b850f"),
        _ => None,
    }
}

/// Splits an image reference into its registry, if it names one, and the rest.
pub fn split_registry(reference: &str) -> (Option<&str>, &str) {
    match reference.split_once('/') {
        Some((host, rest)) if host.contains(['.', ':']) || host == "localhost" => {
            (Some(host), rest)
        }
        _ => (None, reference),
    }
}

pub fn is_plain_reference(reference: &str) -> bool {
    reference.starts_with(|c: char| c.is_ascii_alphanumeric())
        && reference
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
}
