//! Side trials, which explain a result without being part of its ranges, and what they show.

use std::collections::BTreeMap;

use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use super::{evidence::Summary, factors::Factor, python::Python, verdict::Outcome};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Study {
    /// The hash of the experiment that this trial explains.
    pub of: String,
    #[serde(flatten)]
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step {
    Vary {
        factor: Factor,
        setting: String,
    },
    /// This release on the dependencies of another.
    Cross {
        dependencies_of: Version,
    },
    Blame,
    /// The last step of a blame: the run that proves its constraint.
    Proof(Blame),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    /// The outcome with the old and with the new dependencies, in words.
    pub before: String,
    pub after: String,
    pub culprits: Vec<Culprit>,
    pub constraints: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub name: String,
    pub from: Version,
    pub to: Version,
    /// Releases in between that could not be tested.
    pub untested: Vec<Version>,
    /// Other packages that had to change with it.
    pub moved_with: Vec<String>,
}

/// What the settings of one factor gave on one release.
#[derive(Clone, Debug, Serialize)]
pub struct Variation {
    pub factor: Factor,
    pub version: Version,
    pub reproduced: Vec<String>,
    pub not_reproduced: Vec<String>,
    /// Blocked, or conditional even with this factor held.
    pub undecided: Vec<String>,
}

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
    pub new_on_old_dependencies: Option<String>,
    pub old_on_new_dependencies: Option<String>,
}

impl Summary {
    pub fn step(&self) -> Option<&Step> {
        self.study.as_ref().map(|study| &study.step)
    }
}

impl Variation {
    pub fn flips(&self) -> bool {
        !self.reproduced.is_empty() && !self.not_reproduced.is_empty()
    }

    /// Groups `--vary` trials, given oldest first, by release and factor.
    pub fn all_in<'a>(trials: impl IntoIterator<Item = &'a Summary>) -> Vec<Self> {
        let mut groups: BTreeMap<_, BTreeMap<_, Outcome>> = BTreeMap::new();
        for trial in trials {
            if let Some(Step::Vary { factor, setting }) = trial.step() {
                groups
                    .entry((&trial.version, *factor))
                    .or_default()
                    .insert((trial.python, setting), trial.outcome);
            }
        }
        let variations = groups.into_iter().map(|((version, factor), settings)| {
            let giving = |outcomes: &[Outcome]| {
                settings
                    .iter()
                    .filter(|(_, it)| outcomes.contains(it))
                    .map(|((_, setting), _)| (*setting).clone())
                    .collect()
            };
            Self {
                factor,
                version: version.clone(),
                reproduced: giving(&[Outcome::Reproduced]),
                not_reproduced: giving(&[Outcome::NotReproduced]),
                undecided: giving(&[Outcome::Blocked, Outcome::Conditional, Outcome::Observed]),
            }
        });
        variations.collect()
    }
}

impl Crossing {
    /// Judges a boundary by whichever of `crossed`, oldest first, belong to it.
    pub fn of(old: &Summary, new: &Summary, crossed: &[Summary]) -> Self {
        let trial = |release: &Summary, other: &Summary| {
            let step = Step::Cross {
                dependencies_of: other.version.clone(),
            };
            let study = Some(Study {
                of: release.experiment.clone(),
                step,
            });
            crossed
                .iter()
                .rfind(|it| it.version == release.version && it.study == study)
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
            new_on_old_dependencies: new_on_old.map(Summary::result),
            old_on_new_dependencies: old_on_new.map(Summary::result),
        }
    }
}
