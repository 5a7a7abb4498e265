//! A Python minor version.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Python {
    pub minor: u8,
}

impl Python {
    pub const DEFAULT: Self = Self { minor: 12 };
    const OLDEST: u8 = 8;

    /// The Pythons that both the `official` and the `local` base offer.
    pub fn usual() -> impl Iterator<Item = Self> {
        (9..=14).map(|minor| Self { minor })
    }

    /// The Python with the highest score; among equals, the one nearest to `self`.
    pub fn best_near(self, score: impl Fn(Self) -> usize) -> Self {
        Self::usual()
            .chain([self])
            .max_by_key(|other| (score(*other), Reverse(other.minor.abs_diff(self.minor))))
            .unwrap_or(self)
    }

    /// Stands for this minor until the base has told its patch version.
    pub fn late_patch(self) -> pep440_rs::Version {
        pep440_rs::Version::new([3, u64::from(self.minor), 99])
    }
}

impl FromStr for Python {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lowered = text.trim().to_lowercase();
        let number = lowered
            .trim_start_matches("python")
            .trim_start_matches("py")
            .trim();
        let mut parts = number.split('.');
        match (parts.next(), parts.next().map(str::parse), parts.next()) {
            (Some("3"), Some(Ok(minor)), None) if minor >= Self::OLDEST => Ok(Self { minor }),
            (Some("3"), Some(Ok(minor)), Some(_)) if minor >= Self::OLDEST => Err(format!(
                "the base fixes Python's patch version: write 3.{minor}, not {text}"
            )),
            _ => Err(format!(
                "`{text}` is not a Python from 3.{} on: write it as 3.12",
                Self::OLDEST
            )),
        }
    }
}

impl fmt::Display for Python {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "3.{}", self.minor)
    }
}

impl TryFrom<String> for Python {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Python> for String {
    fn from(python: Python) -> Self {
        python.to_string()
    }
}
