//! One trial: lock, image, runs, verdict, record.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;

use crate::host::store;
use crate::lab::Lab;
use crate::lab::base::BaseChoice;
use crate::lab::build::Environment;
use crate::lab::image::Fixture;
use crate::lab::runs::Runs;
use crate::lab::source::Source;
use crate::model::digest;
use crate::model::event::{Event, Stage, TrialName};
use crate::model::evidence::summary::Summary;
use crate::model::package::base::SCRIPT_PATH;
use crate::model::package::lock::{Lock, Relaxed};
use crate::model::package::project::Release;
use crate::model::package::requirement::Requirement;
use crate::model::probe::file::Probe;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::outcome::Blocked;
use crate::model::trial::record;
use crate::model::trial::record::{HashedExperiment, Record, SCHEMA, Tool};
use crate::model::trial::side_trial::{Purpose, SideTrial};
use crate::model::trial::verdict::Verdict;
use crate::python::resolver::Request;
use crate::python::resolver::filter::IndexFilter;
use crate::python::resolver::mirror::no_upload_times;
use crate::sandbox::docker::layer_plan::Chain;

/// A probe in an experiment: all of a trial but the release.
#[derive(Clone)]
pub struct Setup {
    pub probe: Rc<Probe>,
    pub experiment: Experiment,
    pub base: BaseChoice,
    pub runs: u32,
    /// Whether a stored record may stand in for a new trial.
    pub reuse: bool,
}

#[derive(Clone)]
pub struct Trial {
    pub setup: Setup,
    pub release: Release,
    pub source: Option<Rc<Source>>,
    pub side_trial: Option<SideTrial>,
    pub verifies: Option<String>,
}

/// A trial with its lock.
pub struct Prepared {
    pub trial: Trial,
    pub environment: Environment,
    pub version: Version,
    pub as_of: Option<Timestamp>,
    pub relaxed: Vec<Relaxed>,
    pub blocked: Option<Blocked>,
    pub resolved_by: Option<String>,
    /// The layers to share with other trials.
    pub chain: Chain,
}

/// A finished trial. A saved record is not held in memory, so that a sweep's size is no burden.
#[derive(Clone)]
pub struct Done {
    pub summary: Summary,
    pub reused: bool,
    unsaved: Option<Rc<Record>>,
}

impl Done {
    pub fn record(&self) -> Result<Rc<Record>> {
        self.unsaved
            .clone()
            .map_or_else(|| Ok(Rc::new(store::read(&self.summary.path)?.record)), Ok)
    }

    pub fn json(&self) -> Result<serde_json::Value> {
        self.unsaved.as_deref().map_or_else(
            || store::read_json(&self.summary.path),
            |record| Ok(serde_json::json!(record)),
        )
    }

    pub fn is_saved(&self) -> bool {
        self.unsaved.is_none()
    }
}

impl Setup {
    /// The setup of a record, on today's base of the same kind.
    pub fn of(record: &Record) -> Self {
        Self {
            probe: Rc::new(record.probe.clone()),
            experiment: record.experiment.inputs.clone(),
            base: BaseChoice::like(&record.base),
            runs: record.runs_requested,
            reuse: true,
        }
    }

    pub(super) fn on(&self, release: &Release) -> Trial {
        Trial {
            setup: self.clone(),
            release: release.clone(),
            source: None,
            side_trial: None,
            verifies: None,
        }
    }
}

impl Trial {
    /// A side trial that explains this one.
    pub fn side_trial(&self, purpose: Purpose, experiment: Experiment) -> Self {
        let side_trial = Some(SideTrial {
            of: self.setup.experiment.hash(),
            purpose,
        });
        Self {
            setup: Setup {
                experiment,
                ..self.setup.clone()
            },
            side_trial,
            ..self.clone()
        }
    }

    pub fn name(&self) -> TrialName {
        TrialName {
            package: self.setup.experiment.package.clone(),
            probe: self.setup.probe.name.clone(),
            version: self.source.as_ref().map_or_else(
                || self.release.version.clone(),
                |it| it.unreleased.mark(&it.version),
            ),
            python: self.setup.experiment.python,
            purpose: self
                .side_trial
                .as_ref()
                .map(|side_trial| side_trial.purpose.clone()),
        }
    }
}

fn reuse_key(
    probe: &str,
    experiment: &str,
    version: &Version,
    environment: &str,
    runs: u32,
    side_trial: Option<&SideTrial>,
) -> String {
    digest::of_json(&(probe, experiment, version, environment, runs, side_trial))
}

