//! A sandbox in memory, for tests: a function stands for the script.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::Result;
use async_trait::async_trait;
use pep440_rs::Version;

use crate::model::digest;
use crate::model::limits::GIB;
use crate::model::package::base::{Arch, Base, BaseKind, Libc, SCRIPT_PATH};
use crate::model::package::python::Python;
use crate::model::package::tags::Machine;
use crate::model::trial::run::Captured;
use crate::model::trial::step::StepResult;
use crate::python::conda::layer::SystemLayer;
use crate::sandbox::base_choice::BaseChoice;
use crate::sandbox::environment::{Environment, EnvironmentSpec, Fixture, Runtime, WheelSpec};
use crate::sandbox::interface::{Console, EngineFacts, JobRunner, OutputStream, Sandbox, Stored};
use crate::sandbox::job::{Finished, Job};
use crate::sandbox::policy;
use crate::sandbox::policy::Inside;
use crate::sandbox::runtime::beside_system;
use crate::sandbox::slots::Slots;

/// What a script would find around it.
pub struct FakeRun<'a> {
    pub installed: &'a BTreeMap<String, Version>,
    pub script: &'a str,
    pub python: Python,
    pub job: &'a Job,
    /// Its own for each trial of a session.
    pub environment_id: &'a str,
}

pub type FakeScript = Rc<dyn Fn(&FakeRun) -> Result<Captured>>;

pub struct FakeSandbox {
    facts: EngineFacts,
    script_stand_in: FakeScript,
    /// By the environment's id.
    prepared: RefCell<HashMap<String, Contents>>,
}

struct Contents {
    installed: BTreeMap<String, Version>,
    script: String,
    python: Python,
}

fn environment(id: String) -> Environment {
    Environment {
        id,
        interpreter: "python".into(),
        _hold: None,
    }
}

impl FakeSandbox {
    pub fn new(script_stand_in: FakeScript) -> Self {
        let (cpus, memory) = (1, GIB);
        let facts = EngineFacts {
            description: "fake".into(),
            arch: Arch::Amd64,
            cpus,
            memory,
            slots: Slots::new(None, cpus, memory),
        };
        Self {
            facts,
            script_stand_in,
            prepared: RefCell::default(),
        }
    }
}

#[async_trait(?Send)]
impl JobRunner for FakeSandbox {
    fn facts(&self) -> &EngineFacts {
        &self.facts
    }

    async fn run(&self, environment: &Environment, job: &Job) -> Result<Finished> {
        // A real run waits, and a command can be interrupted there.
        tokio::task::yield_now().await;
        let prepared = self.prepared.borrow();
        let Contents {
            installed,
            script,
            python,
        } = &prepared[&environment.id];
        let run = (self.script_stand_in)(&FakeRun {
            installed,
            script,
            python: *python,
            job,
            environment_id: &environment.id,
        })?;
        let limits = &job.limits;
        let inside = Inside {
            missing: Vec::new(),
            held_by: Default::default(),
            memory: Some(limits.memory),
            swap: Some(0),
            cpus: Some(limits.cpus),
            pids: Some(limits.pids),
            tmp: Some(limits.tmp),
        };
        Ok(Finished { run, inside })
    }
}

#[async_trait(?Send)]
impl Sandbox for FakeSandbox {
    async fn runtime(&self, _base: &BaseChoice, python: Python) -> Result<Rc<Runtime>> {
        let key = digest::of_bytes(python.to_string());
        let python_version = python.late_patch();
        Ok(Rc::new(Runtime {
            base: Base {
                kind: BaseKind::Official,
                digest: format!("sha256:{key}"),
                name: Some(format!("python:{python}-slim")),
                pins: Vec::new(),
                python_version: python_version.clone(),
            },
            machine: Machine {
                python,
                python_version,
                arch: self.facts.arch,
                libc: Libc::Glibc(39),
            },
            env: policy::variables(BTreeMap::new()),
            empty: environment(key.clone()),
            stack_key: key.clone(),
            has_compiler: false,
            accounts: Default::default(),
            key,
        }))
    }

    async fn with_system(&self, runtime: &Runtime, layer: &SystemLayer) -> Result<Rc<Runtime>> {
        Ok(Rc::new(beside_system(runtime, layer)))
    }

    async fn prepare_together(&self, specs: &[EnvironmentSpec]) -> Vec<usize> {
        (0..specs.len()).collect()
    }

    async fn prepare(&self, spec: &EnvironmentSpec) -> StepResult<Environment> {
        let script = match &spec.fixture {
            Fixture::Script(script) => script.clone(),
            // A lone script beside the list of its package's sisters.
            Fixture::Files(files) if files[0].path == SCRIPT_PATH => {
                String::from_utf8_lossy(&files[0].content).into_owned()
            }
            _ => return Err(anyhow::anyhow!("the fake sandbox builds nothing").into()),
        };
        let mut installed = BTreeMap::new();
        for WheelSpec { entry, .. } in &spec.wheels {
            installed.insert(entry.name.clone(), entry.version.clone());
        }
        let mut prepared = self.prepared.borrow_mut();
        let id = prepared.len().to_string();
        prepared.insert(
            id.clone(),
            Contents {
                installed,
                script,
                python: spec.runtime.machine.python,
            },
        );
        Ok(environment(id))
    }

    async fn has_lost(&self, _environment: &Environment) -> bool {
        false
    }

    async fn interact(
        &self,
        environment: &Environment,
        job: &Job,
        console: &Console,
    ) -> Result<i64> {
        let run = self.run(environment, job).await?.run;
        (console.show)(OutputStream::Stdout, &run.stdout);
        Ok(run.exit_code)
    }

    async fn stored(&self) -> Result<Vec<Stored>> {
        Ok(Vec::new())
    }

    async fn free(&self, _name: &str) -> Result<bool> {
        Ok(true)
    }

    async fn keep_within_budget(&self) -> Result<()> {
        Ok(())
    }

    async fn close(&self) -> bool {
        true
    }
}
