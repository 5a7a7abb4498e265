//! One trial: lock, environment, runs, verdict, record.

use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;

use crate::host::store::Store;
use crate::model::event::{Event, Events, Stage};
use crate::model::evidence::summary::Summary;
use crate::model::package::requirement::Requirement;
use crate::model::probe::file::Probe;
use crate::model::trial::outcome::Blocked;
use crate::model::trial::record::{HashedExperiment, Record, SCHEMA, Tool};
use crate::model::trial::step::{StepResult, or_blocked};
use crate::model::trial::verdict::Verdict;
use crate::sandbox::environment::{Environment, EnvironmentSpec, Fixture};
use crate::sandbox::interface::{EngineFacts, LazySandbox, Sandbox};
use crate::trial::locked::LockedTrial;
use crate::trial::locker::Locker;
use crate::trial::runs::{Repetition, Runs};
use crate::trial::setup::Trial;

pub struct Runner {
    pub sandbox: LazySandbox,
    pub locker: Locker,
    pub store: Rc<Store>,
    pub events: Events,
    pub clock: Box<dyn Fn() -> Timestamp>,
}

#[derive(Clone)]
pub struct FinishedTrial {
    pub summary: Summary,
    /// Whether a stored record stood in for it.
    pub reused: bool,
}

/// The runs of a trial, and the engine's name for where they ran.
struct Executed {
    environment_id: String,
    runs: Runs,
}

impl Runner {
    pub async fn run(&self, trial: Trial) -> Result<FinishedTrial> {
        self.events.emit(Event::Planned(vec![trial.name()]));
        self.finish(self.lock(trial).await?).await
    }

    /// As [`Self::run`], for a trial that already has its lock.
    pub async fn run_locked(&self, locked: LockedTrial) -> Result<FinishedTrial> {
        self.events.emit(Event::Planned(vec![locked.trial.name()]));
        self.finish(locked).await
    }

    pub async fn lock(&self, trial: Trial) -> Result<LockedTrial> {
        self.events
            .emit(Event::Reached(trial.name(), Stage::Locking));
        self.lock_preferring(trial, Vec::new()).await
    }

    /// Locks without showing progress, and keeps to `preferences` where it can.
    pub async fn lock_preferring(
        &self,
        trial: Trial,
        preferences: Vec<Requirement>,
    ) -> Result<LockedTrial> {
        let sandbox = self.sandbox.get().await?;
        let runtime = sandbox
            .runtime(&trial.setup.base, trial.setup.experiment.python)
            .await?;
        self.locker.lock(trial, runtime, preferences).await
    }

    pub fn spec(&self, locked: &LockedTrial) -> EnvironmentSpec {
        let script = Fixture::Script(locked.trial.setup.probe.script.clone());
        self.locker
            .builder
            .spec(&locked.environment, script, &locked.likely_shared)
    }

    /// The latest stored record of this very trial.
    pub fn reusable(&self, locked: &LockedTrial) -> Option<Summary> {
        let Trial {
            setup, side_trial, ..
        } = &locked.trial;
        if !setup.reuse {
            return None;
        }
        let (experiment, environment) = (setup.experiment.hash(), locked.environment.fingerprint());
        let is_same_trial = |stored: &&Summary| {
            let hit_limit = stored
                .blocked
                .as_ref()
                .is_some_and(|blocked| blocked.reason.is_resource_limit());
            stored.version == locked.version
                && stored.experiment == experiment
                && stored.environment == environment
                && stored.runs == setup.runs
                && stored.side_trial == *side_trial
                && !hit_limit
        };
        let stored = self
            .store
            .of_probe(&setup.experiment.package, &setup.probe.name);
        stored
            .iter()
            .filter(is_same_trial)
            .max_by_key(|stored| stored.checked_at)
            .cloned()
    }

