//! What an upgrade was seen to do.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::host::folder::needs::Tool;
use crate::model::folder::suite_run::{TestFailure, Tests};
use crate::model::package::lock::{Difference, Versions};
use crate::model::package::requirement::Requirement;
use crate::model::trial::outcome::Blocked;
use crate::model::trial::side_trial::Culprit;
use crate::trial::batch::Batch;

/// Why a test says nothing of the upgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SetAside {
    AlreadyFailing,
    NeedsNetwork,
    Flaky,
    /// It passed, and is now skipped or not found.
    NoLongerRuns,
}

#[derive(Clone, Debug, Serialize)]
pub struct CulpritCommit {
    pub commit: String,
    pub subject: String,
    pub url: Option<String>,
    /// The other commits that may be the one.
    pub untested: Vec<String>,
}

/// Releases that break tests: one, or several that do so only together.
pub struct Breakage {
    pub members: Vec<Culprit>,
    pub tests: Tests,
    /// That of its first test.
    pub failure: TestFailure,
    /// Of its first member, if that was asked for: the commit, or why none was found.
    pub commit: Option<Result<CulpritCommit, String>>,
}

pub struct SafeUpgrade {
    pub versions: Versions,
    /// From the old end.
    pub changes: Vec<Difference>,
    pub constraints: Vec<Requirement>,
}

pub enum Obstacle {
    /// Its tests cannot be run at the old end, or at the new.
    Old(Blocked),
    New(Blocked),
    NothingPassed(TestFailure),
    OutOfTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UpgradeStatus {
    Breaks,
    BreaksNothing,
    Inconclusive,
}

#[derive(Default)]
pub struct UpgradeResult {
    pub project: String,
    pub from: String,
    pub to: String,
    pub tool: Tool,
    pub groups: Vec<String>,
    pub extras: BTreeSet<String>,
    /// What the working tree allows.
    pub declared: Vec<Requirement>,
    /// What it has locked.
    pub locked: Vec<Requirement>,
    pub changes: Vec<Difference>,
    /// The changed packages whose new release is yanked.
    pub yanked: Vec<String>,
    /// How many pass at the old end, and are not set aside.
    pub passing: usize,
    pub broken: BTreeMap<String, TestFailure>,
    pub set_aside: BTreeMap<String, SetAside>,
    /// The files whose tests could not even be found, at the old end.
    pub uncollected: BTreeMap<String, TestFailure>,
    pub breakages: Vec<Breakage>,
    /// Only once a run of all the tests has proved it.
    pub safe: Option<SafeUpgrade>,
    pub obstacle: Option<Obstacle>,
    pub batch: Batch,
}

impl UpgradeResult {
    pub fn status(&self) -> UpgradeStatus {
        match self.obstacle {
            _ if !self.broken.is_empty() => UpgradeStatus::Breaks,
            Some(_) => UpgradeStatus::Inconclusive,
            None => UpgradeStatus::BreaksNothing,
        }
    }

    /// The project's own bounds that rule the safe upgrade out.
    pub fn bounds_in_the_way(&self) -> Vec<&Requirement> {
        let is_in_the_way = |bound: &&Requirement| {
            let version = self
                .safe
                .as_ref()
                .and_then(|safe| safe.versions.get(bound.name()));
            // Several may differ by their markers.
            let mut all = self
                .declared
                .iter()
                .filter(|it| it.name() == bound.name() && it.is_bounded());
            bound.is_bounded() && version.is_some_and(|version| !all.any(|it| it.allows(version)))
        };
        self.declared.iter().filter(is_in_the_way).collect()
    }

    /// The broken tests that no culprit accounts for.
    pub fn unexplained(&self) -> Vec<(&String, &TestFailure)> {
        let is_explained = |test: &String| self.breakages.iter().any(|it| it.tests.contains(test));
        self.broken
            .iter()
            .filter(|(test, _)| !is_explained(test))
            .collect()
    }
}
