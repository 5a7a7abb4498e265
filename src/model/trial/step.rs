//! How a step on the way to a trial's runs can end.

use std::io;

use anyhow::Result;

use crate::model::trial::outcome::Blocked;

pub type StepResult<T> = Result<T, StepError>;

#[derive(Debug)]
pub enum StepError {
    /// There is nothing to run, and a record will say why.
    Blocked(Blocked),
    /// A fault of the user, the engine, the index or the disk. It leaves no record.
    Failed(anyhow::Error),
}

/// Passes a fault on, and keeps a blocked step as a value.
pub fn or_blocked<T>(result: StepResult<T>) -> anyhow::Result<Result<T, Blocked>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(StepError::Blocked(blocked)) => Ok(Err(blocked)),
        Err(StepError::Failed(error)) => Err(error),
    }
}

impl From<Blocked> for StepError {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}

impl From<anyhow::Error> for StepError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl From<io::Error> for StepError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.into())
    }
}
