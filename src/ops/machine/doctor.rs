//! Checks each thing that a trial needs of this machine.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::host::files::free_space;
use crate::model::failure::{Failure, outside};
use crate::model::limits::GIB;
use crate::model::package::python::Python;
use crate::model::trial::resources::Limits;
use crate::model::units::show_size;
use crate::python::clients::Clients;
use crate::python::index::interface::LazyIndex;
use crate::sandbox::base_choice::BaseChoice;
use crate::sandbox::interface::{EngineFacts, LazySandbox};

pub struct DoctorRequest {
    pub base: BaseChoice,
    pub cache: PathBuf,
    pub store: PathBuf,
}

pub struct Check {
    pub name: &'static str,
    pub health: Health,
}

pub enum Health {
    Good(String),
    /// Trials will run, but with less than they should have.
    Weak(Failure),
    Broken(Failure),
    /// It depends on something broken.
    Unchecked,
}

impl Check {
    pub fn is_broken(&self) -> bool {
        matches!(self.health, Health::Broken(_))
    }
}

impl From<Result<String>> for Health {
    fn from(result: Result<String>) -> Self {
        match result {
            Ok(detail) => Self::Good(detail),
            Err(error) => Self::Broken(Failure::of(&error)),
        }
    }
}

pub async fn doctor(
    sandbox: &LazySandbox,
    clients: &Clients,
    request: &DoctorRequest,
) -> Vec<Check> {
    let [engine, base, limits] = check_sandbox(sandbox, &request.base).await;
    let resolver = clients
        .resolver
        .get()
        .await
        .map(|resolver| resolver.version());
    let checks = [
        ("engine", engine),
        ("base", base),
        ("limits", limits),
        ("uv", resolver.into()),
        ("index", check_index(&clients.index).await.into()),
        ("disk", check_disks(request).into()),
    ];
    checks.map(|(name, health)| Check { name, health }).into()
}

/// The engine, the base and the limits, each of which needs the one before.
async fn check_sandbox(sandbox: &LazySandbox, base: &BaseChoice) -> [Health; 3] {
    let sandbox = match sandbox.get().await {
        Ok(sandbox) => sandbox,
        Err(error) => return [Err(error).into(), Health::Unchecked, Health::Unchecked],
    };
    let EngineFacts {
        description,
        arch,
        cpus,
        memory,
        ..
    } = sandbox.facts();
    let engine = Health::Good(format!(
        "{description}, {arch}, {cpus} CPUs, {}",
        show_size(*memory)
    ));
    let runtime = match sandbox.runtime(base, Python::DEFAULT).await {
        Ok(runtime) => runtime,
        Err(error) => return [engine, Err(error).into(), Health::Unchecked],
    };
    let base = Health::Good(format!(
        "{}, Python {}",
        runtime.base, runtime.base.python_version
    ));
    let limits = match sandbox.enforced(&runtime, &Limits::default()).await {
        Ok(in_force) => health_of_limits(&in_force.not_applied),
        Err(error) => Err(error).into(),
    };
    [engine, base, limits]
}

fn health_of_limits(dropped: &[String]) -> Health {
    if dropped.is_empty() {
        return Health::Good("isolation and every resource limit are in force".into());
    }
    Health::Weak(Failure::of(&outside(
        format!(
            "isolation is in force, but the engine drops: {}",
            dropped.join(", ")
        ),
        "without root, limits need cgroup v2 with cpu, memory and pids delegated; see docs/sandbox.md",
    )))
}

async fn check_index(index: &LazyIndex) -> Result<String> {
    let index = index.get().await?;
    let detail = match index.project("pip").await? {
        Some(project)
            if project
                .files
                .values()
                .flatten()
                .any(|file| file.uploaded.is_some()) =>
        {
            "with upload times"
        }
        Some(_) => "without upload times, so --as-of and blame will not work",
        None => {
            "but does not carry pip, so it holds only private packages, or its address is mistyped"
        }
    };
    Ok(format!("{} answers, {detail}", index.shown()))
}

fn check_disks(request: &DoctorRequest) -> Result<String> {
    Ok(format!(
        "{}; {}",
        check_disk(&request.cache, "--cache")?,
        check_disk(&request.store, "--store")?
    ))
}

fn check_disk(folder: &Path, flag: &str) -> Result<String> {
    let absolute = std::path::absolute(folder)?;
    let existing = absolute
        .ancestors()
        .find(|path| path.exists())
        .unwrap_or(&absolute);
    let (free, shown) = (free_space(existing)?, folder.display());
    if free < GIB {
        return Err(outside(
            format!("{shown} has only {} free", show_size(free)),
            format!(
                "make room on that disk, as `probe gc` does on the cache's, or choose another {flag}"
            ),
        ));
    }
    if let Err(error) = tempfile::tempfile_in(existing) {
        return Err(outside(
            format!("{shown} cannot be written: {error}"),
            format!("name a folder that you may write to with {flag}"),
        ));
    }
    Ok(format!("{} free for {shown}", show_size(free)))
}
