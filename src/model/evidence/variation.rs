//! What the trials of `--vary` show.

use std::collections::BTreeMap;

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::summary::Summary;
use crate::model::trial::factors::Factor;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::side_trial::Purpose;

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

impl Variation {
    pub fn flips(&self) -> bool {
        !self.reproduced.is_empty() && !self.not_reproduced.is_empty()
    }

    /// Groups `--vary` trials, given oldest first, by release and factor.
    pub fn all_in<'a>(trials: impl IntoIterator<Item = &'a Summary>) -> Vec<Self> {
        let mut groups: BTreeMap<_, BTreeMap<_, Outcome>> = BTreeMap::new();
        for trial in trials {
            if let Some(Purpose::Vary { factor, setting }) = trial.purpose() {
                let settings = groups.entry((&trial.version, *factor)).or_default();
                settings.insert((trial.python, setting), trial.outcome);
            }
        }
        let mut variations = Vec::new();
        for ((version, factor), settings) in groups {
            let mut variation = Self {
                factor,
                version: version.clone(),
                reproduced: Vec::new(),
                not_reproduced: Vec::new(),
                undecided: Vec::new(),
            };
            for ((_python, setting), outcome) in settings {
                variation.add(setting.clone(), outcome);
            }
            variations.push(variation);
        }
        variations
    }

    fn add(&mut self, setting: String, outcome: Outcome) {
        match outcome {
            Outcome::Reproduced => self.reproduced.push(setting),
            Outcome::NotReproduced => self.not_reproduced.push(setting),
            Outcome::Blocked | Outcome::Conditional | Outcome::Observed => {
                self.undecided.push(setting)
            }
        }
    }
}
