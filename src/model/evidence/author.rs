//! Who wrote the example that a triage ran.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    #[default]
    Reporter,
    User,
    /// With its name.
    Model(String),
}

/// A language model that was asked for an example, and gave none that settles the report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskedInVain {
    pub model: String,
    pub why: NoExample,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoExample {
    /// It refused, could not be reached, or sent half a reply.
    Failed,
    OutOfTime,
    NoneOffered,
    NoneShowedIt,
}

impl Author {
    pub fn is_the_reporter(&self) -> bool {
        *self == Self::Reporter
    }
}
