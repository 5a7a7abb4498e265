//! Finds out whether a trial that today's environment blocks would run in that of its own day.

use anyhow::Result;

use crate::model::package::python::Python;
use crate::model::package::target::Target;
use crate::model::trial::experiment::AsOf;
use crate::model::trial::outcome::OutcomeWithReason;
use crate::model::trial::record::{Operation, Record};
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;

#[derive(Clone, Copy)]
pub enum OwnDay {
    Helps {
        outcome: OutcomeWithReason,
        python: Python,
        /// Whether the Python that the user named had to go too.
        without_named_python: bool,
    },
    DoesNotHelp,
}

async fn run_dated(planner: &Planner, runner: &Runner, request: &TrialRequest) -> Result<Record> {
    let trial = planner.only_trial(request, Operation::Run).await?;
    runner.run_unrecorded(trial).await
}

/// Runs it once, and keeps no record. `None` if that is not called for, or cannot be done.
pub async fn try_own_day(
    planner: &Planner,
    runner: &Runner,
    request: &TrialRequest,
    blocked: &Record,
) -> Option<OwnDay> {
    if !blocked.may_need_its_own_day() {
        return None;
    }
    runner.events.note(
        "it was blocked before the script's own work, so the environment of its day is tried",
    );
    let mut dated = TrialRequest {
        runs: 1,
        ..request.clone()
    };
    dated.target = Target {
        extras: request.target.extras.clone(),
        ..format!("{}@{}", blocked.package, blocked.version)
            .parse()
            .ok()?
    };
    dated
        .files
        .retain(|file| file.probe.name == blocked.probe.name);
    dated.pythons.retain(|python| *python == blocked.python);
    dated.adjustments.as_of = Some(AsOf::Release);
    let mut without_named_python = false;
    loop {
        let record = run_dated(planner, runner, &dated).await.ok()?;
        if !record.was_blocked_before_its_work() {
            return Some(OwnDay::Helps {
                outcome: record.verdict.outcome_with_reason(),
                python: record.python,
                without_named_python,
            });
        }
        if dated.pythons.pop().is_none() {
            return Some(OwnDay::DoesNotHelp);
        }
        without_named_python = true;
    }
}
