//! Where a symptom began, and what became of it.

use pep440_rs::Version;

use crate::model::conclusion::dependencies::{DependencyCause, Effect};
use crate::model::evidence::commit_change::{CommitChange, CommitKind};
use crate::model::evidence::finding::{Bound, Finding, Range};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::shortfall::Shortfall;
use crate::model::evidence::summary::Summary;

#[derive(Clone, Debug)]
pub struct Lifetime {
    /// The newest stretch of affected releases, joined across the Pythons that it was tested on.
    pub range: Range,
    pub onset: Onset,
    pub ending: Ending,
}

#[derive(Clone, Debug)]
pub enum Onset {
    /// No earlier release was seen without it.
    NotFound,
    /// The commit is given only where the releases are neighbours.
    Release(Bound, Option<Box<CommitChange>>),
    Dependency(DependencyCause),
}

#[derive(Clone, Debug)]
pub enum Ending {
    /// A later release runs the example properly, by its own doing.
    Fixed(Bound, Option<CommitChange>),
    /// A later release is without the symptom, and is not known to be right.
    Differs(Bound, Shortfall),
    /// A later release is clean, and its dependencies are or may be the cause.
    Gone(Bound),
    /// A later release is clean on a Python that no affected one was tested on.
    GoneOnAnotherPython(Summary),
    /// The last affected release is clean beside newer dependencies.
    Dependency(DependencyCause),
    FixNotReleased(CommitChange),
    /// The newest that was tested is clean, in too few runs to rule out chance.
    TooFewRuns(Summary),
    CannotInstall(Version),
    /// The newest that was tested neither has it nor is clean.
    NoVerdict(Summary),
    /// A newer release is known, and was not tested.
    NotTested(Version),
    InNewestRelease,
    /// Nothing says whether the index has a newer one.
    InNewestTested,
}

/// Long lines of releases are tested in parts that overlap, each on its own Python.
fn newest_range(findings: &[Finding]) -> Option<Range> {
    let mut ranges = Vec::from_iter(findings.iter().flat_map(|finding| &finding.affected));
    ranges.sort_by_key(|range| (&range.last_affected, range.end.is_some()));
    let mut joined = ranges.pop()?.clone();
    while let Some(earlier) = ranges.pop() {
        let first = &joined.first_affected;
        if joined.start.is_none()
            && (&earlier.first_affected..=&earlier.last_affected).contains(&first)
        {
            let mut untested = earlier.untested.clone();
            untested.retain(|version| *version < earlier.first_affected);
            untested.extend(
                joined
                    .untested
                    .iter()
                    .filter(|version| **version > joined.last_affected)
                    .cloned(),
            );
            joined = Range {
                untested,
                last_affected: joined.last_affected,
                end: joined.end,
                ..earlier.clone()
            };
        }
    }
    Some(joined)
}

fn commit_after(evidence: &Evidence, release: &Version, kind: CommitKind) -> Option<CommitChange> {
    let mut changes = evidence.commits.iter().map(|found| &found.change);
    let is_wanted = |change: &&CommitChange| {
        change.kind == kind && change.release_before().as_ref() == Some(release)
    };
    changes.rfind(is_wanted).cloned()
}

fn onset(range: &Range, evidence: &Evidence, causes: &[DependencyCause]) -> Onset {
    let brings_it = |cause: &&DependencyCause| cause.effect == Effect::Brings;
    match (causes.iter().rfind(brings_it), &range.start) {
        (Some(cause), _) => Onset::Dependency(cause.clone()),
        (None, Some(start)) => {
            let commit = commit_after(evidence, &start.unaffected, CommitKind::Introduced);
            Onset::Release(
                start.clone(),
                commit.filter(|_| start.is_adjacent).map(Box::new),
            )
        }
        (None, None) => Onset::NotFound,
    }
}

fn ending(range: &Range, evidence: &Evidence, causes: &[DependencyCause]) -> Ending {
    let last = &range.last_affected;
    let commit = commit_after(evidence, last, CommitKind::Fixed);
    let ends_it = |cause: &&DependencyCause| cause.effect == Effect::Ends && cause.release == *last;
    match (&range.end, causes.iter().find(ends_it)) {
        (
            Some(
                end @ Bound {
                    shortfall: Some(why),
                    ..
                },
            ),
            _,
        ) => Ending::Differs(end.clone(), *why),
        (Some(end), _) if end.is_the_packages() => {
            Ending::Fixed(end.clone(), commit.filter(|_| end.is_adjacent))
        }
        (_, Some(cause)) => Ending::Dependency(cause.clone()),
        (Some(end), None) => Ending::Gone(end.clone()),
        (None, None) => match commit.filter(|change| change.unreleased) {
            Some(change) => Ending::FixNotReleased(change),
            None => with_no_bound(last, evidence),
        },
    }
}

fn with_no_bound(last: &Version, evidence: &Evidence) -> Ending {
    let cells = evidence.cells_by_release();
    let mut later = cells
        .values()
        .map(|cell| &cell.summary)
        .filter(|trial| trial.version > *last);
    let is_clean =
        |trial: &&Summary| evidence.series[&trial.python].surely_shows_bug(trial) == Some(false);
    if let Some(clean) = later.clone().find(is_clean) {
        return Ending::GoneOnAnotherPython(clean.clone());
    }
    let on_the_index = evidence
        .triaged
        .as_ref()
        .map(|(triaged, _)| &triaged.newest);
    match (
        later.next_back(),
        on_the_index.max(evidence.newest_release.as_ref()),
    ) {
        (Some(newest), _) if newest.shows_bug() == Some(false) => {
            Ending::TooFewRuns(newest.clone())
        }
        (Some(newest), _) if newest.had_no_environment() => {
            Ending::CannotInstall(newest.version.clone())
        }
        (Some(newest), _) => Ending::NoVerdict(newest.clone()),
        (None, Some(known)) if known > last => Ending::NotTested(known.clone()),
        (None, _) if on_the_index == Some(last) => Ending::InNewestRelease,
        (None, _) => Ending::InNewestTested,
    }
}

impl Lifetime {
    /// `None` if no release has the symptom.
    pub fn of(
        evidence: &Evidence,
        findings: &[Finding],
        causes: &[DependencyCause],
    ) -> Option<Self> {
        let range = newest_range(findings)?;
        Some(Self {
            onset: onset(&range, evidence, causes),
            ending: ending(&range, evidence, causes),
            range,
        })
    }

    /// Whether an earlier release, or earlier dependencies, run the example properly.
    pub fn is_a_regression(&self) -> bool {
        let by_dependency = matches!(&self.onset, Onset::Dependency(cause) if cause.is_proper);
        by_dependency || self.range.start.as_ref().is_some_and(Bound::is_proper)
    }

    /// The first release after the range that was seen without the symptom.
    pub fn first_unaffected(&self) -> Option<&Version> {
        match (&self.range.end, &self.ending) {
            (Some(end), _) => Some(&end.unaffected),
            (None, Ending::GoneOnAnotherPython(clean)) => Some(&clean.version),
            _ => None,
        }
    }
}
