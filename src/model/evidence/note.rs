//! What a store holds besides records. Like a record, a note is written once and never changed.

use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};

use crate::model::evidence::commit_change::{AffectedBranch, CommitChange};
use crate::model::evidence::triaged::Triaged;
use crate::model::package::python::Python;
use crate::model::probe::file::Prose;
use crate::model::trial::record::Operation;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub package: String,
    pub probe: String,
    #[serde(flatten)]
    pub content: NoteContent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum NoteContent {
    Use(Box<Use>),
    News(OwedNews),
    Commit {
        change: Box<CommitChange>,
    },
    Branch {
        affected: AffectedBranch,
    },
    /// A recheck has told of this unreleased fix.
    Told {
        commit: String,
        python: Python,
    },
    Triage(Box<Triaged>),
    /// One that a later release added.
    #[serde(other)]
    Unknown,
}

/// What a command knew that its records do not say, as when it reused them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Use {
    pub at: Timestamp,
    pub command: Operation,
    /// The ids of the records that it used.
    pub records: Vec<String>,
    /// The probe's wording at the time.
    pub prose: Prose,
    /// An unbroken run of the releases that the index listed.
    pub releases: Vec<Version>,
}

/// Releases that a recheck set out to compare. It is removed once their changes have been told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OwedNews {
    /// The id of the record that the others are compared with.
    pub before: String,
    /// The id of a record whose experiment the others are run under.
    pub like: String,
    pub up_to: Version,
    /// That this release and those before it are blocked is no news.
    pub blocked_up_to: Option<Version>,
}
