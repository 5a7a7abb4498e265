//! Whose change lies behind a boundary: the package's, or a dependency's.

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::trial::outcome::OutcomeWithReason;
use crate::model::trial::side_trial::Purpose;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Responsible {
    Package,
    Dependency,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub responsible: Responsible,
    /// What differs between the two sides besides the release.
    pub differences: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Crossing {
    pub probe: String,
    pub python: Python,
    pub from: Version,
    pub to: Version,
    pub responsible: Responsible,
    pub differences: Vec<String>,
    pub new_on_old_dependencies: Option<OutcomeWithReason>,
    pub old_on_new_dependencies: Option<OutcomeWithReason>,
    /// Whether both crossed trials pointed the same way. One alone does not clear the other party.
    #[serde(skip)]
    pub both_agree: bool,
}

/// Whether `trial` is of `own`'s release, in `other`'s surroundings.
/// What only `own` needs must have stayed as it was, or that would be a third change.
fn is_crossed(trial: &Summary, own: &Summary, other: &Summary) -> bool {
    if trial.version != own.version {
        return false;
    }
    if trial.has_surroundings_of(other) {
        return true;
    }
    let has_all_of_other = other
        .dependencies
        .iter()
        .all(|(name, version)| trial.dependencies.get(name) == Some(version));
    let has_nothing_else = trial.dependencies.iter().all(|(name, version)| {
        other.dependencies.contains_key(name) || own.dependencies.get(name) == Some(version)
    });
    trial.side_trial.is_some()
        && trial.machine == other.machine
        && has_all_of_other
        && has_nothing_else
}

impl Crossing {
    /// Judges by whichever of `trials` put one side in the other's surroundings.
    pub fn of(
        old: &Summary,
        new: &Summary,
        trials: &[&Summary],
        property: impl Fn(&Summary) -> Option<bool>,
    ) -> Self {
        let mut crossing = Self {
            probe: old.probe.clone(),
            python: old.python,
            from: old.version.clone(),
            to: new.version.clone(),
            responsible: Responsible::Package,
            differences: old.surroundings_against(new),
            new_on_old_dependencies: None,
            old_on_new_dependencies: None,
            both_agree: false,
        };
        if crossing.differences.is_empty() {
            return crossing;
        }
        let (mut votes, mut sides_voting) = (Vec::new(), 0);
        for (own, other, shown) in [
            (new, old, &mut crossing.new_on_old_dependencies),
            (old, new, &mut crossing.old_on_new_dependencies),
        ] {
            let votes_before = votes.len();
            for trial in trials.iter().filter(|trial| is_crossed(trial, own, other)) {
                *shown = Some(trial.outcome_with_reason());
                match property(trial) {
                    None => {}
                    value if value == property(own) => votes.push(Responsible::Package),
                    _ => votes.push(Responsible::Dependency),
                }
            }
            if votes.len() > votes_before {
                sides_voting += 1;
            } else if shown.is_none() {
                *shown = failed_attempt(trials, own, other);
            }
        }
        votes.dedup();
        crossing.responsible = match votes[..] {
            [Responsible::Dependency] if old.machine != new.machine => Responsible::Unknown,
            [unanimous] => unanimous,
            _ => Responsible::Unknown,
        };
        crossing.both_agree = sides_voting == 2 && votes.len() == 1;
        crossing
    }

    pub fn cause(&self) -> Cause {
        Cause {
            responsible: self.responsible,
            differences: self.differences.clone(),
        }
    }

    pub fn was_tried(&self) -> bool {
        self.new_on_old_dependencies.is_some() || self.old_on_new_dependencies.is_some()
    }
}

/// A crossed trial that could not be installed, and so has no lock to be known by.
fn failed_attempt(
    trials: &[&Summary],
    own: &Summary,
    other: &Summary,
) -> Option<OutcomeWithReason> {
    let purpose = Purpose::Cross {
        dependencies_of: other.version.clone(),
    };
    let attempt = trials.iter().rfind(|trial| {
        trial.version == own.version && trial.purpose() == Some(&purpose) && trial.output.is_none()
    });
    attempt.map(|trial| trial.outcome_with_reason())
}
