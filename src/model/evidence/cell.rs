//! All that is known of one release under one experiment.

use crate::model::evidence::common_limits::holds_under;
use crate::model::evidence::flakiness::Flakiness;
use crate::model::evidence::ranges::ReleaseState;
use crate::model::evidence::steady_output::SteadyOutput;
use crate::model::evidence::summary::Summary;
use crate::model::trial::outcome::{Outcome, OutcomeWithReason};
use crate::model::trial::resources::Limits;

#[derive(Clone, Debug)]
pub struct Cell {
    /// The record that best stands for it.
    pub summary: Summary,
    pub state: ReleaseState,
    /// One for each environment with a verdict, the most recently used last.
    pub readings: Vec<Reading>,
    /// The most recently used record, verdict or not.
    pub newest: Summary,
    /// Records that say otherwise than `summary`, and do not count towards the range.
    pub dissenting: Vec<Summary>,
    /// Where nothing is claimed, what all runs in the environment of `summary` have in common.
    pub steady: Option<SteadyOutput>,
}

/// What the trials of one release in one environment add up to.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The record that best stands for them. It is a check where only a check showed the bug.
    pub summary: Summary,
    /// The best of the trials themselves.
    pub trial: Summary,
    /// Of all the trials together.
    pub runs: u32,
    pub state: ReleaseState,
}

impl Reading {
    /// `checks` can show that the outcome varies here, and add nothing else.
    fn of(trials: &[&Summary], checks: &[&Summary]) -> Self {
        let best = trials.iter().max_by_key(|trial| {
            (
                trial.outcome == Outcome::Conditional,
                trial.shows_bug(),
                trial.runs,
            )
        });
        let trial = (*best.expect("a reading has a trial")).clone();
        let mut summary = trial.clone();
        let mut all = trials.iter().chain(
            checks
                .iter()
                .filter(|check| check.environment == summary.environment),
        );
        let state = match summary.outcome {
            _ if all.any(|trial| trial.outcome != summary.outcome) => ReleaseState::Conditional,
            Outcome::Reproduced => ReleaseState::Reproduced,
            Outcome::Conditional => ReleaseState::Conditional,
            _ => ReleaseState::Clean { runs: summary.runs },
        };
        if state.is_affected() && summary.shows_bug() == Some(false) {
            let shown = checks.iter().rfind(|check| {
                check.environment == summary.environment && check.shows_bug() == Some(true)
            });
            summary = (*shown.expect("a check differed")).clone();
        }
        Self {
            summary,
            trial,
            runs: trials.iter().map(|trial| trial.runs).sum(),
            state,
        }
    }
}

impl Cell {
    /// Both lists are in the order of use, and `trials` is not empty. `checks` are the records of
    /// commands that only explain.
    pub fn of(trials: &[&Summary], checks: &[&Summary], limits: Option<&Limits>) -> Self {
        let counts = |trial: &&Summary| trial.shows_bug().is_some() && holds_under(trial, limits);
        let counted: Vec<_> = trials.iter().copied().filter(counts).collect();
        let counted_checks: Vec<_> = checks.iter().copied().filter(counts).collect();
        let mut readings = Vec::new();
        for environment in environments(&counted) {
            let there = counted
                .iter()
                .copied()
                .filter(|trial| trial.environment == environment);
            readings.push(Reading::of(&Vec::from_iter(there), &counted_checks));
        }
        let newest = (*trials.last().expect("a cell has a trial")).clone();
        let (summary, state) = match readings.iter().max_by_key(|reading| weight(reading)) {
            Some(best) => (best.summary.clone(), combined_state(&readings, best)),
            None => (
                best_without_verdict(trials).clone(),
                ReleaseState::Undecided,
            ),
        };
        let mut dissenting: Vec<Summary> = Vec::new();
        for trial in trials.iter().chain(checks).rev() {
            let is_read = counts(trial)
                && readings
                    .iter()
                    .any(|reading| reading.summary.environment == trial.environment);
            let is_listed = dissenting
                .iter()
                .any(|listed| listed.outcome == trial.outcome);
            let has_verdict = !matches!(trial.outcome, Outcome::Blocked | Outcome::Observed);
            if has_verdict
                && trial.outcome != summary.outcome
                && !is_read
                && !is_listed
                && trial.side_trial.is_none()
            {
                dissenting.push((*trial).clone());
            }
        }
        let alike = trials
            .iter()
            .filter(|trial| trial.environment == summary.environment);
        let steady = alike
            .filter_map(|trial| trial.steady.clone())
            .reduce(|all, next| all.with(&next));
        Self {
            steady: steady.filter(|_| summary.steady.is_some()),
            summary,
            state,
            readings,
            newest,
            dissenting,
        }
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome_with_reason().outcome
    }

    pub fn outcome_with_reason(&self) -> OutcomeWithReason {
        match self.state {
            ReleaseState::Conditional | ReleaseState::Disputed => Outcome::Conditional.into(),
            _ => self.summary.outcome_with_reason(),
        }
    }

    /// The records that a report shows: the one that stands for it, and those that disagree.
    pub fn shown(&self) -> Vec<&Summary> {
        let mut shown = vec![&self.summary];
        let mut others = self.readings.iter().rev();
        if let Some(other) =
            others.find(|reading| reading.state.is_affected() != self.state.is_affected())
        {
            shown.push(&other.summary);
        }
        shown.extend(&self.dissenting);
        shown
    }

    /// A trial that was made under the experiment itself, with a verdict if any has one.
    pub fn own_trial(&self) -> &Summary {
        self.readings
            .last()
            .map_or(&self.summary, |reading| &reading.trial)
    }

    /// What holds now, as far as is known. A few clean runs do not undo a conditional bug.
    pub fn latest_reading(&self, flakiness: Flakiness) -> Option<&Reading> {
        let is_weak = |reading: &Reading| reading.state.is_weak(flakiness.clean_runs_needed());
        self.readings
            .iter()
            .rfind(|reading| !is_weak(reading))
            .or(self.readings.last())
    }
}

/// Each once, in the order of last use.
fn environments<'a>(trials: &[&'a Summary]) -> Vec<&'a str> {
    let mut environments = Vec::new();
    for trial in trials {
        environments.retain(|known| *known != trial.environment);
        environments.push(trial.environment.as_str());
    }
    environments
}

/// A symptom once seen is not undone by clean runs, and more clean runs say more than fewer.
fn weight(reading: &Reading) -> (bool, bool, u32) {
    match reading.state {
        ReleaseState::Clean { runs } => (false, false, runs),
        state => (true, state == ReleaseState::Conditional, 0),
    }
}

fn combined_state(readings: &[Reading], weightiest: &Reading) -> ReleaseState {
    let any_clean = readings.iter().any(|reading| reading.state.is_clean());
    match weightiest.state {
        ReleaseState::Reproduced if any_clean => ReleaseState::Disputed,
        state => state,
    }
}

/// The latest that ran through, else the latest.
fn best_without_verdict<'a>(trials: &[&'a Summary]) -> &'a Summary {
    let best = trials
        .iter()
        .max_by_key(|trial| (trial.outcome_today.is_none(), trial.blocked.is_none()));
    best.expect("a cell has a trial")
}
