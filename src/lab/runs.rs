//! A trial's runs, side by side where there is room and alone where load may have hurt.

use std::cell::{Cell, RefCell};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::{RwLock, RwLockReadGuard, Semaphore, SemaphorePermit};

use crate::lab::Lab;
use crate::model::limits::{CUT_OUTPUT_BYTES, GIB};
use crate::model::trial::outcome::Reason;
use crate::model::trial::record;
use crate::model::trial::resources::InForce;
use crate::model::trial::run::{Captured, Output, Outputs, Run};
use crate::sandbox::docker::api::Engine;
use crate::sandbox::docker::api::container::{Finished, Job};

pub struct Slots {
    pub jobs: usize,
    containers: Semaphore,
    /// Apart from containers, since a build spends much of its time waiting.
    builds: Semaphore,
    /// Read by all work, and written by a run that needs the machine to itself.
    load: RwLock<()>,
    begun: Cell<u64>,
    ended: Cell<u64>,
}

pub struct Slot<'a> {
    slots: &'a Slots,
    _held: (SemaphorePermit<'a>, RwLockReadGuard<'a, ()>),
    ended_before: u64,
}

#[derive(Default)]
pub struct Runs {
    pub runs: Vec<Run>,
    pub outputs: Outputs,
    pub sandbox: Option<InForce>,
    pub repeated_alone: u32,
}

impl Slots {
    pub fn new(jobs: Option<usize>, engine: &Engine) -> Self {
        // One more than the cores, to fill the time that containers spend starting and stopping.
        let jobs = jobs.unwrap_or((engine.cpus + 1).min((engine.memory / GIB).max(1) as usize));
        Self {
            jobs,
            containers: Semaphore::new(jobs),
            builds: Semaphore::new(jobs),
            load: RwLock::new(()),
            begun: Cell::new(0),
            ended: Cell::new(0),
        }
    }

    async fn take<'a>(&'a self, kind: &'a Semaphore) -> Slot<'a> {
        let held = (
            kind.acquire().await.expect("never closed"),
            self.load.read().await,
        );
        self.begun.update(|count| count + 1);
        Slot {
            slots: self,
            _held: held,
            ended_before: self.ended.get(),
        }
    }

    pub async fn shared(&self) -> Slot<'_> {
        self.take(&self.containers).await
    }

    pub async fn building(&self) -> Slot<'_> {
        self.take(&self.builds).await
    }
}

impl Slot<'_> {
    fn had_company(&self) -> bool {
        self.slots.begun.get() - self.ended_before > 1
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.ended.update(|count| count + 1);
    }
}

impl Runs {
    fn keep(&mut self, job: &Job, finished: Finished<Vec<u8>>) -> Result<()> {
        let Finished {
            exit_code,
            mut stdout,
            mut stderr,
            seconds,
            stopped,
            inside,
        } = finished;
        if stopped == Some(Reason::OutputLimit) {
            stdout.truncate(CUT_OUTPUT_BYTES);
            stderr.truncate(CUT_OUTPUT_BYTES);
        }
        self.runs.push(
            Captured {
                exit_code,
                stdout,
                stderr,
                seconds,
                stopped,
            }
            .keep_in(&mut self.outputs),
        );
        let in_force = job.limits.in_force(&inside);
        if self
            .sandbox
            .as_ref()
            .is_none_or(|before| before.not_applied.len() < in_force.not_applied.len())
        {
            self.sandbox = Some(in_force);
        }
        // Checked as the runs come, so that many of them cannot fill the memory first.
        record::check_size(self.outputs.values().map(Output::stored_bytes).sum())
    }

    /// One stopped run blocks the trial, so no more are started.
    fn is_blocked(&self) -> bool {
        self.runs.iter().any(|run| run.stopped.is_some())
    }
}

impl Lab {
    /// Runs `job` in `count` fresh containers. `progress` hears how many have finished.
    pub(super) async fn runs(&self, job: &Job, count: u32, progress: impl Fn(u32)) -> Result<Runs> {
        let (engine, slots) = self.engine_and_slots().await?;
        let kept = RefCell::new(Runs::default());
        let keep = |finished| {
            kept.borrow_mut().keep(job, finished)?;
            progress(kept.borrow().runs.len() as u32);
            anyhow::Ok(())
        };
        let beside_others = async |_| -> Result<()> {
            let slot = slots.shared().await;
            if kept.borrow().repeated_alone > 0 || kept.borrow().is_blocked() {
                return Ok(());
            }
            match engine.run(job, Vec::new()).await? {
                finished if finished.stopped == Some(Reason::Timeout) && slot.had_company() => {
                    kept.borrow_mut().repeated_alone += 1
                }
                finished => keep(finished)?,
            }
            Ok(())
        };
        stream::iter(0..count)
            .map(beside_others)
            .buffer_unordered(slots.jobs)
            .try_collect::<()>()
            .await?;
        while kept.borrow().runs.len() < count as usize && !kept.borrow().is_blocked() {
            let _alone = slots.load.write().await;
            keep(engine.run(job, Vec::new()).await?)?;
        }
        let kept = kept.into_inner();
        if let Some(sandbox) = kept
            .sandbox
            .as_ref()
            .filter(|it| !it.not_applied.is_empty())
        {
            self.warn(format!(
                "the engine did not apply these limits, and the record says so: {}",
                sandbox.not_applied.join(", ")
            ));
        }
        Ok(kept)
    }
}
