//! What the lab tells its listener.

use pep440_rs::Version;

use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::model::package::python::Python;
use crate::model::trial::side_trial::Purpose;

#[derive(Clone, Debug, PartialEq)]
pub struct TrialName {
    pub package: String,
    pub probe: String,
    pub version: Version,
    pub python: Python,
    pub purpose: Option<Purpose>,
}

#[derive(Clone, Copy, Debug)]
pub enum Stage {
    Locking,
    Building,
    Running { finished: u32, of: u32 },
}

pub enum Event {
    /// Trials that are about to be made. `Planned` may come again as a search goes on.
    Planned(Vec<TrialName>),
    Reached(TrialName, Stage),
    Finished {
        trial: TrialName,
        summary: Box<Summary>,
        reused: bool,
    },
    Failed(TrialName),
    /// Slow work that belongs to no one trial.
    Preparing(String),
    /// A choice made on the user's behalf.
    Note(String),
    Warning(String),
    /// A file in the store that is not a usable record.
    Skipped(Failure),
    Detail(String),
}
