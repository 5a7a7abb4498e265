//! The conditions that `--vary` changes, one at a time.

use serde::{Deserialize, Serialize};

use crate::model::package::python::Python;
use crate::model::trial::experiment::Experiment;

const HASH_SEED: &str = "PYTHONHASHSEED";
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
        let with = |name: &str, variables: &[(&str, &str)]| {
            let mut varied = experiment.clone();
            // A random seed would be a second factor.
            varied
                .env
                .entry(HASH_SEED.into())
                .or_insert_with(|| "0".into());
            varied.env.extend(
                variables
                    .iter()
                    .map(|(key, value)| ((*key).into(), (*value).into())),
            );
            (name.to_owned(), varied)
        };
        match self {
            Self::Hashseed => (0..HASH_SEEDS)
                .map(|seed| seed.to_string())
                .map(|seed| with(&seed, &[(HASH_SEED, &seed)]))
                .collect(),
            Self::Timezone => TIMEZONES
                .iter()
                .map(|(name, rule)| with(name, &[("TZ", rule)]))
                .collect(),
            Self::Locale => LOCALES
                .iter()
                .map(|(name, variables)| with(name, variables))
                .collect(),
            Self::Python => pythons
                .iter()
                .map(|python| {
                    let (name, varied) = with(&python.to_string(), &[]);
                    (
                        name,
                        Experiment {
                            python: *python,
                            ..varied
                        },
                    )
                })
                .collect(),
        }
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
