//! What the trials of `--vary` show.

use std::collections::BTreeMap;

use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::cell::Cell;
use crate::model::evidence::ranges::ReleaseState;
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::trial::factors::Factor;
use crate::model::trial::side_trial::{Purpose, SideTrial};

/// A setting on each side needs this many runs before a factor is named. A coin gives ten heads
/// and then ten tails once in a million tries.
pub const RUNS_FOR_A_FACTOR: u32 = 10;

/// What the settings of one factor gave on one release, with all else alike.
#[derive(Clone, Debug, Serialize)]
pub struct Variation {
    pub factor: Factor,
    pub version: Version,
    /// `null` where that is the factor.
    pub python: Option<Python>,
    pub reproduced: Vec<String>,
    pub not_reproduced: Vec<String>,
    /// Blocked, or conditional even with this factor held.
    pub undecided: Vec<String>,
    /// Those of `undecided` whose runs disagreed.
    pub conditional: Vec<String>,
    /// Whether a setting on each side has had [`RUNS_FOR_A_FACTOR`] runs.
    pub confirmed: bool,
    /// Whether the two sides never had the same dependencies, as on two Pythons they may not.
    pub dependencies_differ: bool,
    /// The hash of the experiment that was varied.
    #[serde(skip)]
    pub of: String,
}

/// The trials of each setting, in the order of use.
type Settings<'a> = BTreeMap<(Python, &'a str), Vec<&'a Summary>>;

impl Variation {
    /// Whether there is a setting on each side, and none that went both ways.
    pub fn seems_to_flip(&self) -> bool {
        !self.reproduced.is_empty()
            && !self.not_reproduced.is_empty()
            && self.conditional.is_empty()
    }

    pub fn flips(&self) -> bool {
        self.seems_to_flip() && self.confirmed
    }

    /// Groups `--vary` trials, given in the order of use. Trials are compared only if they vary the
    /// same experiment and, unless the factor is Python, were installed alike.
    pub fn all_in<'a>(trials: impl IntoIterator<Item = &'a Summary>) -> Vec<Self> {
        let mut groups: BTreeMap<_, Settings> = BTreeMap::new();
        for trial in trials {
            let Some(SideTrial {
                of,
                purpose: Purpose::Vary { factor, setting },
            }) = &trial.side_trial
            else {
                continue;
            };
            let installed =
                (*factor != Factor::Python).then_some((trial.python, &trial.environment));
            let group = groups
                .entry((&trial.version, *factor, installed, of))
                .or_default();
            group
                .entry((trial.python, setting))
                .or_default()
                .push(trial);
        }
        let mut variations = Vec::new();
        for ((version, factor, installed, of), settings) in groups {
            let mut variation = Self {
                factor,
                version: version.clone(),
                python: installed.map(|(python, _)| python),
                reproduced: Vec::new(),
                not_reproduced: Vec::new(),
                undecided: Vec::new(),
                conditional: Vec::new(),
                confirmed: false,
                dependencies_differ: false,
                of: of.clone(),
            };
            variation.sort_settings(&settings);
            variations.push(variation);
        }
        variations
    }

    fn sort_settings(&mut self, settings: &Settings) {
        let (mut affected, mut clean) = (Vec::new(), Vec::new());
        for ((_, setting), trials) in settings {
            let setting = (*setting).to_owned();
            let latest = &trials.last().expect("a setting has a trial").environment;
            let mut alike = trials.clone();
            alike.retain(|trial| trial.environment == *latest);
            let cell = Cell::of(&alike, &[], None);
            match cell.state {
                ReleaseState::Reproduced => {
                    self.reproduced.push(setting);
                    affected.push(cell.summary);
                }
                ReleaseState::Clean { .. } => {
                    self.not_reproduced.push(setting);
                    clean.push(cell.summary);
                }
                ReleaseState::Conditional => {
                    self.conditional.push(setting.clone());
                    self.undecided.push(setting);
                }
                _ => self.undecided.push(setting),
            }
        }
        let is_confirmed =
            |side: &[Summary]| side.iter().any(|trial| trial.runs >= RUNS_FOR_A_FACTOR);
        self.confirmed = is_confirmed(&affected) && is_confirmed(&clean);
        let has_twin = |trial: &Summary| {
            clean
                .iter()
                .any(|other| other.dependencies == trial.dependencies)
        };
        self.dependencies_differ = self.seems_to_flip() && !affected.iter().any(has_twin);
    }
}
