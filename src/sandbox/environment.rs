//! What a job runs in: a runtime, wheels on it, and a few files on top.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use async_trait::async_trait;

use crate::host::blob::Blob;
use crate::host::tree_tar::TreeTar;
use crate::model::digest;
use crate::model::package::base::{Base, SCRIPT_PATH};
use crate::model::package::lock::Lock;
use crate::model::package::lock::Locked;
use crate::model::package::tags::Machine;
use crate::model::probe::file::Probe;
use crate::model::probe::workload::AUTHORITY_FILE;
use crate::model::probe::workload::FIXTURE_FOLDER;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::resources::Limits;
use crate::model::trial::step::StepResult;
use crate::python::fixture::list_to_replace;
use crate::python::fixture::{FixtureFile, fixture_files};
use crate::sandbox::job::Job;

/// A base with its standard library compiled, and an empty prefix for wheels.
#[derive(Clone)]
pub struct Runtime {
    pub base: Base,
    pub machine: Machine,
    /// Names what is made for it, and is the same whatever system packages it has.
    pub key: String,
    /// Names what is laid on top of it.
    pub stack_key: String,
    pub has_compiler: bool,
    /// The text of the files that list users and groups.
    pub accounts: [String; 2],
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

/// What lies on top of an environment.
#[derive(Clone)]
pub enum Fixture {
    Script(String),
    Files(Arc<[FixtureFile]>),
    /// An archive to build.
    Source(Blob),
    /// With files from the cache, by path below /fixture.
    WithDownloads(Box<Fixture>, Vec<(String, Blob)>),
    /// With the files that lay out the user's project, and its archive.
    InProject(Box<Fixture>, Arc<[FixtureFile]>, Blob),
}

const SOURCE_PATH: &str = "/fixture/source";
const PROJECT_PATH: &str = "/fixture/project.tar";
/// Tells the witness which other packages count as the one under test.
const SISTERS_PATH: &str = "/fixture/sisters.txt";

fn text_file(path: &str, text: &str) -> FixtureFile {
    FixtureFile {
        path: path.into(),
        content: text.into(),
        executable: false,
    }
}

fn add_files(files: &[FixtureFile], layer: &mut TreeTar<impl Write>) -> io::Result<()> {
    for file in files {
        let path = if file.path.starts_with('/') {
            file.path.clone()
        } else {
            format!("{FIXTURE_FOLDER}/{}", file.path)
        };
        match path.strip_suffix('/') {
            Some(folder) => layer.folder(folder, 0o755)?,
            None => layer.file(&path, file.executable, &file.content)?,
        }
    }
    Ok(())
}

fn add_blob(path: &str, blob: &Blob, layer: &mut TreeTar<impl Write>) -> io::Result<()> {
    layer.stream(path, false, blob.size, File::open(&blob.path)?)?;
    blob.ensure_intact()
}

impl Fixture {
    pub fn of(probe: &Probe, experiment: &Experiment, lock: &Lock) -> Self {
        let workload = &experiment.workload;
        let sisters = lock.installed().filter(|entry| entry.sister);
        let sisters = String::from_iter(sisters.map(|entry| format!("{}\n", entry.name)));
        let mut files = match workload.is_lone_script() {
            true if sisters.is_empty() => return Self::Script(probe.script.clone()),
            true => vec![text_file(SCRIPT_PATH, &probe.script)],
            false => fixture_files(probe, workload),
        };
        if !sisters.is_empty() {
            files.push(text_file(SISTERS_PATH, &sisters));
        }
        if let Some(path) = list_to_replace(workload, lock, experiment.python)
            && let Some(authority) = files.iter().find(|file| file.path == AUTHORITY_FILE)
        {
            files.push(FixtureFile {
                path,
                content: authority.content.clone(),
                executable: false,
            });
        }
        Self::Files(files.into())
    }

    pub fn add_to(&self, layer: &mut TreeTar<impl Write>) -> io::Result<()> {
        match self {
            Self::Script(script) => layer.file(SCRIPT_PATH, false, script.as_bytes()),
            Self::Files(files) => add_files(files, layer),
            Self::Source(archive) => add_blob(SOURCE_PATH, archive, layer),
            Self::InProject(rest, files, archive) => {
                rest.add_to(layer)?;
                add_files(files, layer)?;
                add_blob(PROJECT_PATH, archive, layer)
            }
            Self::WithDownloads(rest, downloads) => {
                rest.add_to(layer)?;
                for (path, blob) in downloads {
                    add_blob(&format!("{FIXTURE_FOLDER}/{path}"), blob, layer)?;
                }
                Ok(())
            }
        }
    }

    /// Where it goes, and the hash of what goes there.
    fn key(&self) -> (&'static str, String) {
        match self {
            Self::Script(script) => (SCRIPT_PATH, digest::of_bytes(script)),
            Self::Files(files) => {
                let hashed = files
                    .iter()
                    .map(|file| (&file.path, file.executable, digest::of_bytes(&file.content)));
                (FIXTURE_FOLDER, digest::of_json(&Vec::from_iter(hashed)))
            }
            Self::Source(archive) => (SOURCE_PATH, archive.sha256.clone()),
            Self::InProject(rest, files, archive) => {
                let parts = (
                    rest.key(),
                    Self::Files(files.clone()).key(),
                    &archive.sha256,
                );
                (PROJECT_PATH, digest::of_json(&parts))
            }
            // The other files give their paths and hashes.
            Self::WithDownloads(rest, _) => ("downloads", rest.key().1),
        }
    }
}

impl EnvironmentSpec {
    /// Equal for environments with the same content.
    pub fn key(&self) -> String {
        let wheels: BTreeSet<_> = self.wheels.iter().map(|wheel| &wheel.key).collect();
        let (place, content) = self.fixture.key();
        digest::of_json(&(&self.runtime.stack_key, wheels, place, content))
    }
}

/// The groups of two or more that have one runtime.
pub fn sharing_a_runtime(specs: &[EnvironmentSpec]) -> Vec<Vec<&EnvironmentSpec>> {
    let mut by_runtime: BTreeMap<&str, Vec<&EnvironmentSpec>> = BTreeMap::new();
    for spec in specs {
        by_runtime
            .entry(&spec.runtime.stack_key)
            .or_default()
            .push(spec);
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
