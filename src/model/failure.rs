//! Errors that say whose fault it was and what to do next.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// Bad usage or input.
    Usage,
    /// The engine, the index or the disk.
    Outside,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub fault: Fault,
    pub message: String,
    pub hint: String,
}

pub fn usage(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Failure::new(Fault::Usage, message, hint).into()
}

pub fn outside(message: impl Into<String>, hint: impl Into<String>) -> anyhow::Error {
    Failure::outside(message, hint).into()
}

impl Failure {
    pub fn outside(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Fault::Outside, message, hint)
    }

    fn new(fault: Fault, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            fault,
            message: message.into(),
            hint: hint.into(),
        }
    }

    /// Classifies any error. One that nobody explained counts as an outside fault.
    pub fn of(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        if let Some(known) = error.downcast_ref::<Self>() {
            return Self::new(known.fault, message, &known.hint);
        }
        let hint = if is_disk_full(&message) {
            DISK_FULL_HINT
        } else {
            "run `probe doctor` to check this machine"
        };
        Self::new(Fault::Outside, message, hint)
    }
}

pub const DISK_FULL_HINT: &str =
    "the disk is full: free some space, for instance with `probe gc`, and run the command again";

/// Judged by the text, since the engine and uv report a full disk only in words.
pub fn is_disk_full(message: &str) -> bool {
    let message = message.to_lowercase();
    message.contains("no space left") || message.contains("quota exceeded")
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
