//! The part of a record that is kept in memory.

use std::path::PathBuf;

use jiff::Timestamp;
use pep440_rs::Version;

use crate::model::digest;
use crate::model::evidence::ranges::ReleaseState;
use crate::model::package::python::Python;
use crate::model::trial::outcome::{Blocked, Outcome, OutcomeWithReason, WorkaroundStatus};
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::side_trial::{Purpose, SideTrial};

/// What lists, ranges and reuse need of a record, so that thousands fit in memory.
#[derive(Clone, Debug)]
pub struct Summary {
    pub id: String,
    pub path: PathBuf,
    pub checked_at: Timestamp,
    pub made_by: Operation,
    pub package: String,
    pub probe: String,
    pub title: Option<String>,
    pub experiment: String,
    pub family: String,
    /// Shared by experiments with the same code and claims.
    pub question: String,
    pub environment: String,
    pub side_trial: Option<SideTrial>,
    pub version: Version,
    pub previous_release: Option<Version>,
    pub yanked: bool,
    pub unreleased: bool,
    pub python: Python,
    pub runs: u32,
    pub outcome: Outcome,
    pub blocked: Option<Blocked>,
    pub identical: Option<bool>,
    pub workaround: Option<WorkaroundStatus>,
    pub stdout_sha256: Option<String>,
}

impl Summary {
    pub fn of(record: &Record, path: PathBuf) -> Self {
        Self {
            id: record.id.clone(),
            path,
            checked_at: record.checked_at,
            made_by: record.tool.command.clone(),
            package: record.package.clone(),
            probe: record.probe.name.clone(),
            title: record.probe.prose.title.clone(),
            experiment: record.experiment.sha256.clone(),
            family: record.experiment.inputs.family(),
            question: digest::of_json(&(
                &record.experiment.inputs.code_sha256,
                &record.probe.claims,
            )),
            environment: record.environment(),
            side_trial: record.side_trial.clone(),
            version: record.version.clone(),
            previous_release: record.previous_release.clone(),
            yanked: record.yanked,
            unreleased: record.unreleased.is_some(),
            python: record.python,
            runs: record.runs_requested,
            outcome: record.verdict.outcome,
            blocked: record.verdict.blocked.clone(),
            identical: record.verdict.identical,
            workaround: record.verdict.workaround_status(),
            stdout_sha256: record.runs.first().map(|run| run.stdout_sha256.clone()),
        }
    }

    /// Whether it is of `package` and one of `probes`, where those are named.
    pub fn is_of(&self, package: Option<&str>, probes: &[String]) -> bool {
        package.is_none_or(|name| name == self.package)
            && (probes.is_empty() || probes.contains(&self.probe))
    }

    pub fn state(&self) -> ReleaseState {
        match self.outcome {
            Outcome::Reproduced => ReleaseState::Reproduced,
            Outcome::Conditional => ReleaseState::Conditional,
            Outcome::NotReproduced => ReleaseState::Clean { runs: self.runs },
            Outcome::Observed | Outcome::Blocked => ReleaseState::Undecided,
        }
    }

    /// `None` for a record that was not saved.
    pub fn saved_at(&self) -> Option<String> {
        (!self.path.as_os_str().is_empty()).then(|| self.path.display().to_string())
    }

    pub fn is_conclusive(&self) -> bool {
        !matches!(self.outcome, Outcome::Blocked | Outcome::Conditional)
            && self.identical != Some(false)
    }

    pub fn outcome_with_reason(&self) -> OutcomeWithReason {
        let reason = self.blocked.as_ref().map(|blocked| blocked.reason);
        OutcomeWithReason {
            outcome: self.outcome,
            reason,
        }
    }

    /// What it was for, if it is a side trial.
    pub fn purpose(&self) -> Option<&Purpose> {
        self.side_trial
            .as_ref()
            .map(|side_trial| &side_trial.purpose)
    }
}
