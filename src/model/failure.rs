//! Errors that say whose fault it was and what to do next.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::hint::{Hint, Reader};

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
    pub hint: Hint,
}

pub fn usage(message: impl Into<String>, hint: impl Into<Hint>) -> anyhow::Error {
    Failure::new(Fault::Usage, message, hint).into()
}

pub fn outside(message: impl Into<String>, hint: impl Into<Hint>) -> anyhow::Error {
    Failure::outside(message, hint).into()
}

impl Failure {
    pub fn outside(message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self::new(Fault::Outside, message, hint)
    }

    fn new(fault: Fault, message: impl Into<String>, hint: impl Into<Hint>) -> Self {
        Self {
            fault,
            message: message.into(),
            hint: hint.into(),
        }
    }

    /// An agent cannot mend the machine, but can pass the hint on.
    pub fn hint_for(&self, reader: Reader) -> String {
        match (self.fault, reader) {
            (Fault::Outside, Reader::Agent) => format!(
                "for whoever runs this server: {}",
                self.hint.words(Reader::Terminal)
            ),
            _ => self.hint.words(reader),
        }
    }

    /// Classifies any error. One that nobody explained counts as an outside fault.
    pub fn of(error: &anyhow::Error) -> Self {
        let message = format!("{error:#}");
        if let Some(known) = error.downcast_ref::<Self>() {
            return Self::new(known.fault, message, known.hint.clone());
        }
        let hint = if is_disk_full(&message) {
            Hint::DiskFull
        } else {
            Hint::CheckMachine
        };
        Self::new(Fault::Outside, message, hint)
    }
}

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
