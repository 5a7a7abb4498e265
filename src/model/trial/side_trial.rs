//! Side trials, which explain a result without being part of its ranges.

use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::model::package::requirement::Requirement;
use crate::model::trial::factors::Factor;
use crate::model::trial::outcome::OutcomeWithReason;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SideTrial {
    /// The hash of the experiment that this trial explains.
    pub of: String,
    #[serde(flatten)]
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Purpose {
    Vary {
        factor: Factor,
        setting: String,
    },
    /// This release on the dependencies of another.
    Cross {
        dependencies_of: Version,
    },
    /// A commit that a search tried.
    Commit,
    Blame,
    /// An environment on the way from one end of an upgrade to the other.
    Upgrade {
        /// In a few words.
        mixture: String,
    },
    /// The last step of a blame: the run that proves its constraint.
    Proof(Blame),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    /// The outcome with the old and with the new dependencies.
    pub before: OutcomeWithReason,
    pub after: OutcomeWithReason,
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

impl Culprit {
    /// What keeps it on the side where the old outcome was seen.
    pub fn constraint(&self) -> Requirement {
        match (self.from < self.to, self.untested.is_empty()) {
            (true, true) => Requirement::bound(&self.name, "<", &self.to),
            (true, false) => Requirement::bound(&self.name, "<=", &self.from),
            (false, _) => Requirement::bound(&self.name, ">=", &self.from),
        }
    }
}
