//! What a job runs in: a runtime, wheels on it, and one file on top.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::io::Write;
use std::rc::Rc;

use async_trait::async_trait;

use crate::host::cache::Blob;
use crate::host::tree_tar::TreeTar;
use crate::model::digest;
use crate::model::package::base::{Base, SCRIPT_PATH};
use crate::model::package::lock::Locked;
use crate::model::package::tags::Machine;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::resources::Limits;
use crate::model::trial::step::StepResult;
use crate::sandbox::job::Job;

/// A base with its standard library compiled, and an empty prefix for wheels.
pub struct Runtime {
    pub base: Base,
    pub machine: Machine,
    /// Names everything that is made for it.
    pub key: String,
    /// The variables that every command gets.
    pub env: BTreeMap<String, String>,
    /// The runtime with nothing installed.
    pub empty: Environment,
}

/// An environment that the engine has ready, for as long as this is held.
#[derive(Clone)]
pub struct Environment {
    /// The engine's name for its content, which records keep.
    pub id: String,
    /// The base's own Python, which runs the watchdog.
    pub interpreter: String,
    /// Whatever keeps the engine from freeing it.
    pub _hold: Option<Rc<dyn Any>>,
}

/// An environment to prepare. Its wheels are fetched only if the engine needs them.
pub struct EnvironmentSpec {
    pub runtime: Rc<Runtime>,
    /// In the order of installation: where two write one path, the later wins.
    pub wheels: Vec<WheelSpec>,
    pub fixture: Fixture,
    pub supplier: Box<dyn WheelSupplier>,
}

pub struct WheelSpec {
    /// Equal for wheels with the same content.
    pub key: String,
    pub entry: Locked,
    /// Whether the next environments are likely to have it too.
    pub likely_shared: bool,
}

#[async_trait(?Send)]
pub trait WheelSupplier {
    async fn wheel(&self, entry: &Locked) -> StepResult<Blob>;
}

/// The file on top of an environment.
#[derive(Clone)]
pub enum Fixture {
    Script(String),
    /// An archive to build.
    Source(Blob),
}

impl Fixture {
    pub fn path(&self) -> &'static str {
        match self {
            Self::Script(_) => SCRIPT_PATH,
            Self::Source(_) => "/fixture/source",
        }
    }

    pub fn add_to(&self, layer: &mut TreeTar<impl Write>) -> io::Result<()> {
        match self {
            Self::Script(script) => layer.file(self.path(), false, script.as_bytes()),
            Self::Source(archive) => {
                layer.stream(self.path(), false, archive.size, File::open(&archive.path)?)
            }
        }
    }

    pub fn sha256(&self) -> String {
        match self {
            Self::Script(script) => digest::of_bytes(script),
            Self::Source(archive) => archive.sha256.clone(),
        }
    }
}

impl EnvironmentSpec {
    /// Equal for environments with the same content.
    pub fn key(&self) -> String {
        let wheels: BTreeSet<_> = self.wheels.iter().map(|wheel| &wheel.key).collect();
        digest::of_json(&(
            &self.runtime.key,
            wheels,
            self.fixture.path(),
            self.fixture.sha256(),
        ))
    }
}

/// The groups of two or more that have one runtime.
pub fn sharing_a_runtime(specs: &[EnvironmentSpec]) -> Vec<Vec<&EnvironmentSpec>> {
    let mut by_runtime: BTreeMap<&str, Vec<&EnvironmentSpec>> = BTreeMap::new();
    for spec in specs {
        by_runtime.entry(&spec.runtime.key).or_default().push(spec);
    }
    by_runtime
        .into_values()
        .filter(|group| group.len() > 1)
        .collect()
}

impl Runtime {
    pub fn job(&self, command: Vec<String>, limits: Limits) -> Job {
        Job::new(command, self.env.clone(), limits)
    }

    pub fn experiment_job(&self, command: Vec<String>, experiment: &Experiment) -> Job {
        Job::of_experiment(command, self.env.clone(), experiment)
    }
}
