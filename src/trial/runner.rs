//! One trial: lock, environment, runs, verdict, record.

use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;
use serde_json::json;

use crate::host::store::Store;
use crate::model::event::{Event, Events, Stage};
use crate::model::evidence::summary::Summary;
use crate::model::package::requirement::Requirement;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::step::{StepResult, or_blocked};
use crate::python::fixture::project_files;
use crate::sandbox::environment::{Environment, EnvironmentSpec, Fixture};
use crate::sandbox::interface::{LazySandbox, Sandbox};
use crate::trial::downloads;
use crate::trial::locked::{LockKey, LockedTrial};
use crate::trial::locker::Locker;
use crate::trial::recording::{Executed, make_record};
use crate::trial::runs::{Repetition, Runs};
use crate::trial::setup::Trial;
use crate::trial::shadowing::refuse_shadowing;

pub struct Runner {
    pub(super) sandbox: LazySandbox,
    pub(super) locker: Locker,
    pub(super) store: Rc<Store>,
    pub(super) events: Events,
    pub(super) clock: Box<dyn Fn() -> Timestamp>,
}

#[derive(Clone)]
pub struct FinishedTrial {
    pub summary: Summary,
    /// Whether a stored record stood in for it.
    pub reused: bool,
}

impl Runner {
    pub fn new(sandbox: LazySandbox, locker: Locker, store: Rc<Store>, events: Events) -> Self {
        Self {
            sandbox,
            locker,
            store,
            events,
            clock: Box::new(Timestamp::now),
        }
    }

    #[cfg(test)]
    pub fn set_clock(&mut self, clock: impl Fn() -> Timestamp + 'static) {
        self.clock = Box::new(clock);
    }

    /// By the clock that dates its records.
    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// How many sandboxes may run at once.
    pub async fn jobs(&self) -> Result<usize> {
        Ok(self.sandbox.get().await?.facts().slots.jobs)
    }

    /// As [`Self::run_unrecorded`], but the cache answers for a trial that it has seen before.
    pub async fn run_remembered(&self, trial: Trial) -> Result<Record> {
        const KIND: &str = "runs";
        let (locked, cache) = (
            self.lock_preferring(trial, Vec::new()).await?,
            &self.locker.builder.cache,
        );
        let setup = &locked.trial.setup;
        let key = json!([
            env!("CARGO_PKG_VERSION"),
            setup.experiment,
            setup.probe,
            locked.version,
            locked.key()
        ])
        .to_string();
        if let Some(record) = cache.note(KIND, &key) {
            return Ok(record);
        }
        let record = self.run_locked_unrecorded(locked).await?;
        if !record.runs.is_empty() && !record.met_a_limit() {
            cache.put_note(KIND, &key, &record)?;
        }
        Ok(record)
    }

    pub async fn run(&self, trial: Trial) -> Result<FinishedTrial> {
        self.events.emit(Event::Planned(vec![trial.name()]));
        self.finish(self.lock(trial).await?).await
    }

    /// As [`Self::run`], for a trial that already has its lock.
    pub async fn run_locked(&self, locked: LockedTrial) -> Result<FinishedTrial> {
        self.events.emit(Event::Planned(vec![locked.trial.name()]));
        self.finish(locked).await
    }

    /// For finding something out on the side: it shows no progress, and nothing is stored.
    pub async fn run_unrecorded(&self, trial: Trial) -> Result<Record> {
        let locked = self.lock_preferring(trial, Vec::new()).await?;
        self.run_locked_unrecorded(locked).await
    }

    pub async fn run_locked_unrecorded(&self, locked: LockedTrial) -> Result<Record> {
        let sandbox = self.sandbox.get().await?;
        let executed =
            or_blocked(Box::pin(self.execute(&*sandbox, &locked, &Events::to(drop))).await)?;
        Ok(make_record(
            locked,
            executed,
            sandbox.facts(),
            (self.clock)(),
        ))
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
        let setup = &locked.trial.setup;
        let mut fixture = Fixture::of(&setup.probe, &setup.experiment, &locked.environment.lock);
        if let Some(code) = &locked.trial.code
            && let (Some(folder), Unreleased::Folder { subdirectory, .. }) =
                (&code.folder, &code.unreleased)
        {
            let files = project_files(&setup.experiment, subdirectory.as_deref());
            fixture = Fixture::InProject(Box::new(fixture), files.into(), folder.tree.clone());
        }
        self.locker
            .builder
            .spec(&locked.environment, fixture, &locked.likely_shared)
    }

    /// The latest stored record of this very trial.
    pub fn reusable(&self, locked: &LockedTrial) -> Option<Summary> {
        let (stored, key) = (
            self.reusable_if_locked_alike(&locked.trial, &locked.version),
            locked.key(),
        );
        stored
            .into_iter()
            .rfind(|stored| LockKey::of(stored) == key)
    }

    /// The stored records that could stand in for a trial, if its lock turns out as theirs. Oldest first.
    pub fn reusable_if_locked_alike(&self, trial: &Trial, version: &Version) -> Vec<Summary> {
        let Trial {
            setup, side_trial, ..
        } = trial;
        if !setup.reuse {
            return Vec::new();
        }
        let identity = setup.identity();
        let is_same_trial = |stored: &&Summary| {
            stored.version == *version
                && stored.inputs == setup.experiment
                && stored.identity == identity
                && stored.runs == setup.runs
                && stored.side_trial == *side_trial
        };
        let can_stand_in = |stored: &&Summary| {
            let hit_limit = stored
                .outcome_with_reason()
                .reason
                .is_some_and(Reason::is_resource_limit);
            // A verdict with no trace supports less than a new one would.
            let lacks_a_trace = stored.course.predates_traces;
            let would_count = setup.made_by.only_explains() || !stored.made_by.only_explains();
            // A record cannot tell whether an earlier command was given the same credentials.
            let had_same_values = setup.credentials.is_empty() || self.store.is_new(stored);
            would_count
                && !hit_limit
                && !lacks_a_trace
                && stored.outcome_today.is_none()
                && had_same_values
        };
        let history = self
            .store
            .history(&setup.experiment.package, &setup.probe.name);
        history
            .records()
            .iter()
            .filter(is_same_trial)
            .filter(can_stand_in)
            .cloned()
            .collect()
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
                self.store.check_writable(&name.package, &name.probe)?;
                let executed =
                    or_blocked(Box::pin(self.execute(&*sandbox, &locked, &self.events)).await)?;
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
        if let Some(blocked) = &locked.blocked {
            return Err(blocked.clone().into());
        }
        let (mut spec, workload) = (self.spec(locked), &locked.trial.setup.experiment.workload);
        refuse_shadowing(&spec, workload).await?;
        if !workload.downloads.is_empty() {
            let http = self.locker.builder.system.http.get().await?;
            let files = downloads::fetched(&http, &workload.downloads).await?;
            spec.fixture = Fixture::WithDownloads(Box::new(spec.fixture), files);
        }
        self.sandbox.get().await?.prepare(&spec).await
    }

    async fn execute(
        &self,
        sandbox: &dyn Sandbox,
        locked: &LockedTrial,
        events: &Events,
    ) -> StepResult<Executed> {
        let (trial, setup) = (&locked.trial, &locked.trial.setup);
        let job = setup.job(&locked.environment.runtime, setup.experiment.command())?;
        let masker = setup.credentials.masker();
        let reach = |stage| events.emit(Event::Reached(trial.name(), stage));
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
                claims: &setup.probe.claims,
                script: &setup.probe.script,
                masker: &masker,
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
                Err(error) => return Err(masker.error(error).into()),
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
