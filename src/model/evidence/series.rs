//! What the records of one experiment say of each release.

use std::collections::BTreeMap;

use pep440_rs::Version;

use crate::model::evidence::ranges::{ReleaseState, Timeline};
use crate::model::evidence::summary::Summary;
use crate::model::trial::outcome::{Outcome, OutcomeWithReason};

/// All that is known of one release under one experiment.
#[derive(Clone, Debug)]
pub struct Cell {
    /// The record that best stands for it.
    pub summary: Summary,
    /// Conditional also where separate trials of one environment disagreed.
    pub state: ReleaseState,
}

/// The releases tested under one experiment.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub cells: BTreeMap<Version, Cell>,
    /// Releases that the index lists; those with no cell are untested.
    /// Empty where only records were read.
    pub skipped: Vec<Version>,
    pub known_conditional: bool,
}

impl Cell {
    pub(super) fn of(summary: Summary) -> Self {
        Self {
            state: summary.state(),
            summary,
        }
    }

    pub fn outcome(&self) -> Outcome {
        if self.state == ReleaseState::Conditional {
            Outcome::Conditional
        } else {
            self.summary.outcome
        }
    }

    pub fn outcome_with_reason(&self) -> OutcomeWithReason {
        if self.state == ReleaseState::Conditional {
            self.outcome().into()
        } else {
            self.summary.outcome_with_reason()
        }
    }

    /// A later trial in another environment replaces this one. In the same environment both
    /// count: a symptom once seen is not undone by clean runs, nor a verdict by a limit.
    fn update(&mut self, later: Summary) {
        use ReleaseState::{Clean, Conditional, Reproduced, Undecided};

        if later.environment != self.summary.environment || self.state == Undecided {
            *self = Self::of(later);
            return;
        }
        let hit_limit = later
            .blocked
            .as_ref()
            .is_some_and(|blocked| blocked.reason.is_resource_limit());
        match (self.state, later.state()) {
            (_, Undecided) if hit_limit => {}
            // Of two clean trials, the one with more runs says more.
            (Clean { runs: before }, Clean { runs }) if before > runs => {}
            (Reproduced | Conditional, Clean { .. }) => self.state = Conditional,
            (Clean { .. } | Conditional, Reproduced) => {
                self.state = Conditional;
                // A record that is itself conditional shows both sides, so it stays.
                if self.summary.outcome != Outcome::Conditional {
                    self.summary = later;
                }
            }
            _ => *self = Self::of(later),
        }
    }
}

impl Series {
    /// Adds a trial that is later than those before it.
    pub fn add(&mut self, summary: Summary) {
        if let Some(cell) = self.cells.get_mut(&summary.version) {
            cell.update(summary);
        } else {
            self.cells
                .insert(summary.version.clone(), Cell::of(summary));
        }
    }

    /// The cells in order, with the gaps that `skipped` and each record's previous release reveal.
    pub fn timeline(&self) -> Timeline {
        let first = self.cells.keys().next();
        let mut states = BTreeMap::new();
        for cell in self.cells.values() {
            if let Some(previous) = &cell.summary.previous_release
                && Some(previous) > first
            {
                states.insert(previous.clone(), ReleaseState::Untested);
            }
        }
        for version in &self.skipped {
            states.insert(version.clone(), ReleaseState::Untested);
        }
        for (version, cell) in &self.cells {
            states.insert(version.clone(), cell.state);
        }
        Timeline {
            states: states.into_iter().collect(),
            known_conditional: self.known_conditional,
            gaps_are_complete: !self.skipped.is_empty(),
        }
    }

    /// Neighbouring releases with a verdict, one affected and the other clean.
    pub fn boundaries(&self) -> Vec<(&Summary, &Summary)> {
        let decided: Vec<_> = self
            .cells
            .values()
            .filter(|cell| cell.state != ReleaseState::Undecided)
            .collect();
        let mut boundaries = Vec::new();
        for &[old, new] in decided.array_windows() {
            if old.state.is_affected() != new.state.is_affected() {
                boundaries.push((&old.summary, &new.summary));
            }
        }
        boundaries
    }
}
