//! The conditions that `--vary` changes, one at a time.

use serde::{Deserialize, Serialize};

use crate::model::package::python::Python;
use crate::model::trial::experiment::Experiment;

pub const HASH_SEED: &str = "PYTHONHASHSEED";
const HASH_SEEDS: u32 = 10;

/// POSIX rules rather than names, so that they hold on a base with no zone files.
const TIMEZONES: [(&str, &str); 5] = [
    ("UTC", "UTC0"),
    ("UTC-5 with summer time", "EST5EDT,M3.2.0,M11.1.0"),
    ("UTC+5:45", "<+0545>-5:45"),
    ("UTC+14", "<+14>-14"),
    ("UTC-12", "<-12>12"),
];

/// The locales that every base has. Python would turn C into UTF-8 unless told not to.
const LOCALES: [(&str, &[(&str, &str)]); 3] = [
    ("C.UTF-8", &[("LC_ALL", "C.UTF-8")]),
    ("C with UTF-8 mode", &[("LC_ALL", "C"), ("PYTHONUTF8", "1")]),
    (
        "C with ASCII",
        &[
            ("LC_ALL", "C"),
            ("PYTHONUTF8", "0"),
            ("PYTHONCOERCECLOCALE", "0"),
        ],
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Factor {
    Hashseed,
    Timezone,
    Locale,
    Python,
}

crate::model::json_name::display_as_json!(Factor);

impl Factor {
    /// The experiment at each setting of this factor, with the setting's name.
    pub fn settings(
        self,
        experiment: &Experiment,
        pythons: &[Python],
    ) -> Vec<(String, Experiment)> {
        let mut settings = Vec::new();
        match self {
            Self::Hashseed => {
                for seed in 0..HASH_SEEDS {
                    let seed = seed.to_string();
                    let varied = with_variables(experiment, &[(HASH_SEED, &seed)]);
                    settings.push((seed, varied));
                }
            }
            Self::Timezone => {
                for (name, rule) in TIMEZONES {
                    settings.push((name.to_owned(), with_variables(experiment, &[("TZ", rule)])));
                }
            }
            Self::Locale => {
                for (name, variables) in LOCALES {
                    settings.push((name.to_owned(), with_variables(experiment, variables)));
                }
            }
            Self::Python => {
                for python in pythons {
                    let mut varied = with_variables(experiment, &[]);
                    varied.python = *python;
                    settings.push((python.to_string(), varied));
                }
            }
        }
        settings
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Hashseed => "the hash seed",
            Self::Timezone => "the time zone",
            Self::Locale => "the locale",
            Self::Python => "the Python version",
        }
    }
}

/// A copy with `variables` set and a fixed hash seed: a random one would be a second factor.
fn with_variables(experiment: &Experiment, variables: &[(&str, &str)]) -> Experiment {
    let mut varied = experiment.clone();
    varied.env.entry(HASH_SEED.into()).or_insert("0".into());
    for &(name, value) in variables {
        varied.env.insert(name.into(), value.into());
    }
    varied
}
