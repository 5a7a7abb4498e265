//! What a search of commits found. The store keeps it as a note, beside the records that show it.

use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::model::evidence::shortfall::Shortfall;
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommitKind {
    Introduced,
    Fixed,
    /// The symptom is gone, and the example is not known to run properly.
    Changed,
}

impl CommitKind {
    /// For a commit, or the lack of one, that ends the symptom.
    pub fn of_ending(affected: &Summary, clean: &Summary) -> Self {
        match Shortfall::of(affected, clean) {
            None => Self::Fixed,
            Some(_) => Self::Changed,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitChange {
    pub kind: CommitKind,
    pub commit: String,
    pub subject: String,
    /// The other commits that may be the one, because some in between gave no verdict.
    pub untested: Vec<String>,
    pub url: Option<String>,
    /// The merge that brought the commit's branch.
    pub merge: Option<String>,
    /// The releases or refs that were searched between.
    pub from: String,
    pub to: String,
    /// Whether `from` is a release, and not a ref that the user named.
    pub of_releases: bool,
    /// Whether `to` is the default branch, and the commit is in no release.
    pub unreleased: bool,
    /// Whether `from` has the commit and `to` lacks it.
    pub missing: bool,
    /// What differs in the environments of the commit and of the one before it.
    pub differences: Vec<String>,
    /// Whether those differ, and the commit changes no code.
    pub only_dependencies: bool,
    pub probe: String,
    pub python: Python,
    /// The ids of the records of the commit before it, and of its own.
    pub records: [String; 2],
}

/// The default branch, seen to have the bug of the newest release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AffectedBranch {
    pub branch: String,
    pub commit: String,
    /// The newest release at the time.
    pub after: Version,
    pub probe: String,
    pub python: Python,
    pub record: String,
}

impl CommitChange {
    pub fn release_before(&self) -> Option<Version> {
        self.from.parse().ok().filter(|_| self.of_releases)
    }

    /// Whether the commit itself has the bug.
    pub fn is_affected(&self) -> bool {
        (self.kind == CommitKind::Introduced) != self.missing
    }
}
