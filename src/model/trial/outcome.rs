//! The words in which a trial ends.

use std::fmt;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::json_name::parse_json_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Reproduced,
    NotReproduced,
    Conditional,
    Observed,
    Blocked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Timeout,
    OutOfMemory,
    OutputLimit,
    Crashed,
    NoObservation,
    ClaimError,
    ControlFailed,
    UnexpectedOutput,
    NoTestRan,
    /// The script never got to its point.
    NeverRan,
    SwallowedError,
    ServiceFailed,
    Unresolvable,
    BuildFailed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blocked {
    pub reason: Reason,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkaroundStatus {
    Works,
    Fails,
    Error,
    NotNeeded,
}

/// An outcome, with the reason if it is blocked. Written as `reproduced` or `blocked (crashed)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct OutcomeWithReason {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
}

crate::model::json_name::display_as_json!(Outcome, Reason, WorkaroundStatus);

impl Reason {
    /// A trial that hit a limit may go differently on a quieter machine.
    pub fn is_resource_limit(self) -> bool {
        matches!(self, Self::Timeout | Self::OutOfMemory | Self::OutputLimit)
    }

    pub fn because(self, detail: impl Into<String>) -> Blocked {
        Blocked {
            reason: self,
            detail: detail.into(),
        }
    }
}

impl From<Outcome> for OutcomeWithReason {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            reason: None,
        }
    }
}

impl fmt::Display for OutcomeWithReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason {
            Some(reason) => write!(f, "{} ({reason})", self.outcome),
            None => write!(f, "{}", self.outcome),
        }
    }
}

impl TryFrom<String> for OutcomeWithReason {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (outcome, reason) = match text.split_once(" (") {
            Some((outcome, rest)) => (outcome, Some(parse_json_name(rest.trim_end_matches(')'))?)),
            None => (text.as_str(), None),
        };
        Ok(Self {
            outcome: parse_json_name(outcome)?,
            reason,
        })
    }
}

impl From<OutcomeWithReason> for String {
    fn from(outcome: OutcomeWithReason) -> Self {
        outcome.to_string()
    }
}
