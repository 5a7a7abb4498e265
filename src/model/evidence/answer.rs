//! The answer to a bug report, as the evidence gives it.

use std::collections::BTreeMap;

use anyhow::Result;
use pep440_rs::Version;
use serde::Serialize;

use crate::model::evidence::cell::Cell;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Range;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::{Doubt, Missing};
use crate::model::package::python::Python;
use crate::model::trial::record::Record;
use crate::model::trial::transcript_match::steps_that_differ;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Confirmed,
    Fixed,
    NotReproduced,
    Inconclusive,
    NeedsInfo,
}

crate::model::json_name::display_as_json!(Status);

pub struct Answer {
    pub status: Status,
    /// Of the reporter's environment, else of the newest release that shows the bug, or of any.
    pub subject: Summary,
    /// The newest stretch of affected releases, joined across the Pythons that it was tested on.
    pub range: Option<Range>,
    /// The first release that is clean after every affected one.
    pub first_clean: Option<Summary>,
    /// The newest release that was tested.
    pub newest: Summary,
    /// Why what was seen does not count.
    pub doubt: Option<Doubt>,
}

impl Status {
    pub fn is_conclusive(self) -> bool {
        !matches!(self, Self::Inconclusive | Self::NeedsInfo)
    }
}

/// For each release, its most telling cell on any Python.
pub fn cells_by_release(evidence: &Evidence) -> BTreeMap<&Version, &Cell> {
    let merit = |cell: &Cell| (cell.state.is_affected(), cell.state.is_clean());
    let mut best: BTreeMap<&Version, &Cell> = BTreeMap::new();
    for (version, cell) in evidence.series.values().flat_map(|series| &series.cells) {
        if best
            .get(version)
            .is_none_or(|known| merit(known) <= merit(cell))
        {
            best.insert(version, cell);
        }
    }
    best
}

/// Long lines of releases are tested in parts that overlap, each on its own Python.
pub fn newest_range(evidence: &Evidence) -> Option<Range> {
    let mut ranges = Vec::from_iter(
        evidence
            .findings()
            .into_iter()
            .flat_map(|finding| finding.affected),
    );
    ranges.sort_by_key(|range| (range.last_affected.clone(), range.fixed.is_some()));
    let mut joined = ranges.pop()?;
    while let Some(earlier) = ranges.pop() {
        let overlaps = earlier.last_affected >= joined.first_affected;
        if joined.last_clean.is_none()
            && overlaps
            && earlier.first_affected <= joined.first_affected
        {
            let mut untested = Vec::from_iter(earlier.untested_before().cloned());
            untested.extend(joined.untested_after().cloned());
            joined = Range {
                untested,
                last_affected: joined.last_affected,
                fixed: joined.fixed,
                fixed_cause: joined.fixed_cause,
                ..earlier
            };
        }
    }
    Some(joined)
}

/// Whether one Python has both run the example with the symptom and without it.
fn has_contrast(evidence: &Evidence) -> bool {
    evidence
        .series
        .values()
        .any(|series| !series.boundaries().is_empty())
}

/// Whether a transcript's steps before its last went as they are shown.
fn has_earlier_outputs(record: &Record) -> bool {
    let (Some(shown), Some(run)) = (record.probe.claims.transcript(), record.telling_run()) else {
        return true;
    };
    let ending = shown.last().map(|shown| shown.step);
    steps_that_differ(shown, &run)
        .iter()
        .all(|(step, _)| Some(*step) == ending)
}

impl Answer {
    pub fn of(evidence: &Evidence, load: &dyn Fn(&Summary) -> Result<Record>) -> Result<Self> {
        let cells = cells_by_release(evidence);
        let affected = cells.values().rfind(|cell| cell.state.is_affected());
        let newest = cells
            .values()
            .next_back()
            .map_or(&evidence.latest, |cell| &cell.summary);
        let is_later_and_clean = |cell: &&&Cell| {
            let is_sure = evidence.series[&cell.summary.python].surely_shows_bug(&cell.summary)
                == Some(false);
            is_sure
                && affected.is_some_and(|affected| affected.summary.version < cell.summary.version)
        };
        let clean = cells.values().rfind(|cell| cell.state.is_clean());
        let reported = evidence.triaged.as_ref().map(|(_, record)| record);
        let mut answer = Self {
            status: Status::Inconclusive,
            subject: reported
                .or(affected.or(clean).map(|cell| &cell.summary))
                .unwrap_or(newest)
                .clone(),
            range: newest_range(evidence),
            first_clean: cells
                .values()
                .find(is_later_and_clean)
                .map(|cell| cell.summary.clone()),
            newest: newest.clone(),
            doubt: None,
        };
        let Some(affected) = affected else {
            answer.status = answer.status_with_no_symptom(evidence);
            return Ok(answer);
        };
        let last = answer.first_clean.as_ref().unwrap_or(&affected.summary);
        answer.doubt = match evidence
            .triaged
            .as_ref()
            .and_then(|(triaged, _)| triaged.doubt)
        {
            Some(Doubt::SeveralOutputs) if has_earlier_outputs(&load(last)?) => None,
            Some(Doubt::SeveralOutputs) => Some(Doubt::SeveralOutputs),
            Some(Doubt::ErrorMayBeWanted) if answer.first_clean.is_none() => {
                Some(Doubt::ErrorMayBeWanted)
            }
            Some(doubt) if doubt.can_be_lifted() && has_contrast(evidence) => None,
            standing => standing,
        };
        answer.doubt = answer
            .doubt
            .or(Doubt::of_cautions(&affected.summary.cautions));
        let is_absent_where_reported = answer.subject.shows_bug() == Some(false)
            && evidence
                .triaged
                .as_ref()
                .is_some_and(|(triaged, _)| triaged.is_named);
        answer.status = match &answer.first_clean {
            _ if answer.doubt.is_some() => Status::Inconclusive,
            None => Status::Confirmed,
            Some(_) if is_absent_where_reported => Status::NotReproduced,
            Some(_) => Status::Fixed,
        };
        Ok(answer)
    }

    /// A probe's author vouches for it. One made from a report has to show that it is valid.
    fn status_with_no_symptom(&mut self, evidence: &Evidence) -> Status {
        self.doubt = Doubt::of_cautions(&self.subject.cautions);
        let triaged = evidence.triaged.as_ref();
        let is_valid = triaged
            .is_none_or(|(triaged, _)| triaged.is_as_expected && !triaged.is_of_another_system);
        match self.subject.shows_bug() {
            Some(false) if is_valid && self.doubt.is_none() => Status::NotReproduced,
            None if triaged.is_some() && self.subject.had_no_environment() => Status::NeedsInfo,
            _ => Status::Inconclusive,
        }
    }

    /// What is worth asking the reporter for, which is nothing once the bug has been seen.
    pub fn still_missing<'a>(&self, evidence: &'a Evidence) -> &'a [Missing] {
        match (self.status, &evidence.triaged) {
            (Status::Confirmed | Status::Fixed, _) | (_, None) => &[],
            (Status::NotReproduced, _) if self.range.is_some() => &[Missing::Environment],
            (_, Some((triaged, _))) => &triaged.missing,
        }
    }

    /// The Python of the first clean release, if no affected one was tested on it.
    pub fn other_python(&self) -> Option<Python> {
        let has_bound = self
            .range
            .as_ref()
            .is_some_and(|range| range.fixed.is_some());
        self.first_clean
            .as_ref()
            .filter(|_| !has_bound)
            .map(|clean| clean.python)
    }
}
