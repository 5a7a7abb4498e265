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
    /// Releases that the index lists; those with no cell are untested. Empty where only records were read.
    pub skipped: Vec<Version>,
    pub known_conditional: bool,
}

impl Cell {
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
        let state = later.state();
        let hit_limit = later
            .blocked
            .as_ref()
            .is_some_and(|it| it.reason.is_resource_limit());
        let (keep, state) = match (self.state, state) {
            _ if later.environment != self.summary.environment => (false, state),
            (ReleaseState::Undecided, _) => (false, state),
            (_, ReleaseState::Undecided) if hit_limit => (true, self.state),
            (ReleaseState::Clean { runs: before }, ReleaseState::Clean { runs }) => (
                before > runs,
                ReleaseState::Clean {
                    runs: runs.max(before),
                },
            ),
            (ReleaseState::Reproduced | ReleaseState::Conditional, ReleaseState::Clean { .. }) => {
                (true, ReleaseState::Conditional)
            }
            (ReleaseState::Clean { .. } | ReleaseState::Conditional, ReleaseState::Reproduced) => (
                self.summary.outcome == Outcome::Conditional,
                ReleaseState::Conditional,
            ),
            _ => (false, state),
        };
        self.state = state;
        if !keep {
            self.summary = later;
        }
    }
}

impl Series {
    /// Adds a trial that is later than those before it.
    pub fn add(&mut self, summary: Summary) {
        match self.cells.get_mut(&summary.version) {
            Some(cell) => cell.update(summary),
            None => drop(self.cells.insert(
                summary.version.clone(),
                Cell {
                    state: summary.state(),
                    summary,
                },
            )),
        }
    }

    /// The cells in order, with the gaps that `skipped` and each record's previous release reveal.
    pub fn timeline(&self) -> Timeline {
        let first = self.cells.keys().next();
        let previous = self
            .cells
            .values()
            .filter_map(|cell| cell.summary.previous_release.as_ref());
        let gaps = previous
            .filter(|version| Some(*version) > first)
            .chain(&self.skipped);
        let mut states: BTreeMap<_, _> = gaps
            .map(|version| (version.clone(), ReleaseState::Untested))
            .collect();
        states.extend(
            self.cells
                .iter()
                .map(|(version, cell)| (version.clone(), cell.state)),
        );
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
        let differing = decided
            .windows(2)
            .filter(|pair| pair[0].state.is_affected() != pair[1].state.is_affected());
        differing
            .map(|pair| (&pair[0].summary, &pair[1].summary))
            .collect()
    }
}