    /// Reuses a record, or else runs, judges and saves.
    pub async fn finish(&self, locked: LockedTrial) -> Result<FinishedTrial> {
        let name = locked.trial.name();
        let sandbox = self.sandbox.get().await?;
        let finished = match self.reusable(&locked) {
            Some(summary) => FinishedTrial {
                summary,
                reused: true,
            },
            None => {
                let executed = or_blocked(Box::pin(self.execute(&*sandbox, &locked)).await)?;
                let record = make_record(locked, executed, sandbox.facts(), (self.clock)());
                FinishedTrial {
                    summary: self.store.add(record)?,
                    reused: false,
                }
            }
        };
        self.events.emit(Event::Finished {
            trial: name,
            summary: Box::new(finished.summary.clone()),
            reused: finished.reused,
        });
        if let Err(error) = sandbox.keep_within_budget().await {
            self.events
                .warn(format!("cannot keep within the disk budget: {error}"));
        }
        Ok(finished)
    }

    pub async fn prepare(&self, locked: &LockedTrial) -> StepResult<Environment> {
        match &locked.blocked {
            Some(blocked) => Err(blocked.clone().into()),
            None => self.sandbox.get().await?.prepare(&self.spec(locked)).await,
        }
    }

    async fn execute(&self, sandbox: &dyn Sandbox, locked: &LockedTrial) -> StepResult<Executed> {
        let (trial, setup) = (&locked.trial, &locked.trial.setup);
        let job = locked
            .environment
            .runtime
            .experiment_job(setup.experiment.command(), &setup.experiment);
        let reach = |stage| self.events.emit(Event::Reached(trial.name(), stage));
        let progress = |finished| {
            reach(Stage::Running {
                finished,
                of: setup.runs,
            })
        };
        let mut prepared_again = false;
        loop {
            if locked.blocked.is_none() {
                reach(Stage::Building);
            }
            let environment = self.prepare(locked).await?;
            let repetition = Repetition {
                sandbox,
                environment: &environment,
                job: &job,
                progress: &progress,
            };
            match repetition.run(setup.runs).await {
                Ok(runs) => {
                    self.warn_of_dropped_limits(&runs);
                    return Ok(Executed {
                        environment_id: environment.id,
                        runs,
                    });
                }
                Err(_) if !prepared_again && sandbox.has_lost(&environment).await => {
                    prepared_again = true
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn warn_of_dropped_limits(&self, runs: &Runs) {
        if let Some(in_force) = &runs.in_force
            && !in_force.not_applied.is_empty()
        {
            let dropped = in_force.not_applied.join(", ");
            self.events.warn(format!(
                "the engine did not apply these limits, and the record says so: {dropped}"
            ));
        }
    }
}

fn make_record(
    locked: LockedTrial,
    executed: Result<Executed, Blocked>,
    engine: &EngineFacts,
    checked_at: Timestamp,
) -> Record {
    let LockedTrial {
        trial, environment, ..
    } = locked;
    let Trial { setup, release, .. } = trial;
    let (verdict, image, runs) = match executed {
        Ok(Executed {
            environment_id,
            runs,
        }) => {
            let verdict = Verdict::of(&setup.probe.claims, &runs.runs, &runs.outputs);
            (verdict, Some(environment_id), runs)
        }
        Err(blocked) => (Verdict::blocked(blocked), None, Runs::default()),
    };
    let record = Record {
        schema: SCHEMA,
        id: String::new(),
        checked_at,
        tool: Tool {
            probe: env!("CARGO_PKG_VERSION").into(),
            uv: locked.resolved_by,
            engine: engine.description.clone(),
            command: setup.made_by,
        },
        package: setup.experiment.package.clone(),
        version: locked.version,
        previous_release: release.previous,
        yanked: release.yanked,
        unreleased: environment.unreleased,
        python: setup.experiment.python,
        platform: engine.arch,
        verdict,
        probe: Probe::clone(&setup.probe),
        experiment: HashedExperiment {
            sha256: setup.experiment.hash(),
            inputs: setup.experiment,
        },
        side_trial: trial.side_trial,
        verifies: trial.repeats.map(|repeated| repeated.id),
        base: environment.runtime.base.clone(),
        image,
        as_of: locked.as_of,
        relaxed: locked.relaxed,
        lock: environment.lock,
        sandbox: runs.in_force,
        runs_requested: setup.runs,
        runs_repeated_alone: runs.repeated_alone,
        runs: runs.runs,
        outputs: runs.outputs,
    };
    record.sealed()
}
