//! A trial's runs, side by side where there is room and alone where load may have hurt.

use std::cell::RefCell;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::model::limits::CUT_OUTPUT_BYTES;
use crate::model::privacy::credentials::mask_run;
use crate::model::privacy::masking::Masker;
use crate::model::probe::claims::Claims;
use crate::model::trial::controls::{CONTROL_VARIABLE, Control, ControlRun, Controlled};
use crate::model::trial::outcome::Reason;
use crate::model::trial::record;
use crate::model::trial::resources::InForce;
use crate::model::trial::run::{Output, Outputs, Run};
use crate::sandbox::environment::Environment;
use crate::sandbox::interface::Sandbox;
use crate::sandbox::job::{Finished, Job};
use crate::sandbox::policy;

#[derive(Default)]
pub struct Runs {
    pub runs: Vec<Run>,
    pub controls: Vec<ControlRun>,
    pub outputs: Outputs,
    pub in_force: Option<InForce>,
    pub repeated_alone: u32,
}

/// One job, to be run in several fresh sandboxes.
pub struct Repetition<'a> {
    pub sandbox: &'a dyn Sandbox,
    pub environment: &'a Environment,
    pub job: &'a Job,
    pub claims: &'a Claims,
    pub script: &'a str,
    /// Hides the job's credentials before a run is kept or judged.
    pub masker: &'a Masker,
    /// Hears how many runs have finished.
    pub progress: &'a dyn Fn(u32),
}

impl Runs {
    fn keep(
        &mut self,
        job: &Job,
        masker: &Masker,
        Finished { mut run, inside }: Finished,
    ) -> Result<()> {
        if run.stopped == Some(Reason::OutputLimit) {
            run.stdout.truncate(CUT_OUTPUT_BYTES);
            run.stderr.truncate(CUT_OUTPUT_BYTES);
        }
        mask_run(&mut run, masker);
        if let Some(facts) = &mut run.facts {
            facts.form = job.form;
        }
        self.runs.push(run.keep_in(&mut self.outputs));
        let in_force = policy::in_force(&job.limits, &inside);
        let is_weaker = |known: &InForce| in_force.not_applied.len() > known.not_applied.len();
        if self.in_force.as_ref().is_none_or(is_weaker) {
            self.in_force = Some(in_force);
        }
        // Checked as the runs come, so that many of them cannot fill the memory first.
        record::check_size(self.outputs.values().map(Output::stored_bytes).sum())
    }

    /// One stopped run blocks the trial, so no more are started, unless that is the symptom.
    fn is_blocked(&self, claims: &Claims) -> bool {
        let mut limits_met = self.runs.iter().filter_map(|run| run.stopped);
        limits_met.any(|limit| !claims.is_symptom(limit))
    }
}

impl Repetition<'_> {
    pub async fn run(&self, count: u32) -> Result<Runs> {
        let slots = &self.sandbox.facts().slots;
        let kept = RefCell::new(Runs::default());
        (self.progress)(0);
        let side_by_side = stream::iter(0..count).map(|_| self.run_beside_others(&kept));
        side_by_side
            .buffer_unordered(slots.jobs)
            .try_collect::<()>()
            .await?;
        while kept.borrow().runs.len() < count as usize && !kept.borrow().is_blocked(self.claims) {
            let _alone = slots.alone().await;
            self.keep(&kept, self.sandbox.run(self.environment, self.job).await?)?;
        }
        let mut runs = kept.into_inner();
        while let Some(control) = self.next_control(&runs) {
            let mut job = self.job.clone();
            job.env.insert(CONTROL_VARIABLE.into(), control.to_string());
            let _slot = slots.for_run().await;
            runs.keep(
                &job,
                self.masker,
                self.sandbox.run(self.environment, &job).await?,
            )?;
            let run = runs.runs.pop().expect("it has just been kept");
            runs.controls.push(ControlRun { control, run });
        }
        Ok(runs)
    }

    fn next_control(
        &self,
        Runs {
            runs,
            controls,
            outputs,
            ..
        }: &Runs,
    ) -> Option<Control> {
        Controlled::of(self.claims, self.script, runs, controls, outputs)?.next()
    }

    async fn run_beside_others(&self, kept: &RefCell<Runs>) -> Result<()> {
        let slot = self.sandbox.facts().slots.for_run().await;
        if kept.borrow().repeated_alone > 0 || kept.borrow().is_blocked(self.claims) {
            return Ok(());
        }
        let finished = self.sandbox.run(self.environment, self.job).await?;
        if finished.run.stopped == Some(Reason::Timeout) && slot.had_company() {
            kept.borrow_mut().repeated_alone += 1;
            return Ok(());
        }
        self.keep(kept, finished)
    }

    fn keep(&self, kept: &RefCell<Runs>, finished: Finished) -> Result<()> {
        kept.borrow_mut().keep(self.job, self.masker, finished)?;
        (self.progress)(kept.borrow().runs.len() as u32);
        Ok(())
    }
}