/// Separates a trial that cannot run from a fault that leaves no record.
pub fn unless_blocked<T>(result: Result<T>) -> Result<Result<T, Blocked>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => error.downcast().map(Err),
    }
}

impl Lab {
    pub(super) async fn trial(&self, trial: Trial) -> Result<Done> {
        self.emit(Event::Planned(vec![trial.name()]));
        self.complete(self.prepare(trial).await?).await
    }

    /// As [`Self::trial`], for one that already has its lock.
    pub(super) async fn prepared_trial(&self, prepared: Prepared) -> Result<Done> {
        self.emit(Event::Planned(vec![prepared.trial.name()]));
        self.complete(prepared).await
    }

    pub(super) async fn prepare(&self, trial: Trial) -> Result<Prepared> {
        self.emit(Event::Reached(trial.name(), Stage::Locking));
        self.prepare_preferring(trial, Vec::new()).await
    }

    /// Locks a trial, keeping to `preferences` where it can.
    pub(super) async fn prepare_preferring(
        &self,
        trial: Trial,
        preferences: Vec<Requirement>,
    ) -> Result<Prepared> {
        let experiment = &trial.setup.experiment;
        let package = &experiment.package;
        let cutoff = |rule: crate::model::trial::experiment::AsOf| {
            rule.cutoff(trial.release.uploaded)
                .ok_or_else(|| no_upload_times(package))
        };
        let as_of = experiment.as_of.map(cutoff).transpose()?;
        let runtime = self.runtime(&trial.setup.base, experiment.python).await?;
        let unreleased = trial
            .source
            .as_ref()
            .map(|source| source.unreleased.clone());
        let mut environment =
            Environment::new(runtime.clone(), Lock::default(), unreleased.clone());
        let mut version = trial.release.version.clone();
        let locking = async {
            let mut view = IndexFilter::new(runtime.machine.clone(), as_of);
            let mut tools = Lock::default();
            if let Some(source) = &trial.source {
                (version, tools) = self
                    .stand_in(&environment, package, source, &mut view)
                    .await?;
            }
            let subject = Requirement::pin(&experiment.package_with_extras(), &version);
            let requirements = [subject]
                .into_iter()
                .chain(experiment.requirements.iter().cloned())
                .collect();
            let request = Request {
                requirements,
                constraints: experiment.constraints.clone(),
                preferences,
            };
            let (mut lock, relaxed) = self.lock(&environment, &request, view).await?;
            lock.add_build(package, &tools);
            self.remember_dependencies(package, &lock).await?;
            Ok((lock, relaxed))
        };
        let locked = unless_blocked(Box::pin(locking).await)?;
        let blocked = locked.as_ref().err().cloned();
        let relaxed;
        (environment.lock, relaxed) = locked.unwrap_or_default();
        Ok(Prepared {
            chain: environment.dependency_layer(package),
            version: unreleased.map_or(version.clone(), |it| it.mark(&version)),
            resolved_by: Some(self.uv().await?.version.to_string()),
            environment,
            as_of,
            relaxed,
            blocked,
            trial,
        })
    }

    /// A stored record of this very trial.
    pub(super) fn reusable(&self, prepared: &Prepared) -> Option<&Summary> {
        let Trial {
            setup, side_trial, ..
        } = &prepared.trial;
        if !setup.reuse {
            return None;
        }
        let stored = self.stored();
        let by_key = self.reusable.get_or_init(|| {
            let mut order: Vec<_> = (0..stored.len())
                .filter(|at| {
                    stored[*at]
                        .blocked
                        .as_ref()
                        .is_none_or(|it| !it.reason.is_resource_limit())
                })
                .collect();
            order.sort_by_key(|at| stored[*at].checked_at);
            let key = |it: &Summary| {
                reuse_key(
                    &it.probe,
                    &it.experiment,
                    &it.version,
                    &it.environment,
                    it.runs,
                    it.side_trial.as_ref(),
                )
            };
            order
                .into_iter()
                .map(|at| (key(&stored[at]), at))
                .collect::<HashMap<_, _>>()
        });
        let key = reuse_key(
            &setup.probe.name,
            &setup.experiment.hash(),
            &prepared.version,
            &prepared.fingerprint(),
            setup.runs,
            side_trial.as_ref(),
        );
        by_key.get(&key).map(|at| &stored[*at])
    }

