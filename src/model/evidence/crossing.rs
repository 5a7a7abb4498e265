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
        let trial = |release: &Summary, other: &Summary| {
            let purpose = Purpose::Cross {
                dependencies_of: other.version.clone(),
            };
            let side_trial = Some(SideTrial {
                of: release.experiment.clone(),
                purpose,
            });
            crossed
                .iter()
                .rfind(|it| it.version == release.version && it.side_trial == side_trial)
        };
        let (new_on_old, old_on_new) = (trial(new, old), trial(old, new));
        let vote =
            |crossed: Option<&Summary>, release: &Summary, dependencies: &Summary| match crossed?
                .outcome
            {
                it if it == release.outcome => Some(Responsible::Package),
                it if it == dependencies.outcome => Some(Responsible::Dependency),
                _ => None,
            };
        let responsible = match (vote(new_on_old, new, old), vote(old_on_new, old, new)) {
            (Some(one), Some(other)) if one != other => Responsible::Unknown,
            (one, other) => one.or(other).unwrap_or(Responsible::Unknown),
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
