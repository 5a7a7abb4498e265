//! What the records of one experiment, on one Python, say of each release.

use std::collections::BTreeMap;

use pep440_rs::Version;

use crate::model::evidence::behaviours::Behaviours;
use crate::model::evidence::cell::Cell;
use crate::model::evidence::crossing::Crossing;
use crate::model::evidence::finding::{Finding, OutputChange, Range};
use crate::model::evidence::flakiness::Flakiness;
use crate::model::evidence::ranges::{ReleaseState, Timeline};
use crate::model::evidence::shortfall::Shortfall;
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::trial::resources::Limits;

#[derive(Clone, Debug, Default)]
pub struct Series {
    pub cells: BTreeMap<Version, Cell>,
    /// Unbroken runs of releases that the index has listed. Those with no cell are untested.
    pub listings: Vec<Vec<Version>>,
    pub flakiness: Flakiness,
    /// The limits that verdicts are compared under, where a limit makes the symptom.
    pub limits: Option<Limits>,
    /// Trials of one release on the dependencies of another.
    pub crossed: Vec<Summary>,
}

/// Neighbouring verdicts that differ, as the two records that compare best.
#[derive(Clone, Copy)]
pub struct Boundary<'a> {
    pub old: &'a Summary,
    pub new: &'a Summary,
}

impl Boundary<'_> {
    /// Why the side without the symptom is not known to be right.
    pub fn shortfall(self) -> Option<Shortfall> {
        match self.old.shows_bug() {
            Some(true) => Shortfall::of(self.old, self.new),
            _ => Shortfall::of(self.new, self.old),
        }
    }
}

impl Series {
    /// The cells in order, with the gaps that listings and each record's previous release reveal.
    pub fn timeline(&self) -> Timeline {
        let mut states = BTreeMap::new();
        for version in self.listings.iter().flatten() {
            states.insert(version.clone(), ReleaseState::Untested);
        }
        let first = self.cells.keys().next();
        for (version, cell) in &self.cells {
            for record in [&cell.summary, &cell.newest] {
                if let Some(previous) = &record.previous_release
                    && Some(previous) > first
                {
                    states
                        .entry(previous.clone())
                        .or_insert(ReleaseState::Untested);
                }
            }
            states.insert(version.clone(), cell.state);
        }
        Timeline {
            states: states.into_iter().collect(),
            clean_runs_needed: self.flakiness.clean_runs_needed(),
        }
    }

    /// Whether every release between two tested ones is known by name.
    pub fn gaps_are_complete(&self) -> bool {
        let cells = Vec::from_iter(self.cells.values().map(|cell| &cell.summary));
        cells.array_windows().all(|[lower, upper]| {
            let spans_both = |listing: &Vec<Version>| {
                listing.first() <= Some(&lower.version) && Some(&upper.version) <= listing.last()
            };
            upper.previous_release.as_ref() <= Some(&lower.version)
                || self.listings.iter().any(spans_both)
        })
    }

    pub fn finding(&self, package: &str, probe: &str, python: Python) -> Finding {
        let timeline = self.timeline();
        let (mut affected, mut crossings) = (Vec::new(), Vec::new());
        for span in timeline.spans() {
            affected.push(Range::of(span, |old, new| {
                let boundary = self.boundary(old, new);
                let crossing = self.cross(boundary);
                let cause = crossing.cause();
                crossings.extend(crossing.was_tried().then_some(crossing));
                (cause, boundary.shortfall())
            }));
        }
        let mut changed = Vec::new();
        for Boundary { old, new } in self.output_changes() {
            changed.push(OutputChange {
                from: old.version.clone(),
                to: new.version.clone(),
            });
        }
        let Behaviours { groups, unstable } = Behaviours::of(&self.cells);
        Finding {
            behaviours: groups,
            unstable,
            package: package.to_owned(),
            probe: probe.to_owned(),
            python,
            affected,
            conditional: timeline.versions(|state| state == ReleaseState::Conditional),
            disagreeing: timeline.versions(|state| state == ReleaseState::Disputed),
            clean: timeline.versions(ReleaseState::is_clean),
            untested: timeline.versions(|state| !state.is_clean() && !state.is_affected()),
            gaps_are_complete: self.gaps_are_complete(),
            changed,
            crossings,
        }
    }

    /// The bounds of every range, in order.
    pub fn boundaries(&self) -> Vec<Boundary<'_>> {
        let mut boundaries = Vec::new();
        for span in self.timeline().spans() {
            if let Some(clean) = &span.clean_before {
                boundaries.push(self.boundary(clean, &span.first_affected));
            }
            if let Some(clean) = &span.clean_after {
                boundaries.push(self.boundary(&span.last_affected, clean));
            }
        }
        boundaries
    }

    /// Two records in the same surroundings if there are such, else the latest two.
    pub fn boundary(&self, old: &Version, new: &Version) -> Boundary<'_> {
        let (old_records, new_records) = (self.sides_of(old), self.sides_of(new));
        for new in &new_records {
            if let Some(old) = old_records.iter().find(|old| old.has_surroundings_of(new)) {
                return Boundary { old, new };
            }
        }
        Boundary {
            old: old_records[0],
            new: new_records[0],
        }
    }

    /// The records that could stand for a release at a bound, the latest first.
    fn sides_of(&self, version: &Version) -> Vec<&Summary> {
        let cell = &self.cells[version];
        let records = cell.readings.iter().rev().map(|reading| &reading.summary);
        records
            .filter(|record| self.surely_shows_bug(record) == Some(cell.state.is_affected()))
            .collect()
    }

    /// As [`Summary::shows_bug`], but a conditional bug's absence takes enough runs to tell.
    pub fn surely_shows_bug(&self, record: &Summary) -> Option<bool> {
        let too_few_runs = record.runs < self.flakiness.clean_runs_needed();
        record.shows_bug().filter(|shows| *shows || !too_few_runs)
    }

    /// Whose change made the bug come or go.
    pub fn cross(&self, boundary: Boundary) -> Crossing {
        self.cross_by(boundary, |record| self.surely_shows_bug(record))
    }

    /// Whose change flipped `property`, which is `None` for a trial that does not tell.
    pub fn cross_by(
        &self,
        Boundary { old, new }: Boundary,
        property: impl Fn(&Summary) -> Option<bool>,
    ) -> Crossing {
        let mut trials = Vec::from_iter(&self.crossed);
        for side in [old, new] {
            let readings = &self.cells[&side.version].readings;
            trials.extend(readings.iter().map(|reading| &reading.summary));
        }
        Crossing::of(old, new, &trials, property)
    }

    /// For a probe that claims nothing: neighbours that behave differently.
    pub fn output_changes(&self) -> Vec<Boundary<'_>> {
        let behaviours = Behaviours::of(&self.cells);
        let mut grouped = Vec::new();
        for (version, cell) in &self.cells {
            if let (Some(group), Some(output)) = (behaviours.group_of(version), &cell.steady) {
                grouped.push((group, output, &cell.summary));
            }
        }
        let mut changes = Vec::new();
        for [(old_group, before, old), (new_group, after, new)] in grouped.array_windows() {
            if old_group != new_group && before.differs_from(after) {
                changes.push(Boundary { old, new });
            }
        }
        changes
    }
}