    pub(super) fn script_of(&self, setup: &Setup) -> Result<Fixture> {
        Ok(Fixture {
            path: SCRIPT_PATH,
            content: self.cache.keep_bytes(setup.probe.script.as_bytes())?,
        })
    }

    /// Reuses a record, or builds, runs, judges and saves.
    pub(super) async fn complete(&self, prepared: Prepared) -> Result<Done> {
        let name = prepared.trial.name();
        let done = match self.reusable(&prepared) {
            Some(summary) => Done {
                summary: summary.clone(),
                reused: true,
                unsaved: None,
            },
            None => {
                let ran = match prepared.blocked.clone() {
                    Some(blocked) => Err(blocked),
                    None => unless_blocked(Box::pin(self.execute(&prepared)).await)?,
                };
                let record = self.record(prepared, ran).await?;
                let path = self
                    .settings
                    .save
                    .then(|| self.store.save(&record))
                    .transpose()?;
                let summary = Summary::of(&record, path.clone().unwrap_or_default());
                Done {
                    summary,
                    reused: false,
                    unsaved: path.is_none().then(|| Rc::new(record)),
                }
            }
        };
        self.emit(Event::Finished {
            trial: name,
            summary: Box::new(done.summary.clone()),
            reused: done.reused,
        });
        if let Err(error) = self.keep_within_budget().await {
            self.warn(format!("cannot keep within the disk budget: {error}"));
        }
        Ok(done)
    }

    /// Gives the image's ID and the runs.
    async fn execute(
        &self,
        Prepared {
            trial,
            environment,
            chain,
            ..
        }: &Prepared,
    ) -> Result<(String, Runs)> {
        let Setup {
            experiment,
            runs: count,
            ..
        } = &trial.setup;
        let script = self.script_of(&trial.setup)?;
        let mut rebuilt = false;
        loop {
            self.emit(Event::Reached(trial.name(), Stage::Building));
            let lease = self.image(environment, &script, chain).await?;
            let id = &lease.image.id;
            let mut job =
                environment
                    .runtime
                    .job(id, experiment.command(), experiment.sandbox.clone());
            job.env.extend(experiment.env.clone());
            let progress = |finished| {
                self.emit(Event::Reached(
                    trial.name(),
                    Stage::Running {
                        finished,
                        of: *count,
                    },
                ))
            };
            progress(0);
            match self.runs(&job, *count, progress).await {
                // Someone removed the image behind our back.
                Err(_) if !rebuilt && matches!(self.engine().await?.image(id).await, Ok(None)) => {
                    rebuilt = true
                }
                runs => return Ok((id.clone(), runs?)),
            }
        }
    }

    async fn record(
        &self,
        prepared: Prepared,
        ran: Result<(String, Runs), Blocked>,
    ) -> Result<Record> {
        let Prepared {
            trial:
                Trial {
                    setup,
                    release,
                    side_trial,
                    verifies,
                    ..
                },
            environment,
            version,
            as_of,
            relaxed,
            resolved_by,
            ..
        } = prepared;
        let (verdict, image, runs) = match ran {
            Ok((image, runs)) => (
                Verdict::of(&setup.probe.claims, &runs.runs, &runs.outputs),
                Some(image),
                runs,
            ),
            Err(blocked) => (Verdict::blocked(blocked), None, Runs::default()),
        };
        let engine = self.engine().await?;
        let record = Record {
            schema: SCHEMA,
            id: String::new(),
            checked_at: Timestamp::now(),
            tool: Tool {
                probe: env!("CARGO_PKG_VERSION").into(),
                uv: resolved_by,
                engine: engine.description.clone(),
                command: self.settings.command.clone(),
            },
            package: setup.experiment.package.clone(),
            version,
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
            side_trial,
            verifies,
            base: environment.runtime.base.clone(),
            image,
            as_of,
            relaxed,
            lock: environment.lock,
            sandbox: runs.sandbox,
            runs_requested: setup.runs,
            runs_repeated_alone: runs.repeated_alone,
            runs: runs.runs,
            outputs: runs.outputs,
        };
        Ok(record.sealed())
    }
}

impl Prepared {
    /// As [`Record::environment`] will be.
    pub fn fingerprint(&self) -> String {
        let runtime = &self.environment.runtime;
        record::environment(&runtime.base, runtime.machine.arch, &self.environment.lock)
    }
}
