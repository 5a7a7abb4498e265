//! What running two releases on each other's dependencies shows.

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::trial::outcome::OutcomeWithReason;
use crate::model::trial::side_trial::{Purpose, SideTrial};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Responsible {
    Package,
    Dependency,
    Unknown,
}

/// Whose change lies behind a boundary.
#[derive(Clone, Debug, Serialize)]
pub struct Crossing {
    pub probe: String,
    pub python: Python,
    pub from: Version,
    pub to: Version,
    pub responsible: Responsible,
    pub new_on_old_dependencies: Option<OutcomeWithReason>,
    pub old_on_new_dependencies: Option<OutcomeWithReason>,
}

impl Crossing {
    /// Judges a boundary by whichever of `crossed`, oldest first, belong to it.
    pub fn of(old: &Summary, new: &Summary, crossed: &[Summary]) -> Self {
        let new_on_old = latest_crossed(crossed, new, old);
        let old_on_new = latest_crossed(crossed, old, new);
        let responsible = match (vote(new_on_old, new, old), vote(old_on_new, old, new)) {
            (Some(one), Some(other)) if one == other => one,
            (Some(only), None) | (None, Some(only)) => only,
            _ => Responsible::Unknown,
        };
        Self {
            probe: old.probe.clone(),
            python: old.python,
            from: old.version.clone(),
            to: new.version.clone(),
            responsible,
            new_on_old_dependencies: new_on_old.map(Summary::outcome_with_reason),
            old_on_new_dependencies: old_on_new.map(Summary::outcome_with_reason),
        }
    }
}

/// The latest trial of `release` on the dependencies of `other`.
fn latest_crossed<'a>(
    crossed: &'a [Summary],
    release: &Summary,
    other: &Summary,
) -> Option<&'a Summary> {
    let wanted = Some(SideTrial {
        of: release.experiment.clone(),
        purpose: Purpose::Cross {
            dependencies_of: other.version.clone(),
        },
    });
    crossed
        .iter()
        .rfind(|trial| trial.version == release.version && trial.side_trial == wanted)
}

/// Whether the outcome of a crossed trial went with its release or with its dependencies.
fn vote(
    crossed: Option<&Summary>,
    release: &Summary,
    dependencies: &Summary,
) -> Option<Responsible> {
    let outcome = crossed?.outcome;
    if outcome == release.outcome {
        Some(Responsible::Package)
    } else if outcome == dependencies.outcome {
        Some(Responsible::Dependency)
    } else {
        None
    }
}
