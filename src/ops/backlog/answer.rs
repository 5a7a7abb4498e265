//! What is kept of one report's triage.

use pep440_rs::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::status::Status;
use crate::model::failure::Failure;
use crate::model::masks::without_addresses;
use crate::model::trial::facts::Owner;
use crate::ops::triage::operation::TriageResult;

/// As much of an answer as is news when it changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// `None` if the report could not be tested.
    pub status: Option<Status>,
    pub introduced: Option<Version>,
    pub fixed: Option<Version>,
    pub changed_in: Option<Version>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    pub name: String,
    pub title: Option<String>,
    pub address: Option<String>,
    pub package: Option<String>,
    pub standing: Standing,
    /// The one that the last whole run gave.
    pub told: Option<Standing>,
    /// The error and its place, where that is outside the example.
    pub error_at: Option<String>,
    /// A hash of the report and the settings. Empty if more time or a sound machine could add to the answer.
    pub holds_for: String,
    /// The package's newest release at the time.
    pub newest: Option<Version>,
    pub failures: Vec<Failure>,
    /// As a single command gives it.
    pub triage: Value,
}

fn error_at(conclusion: &Conclusion) -> Option<String> {
    let origin = conclusion.affected.as_ref()?.course.origin.as_ref()?;
    let source = Some(&origin.source).filter(|it| it.owner != Owner::Example)?;
    // The line's number moves between the reporters' releases, and its text seldom does.
    let (error, path, code) = (
        origin.error.as_ref()?,
        source.path.as_ref()?,
        source.code.as_ref()?,
    );
    Some(format!("{} in {path}: {code}", without_addresses(error)))
}

impl Answer {
    pub fn of(result: &TriageResult) -> Self {
        let conclusion = result.conclusion.as_ref();
        Self {
            package: result.package.clone(),
            standing: Standing {
                status: result.status(),
                introduced: conclusion.and_then(Conclusion::introduced).cloned(),
                fixed: conclusion.and_then(Conclusion::fixed).cloned(),
                changed_in: conclusion.and_then(Conclusion::changed_in).cloned(),
            },
            error_at: conclusion
                .filter(|it| it.status.is_seen())
                .and_then(error_at),
            failures: result.batch.failures.clone(),
            ..Self::default()
        }
    }

    pub fn comment(&self) -> Option<&str> {
        self.triage["comment"].as_str()
    }

    pub fn is_news(&self) -> bool {
        self.told.as_ref() != Some(&self.standing)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.error_at.is_some()
            && (&self.package, &self.error_at, &self.standing)
                == (&other.package, &other.error_at, &other.standing)
    }
}
