//! Runs each probe afresh, and can change one condition at a time to find what a bug depends on.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::failure::usage;
use crate::model::package::python::Python;
use crate::model::trial::factors::Factor;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Operation;
use crate::model::trial::side_trial::Purpose;
use crate::python::index::interface::{LazyIndex, find_project};
use crate::sandbox::base_choice::BaseChoice;
use crate::trial::batch::{Batch, run_batch};
use crate::trial::planner::{Planner, TrialRequest, ready_runtime};
use crate::trial::runner::Runner;
use crate::trial::setup::Trial;

pub struct RunRequest {
    pub trials: TrialRequest,
    /// Their trials are reused as `trials` says. The plain trials never are.
    pub factors: Vec<Factor>,
}

pub struct RunResult {
    /// The plain trials come first.
    pub batch: Batch,
    pub plain: Vec<PlainTrial>,
    pub varied: bool,
}

/// A trial with nothing varied, and what varying showed of it.
pub struct PlainTrial {
    pub summary: Summary,
    pub variations: Vec<Variation>,
}

impl PlainTrial {
    fn flips(&self) -> bool {
        self.variations.iter().any(Variation::flips)
    }

    pub fn outcome(&self) -> Outcome {
        if self.flips() {
            Outcome::Conditional
        } else {
            self.summary.outcome
        }
    }

    pub fn is_conclusive(&self) -> bool {
        self.flips() || self.summary.is_conclusive()
    }
}

pub async fn run(planner: &Planner, runner: &Runner, request: &RunRequest) -> Result<RunResult> {
    let factors = BTreeSet::from_iter(request.factors.iter().copied());
    let trials = plain_trials(planner, &request.trials, &factors).await?;
    let mut batch = run_batch(runner, trials.clone()).await?;
    let mut plain = Vec::new();
    for finished in &batch.trials {
        plain.push(PlainTrial {
            summary: finished.summary.clone(),
            variations: Vec::new(),
        });
    }
    if !factors.is_empty() && batch.failures.is_empty() {
        for (trial, result) in trials.iter().zip(&mut plain) {
            let settings = varied_trials(planner, &request.trials, trial, &factors).await?;
            let varied = run_batch(runner, settings).await?;
            result.variations =
                Variation::all_in(varied.trials.iter().map(|finished| &finished.summary));
            batch.extend(varied);
        }
    }
    Ok(RunResult {
        batch,
        plain,
        varied: !factors.is_empty(),
    })
}

async fn plain_trials(
    planner: &Planner,
    request: &TrialRequest,
    factors: &BTreeSet<Factor>,
) -> Result<Vec<Trial>> {
    let mut plain = TrialRequest {
        reuse: false,
        ..request.clone()
    };
    if factors.contains(&Factor::Python) {
        if matches!(planner.base, BaseChoice::Image(_)) {
            return Err(usage(
                "an image has one Python, so that cannot be varied",
                "use --base official or --base local",
            ));
        }
        // Several Pythons are then the settings of a factor, not trials of their own.
        plain.pythons.truncate(1);
    }
    if !factors.is_empty() {
        request.require_claims("no outcome to flip")?;
    }
    planner.trials(&plain, Operation::Run).await
}

async fn varied_trials(
    planner: &Planner,
    request: &TrialRequest,
    trial: &Trial,
    factors: &BTreeSet<Factor>,
) -> Result<Vec<Trial>> {
    let mut pythons = request.pythons.clone();
    if factors.contains(&Factor::Python) && pythons.len() < 2 {
        pythons = supported_pythons(&planner.index, trial).await?;
    }
    let mut varied = Vec::new();
    for factor in factors.iter().copied() {
        for (setting, mut experiment) in factor.settings(&trial.setup.experiment, &pythons) {
            let runtime =
                ready_runtime(&planner.sandbox, &trial.setup.base, experiment.python).await?;
            experiment.base = runtime.base.family();
            let mut side = trial.on_the_side(Purpose::Vary { factor, setting }, experiment);
            side.setup.reuse = request.reuse;
            varied.push(side);
        }
    }
    Ok(varied)
}

async fn supported_pythons(index: &LazyIndex, trial: &Trial) -> Result<Vec<Python>> {
    let mut pythons: Vec<_> = Python::usual().collect();
    if trial.code.is_none() {
        let project = find_project(index, &trial.setup.experiment.package).await?;
        pythons.retain(|python| project.supports(&trial.release.version, *python));
    }
    Ok(pythons)
}
