//! Checks each thing that a trial needs of this machine.

use std::path::Path;

use anyhow::Result;

use crate::host::files::free_space;
use crate::lab::Lab;
use crate::model::failure::{Failure, outside};
use crate::model::limits::GIB;
use crate::model::package::python::Python;
use crate::model::trial::resources::Limits;
use crate::model::units::show_size;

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

fn health(result: Result<String>) -> Health {
    result.map_or_else(|error| Health::Broken(Failure::of(&error)), Health::Good)
}

fn disk(folder: &Path) -> Result<String> {
    let existing = std::path::absolute(folder)?
        .ancestors()
        .find(|it| it.exists())
        .map(Path::to_owned)
        .unwrap_or_default();
    let refuse = |why: String| {
        outside(
            format!("{} {why}", folder.display()),
            "free space with `probe gc`, or choose another --cache or --store",
        )
    };
    tempfile::tempfile_in(&existing)
        .map_err(|error| refuse(format!("cannot be written: {error}")))?;
    match free_space(&existing)? {
        free if free < GIB => Err(refuse(format!("has only {} free", show_size(free)))),
        free => Ok(format!("{} free for {}", show_size(free), folder.display())),
    }
}

impl Lab {
    pub async fn doctor(&self) -> Vec<Check> {
        let engine = health(self.engine().await.map(|it| {
            format!(
                "{}, {}, {} CPUs, {}",
                it.description,
                it.arch,
                it.cpus,
                show_size(it.memory)
            )
        }));
        let runtime = match engine {
            Health::Good(_) => Some(self.runtime(&self.settings.base, Python::DEFAULT).await),
            _ => None,
        };
        let limits = match &runtime {
            Some(Ok(runtime)) => self
                .check_limits(runtime)
                .await
                .unwrap_or_else(|error| health(Err(error))),
            _ => Health::Unchecked,
        };
        let base = runtime.map_or(Health::Unchecked, |it| {
            health(it.map(|it| format!("{}, Python {}", it.base, it.base.python_version)))
        });
        let checks = [
            ("engine", engine),
            ("base", base),
            ("limits", limits),
            (
                "uv",
                health(self.uv().await.map(|uv| uv.version.to_string())),
            ),
            ("index", health(self.check_index().await)),
            (
                "disk",
                health(
                    disk(self.cache.root())
                        .and_then(|cache| Ok(format!("{cache}; {}", disk(&self.store.root)?))),
                ),
            ),
        ];
        checks.map(|(name, health)| Check { name, health }).into()
    }

    async fn check_limits(&self, runtime: &crate::lab::base::Runtime) -> Result<Health> {
        let job = runtime.job(
            &runtime.image.id,
            ["python", "-c", ""].map(String::from).into(),
            Limits::default(),
        );
        let dropped = job
            .limits
            .in_force(&self.engine().await?.run(&job, Vec::new()).await?.inside)
            .not_applied;
        if dropped.is_empty() {
            return Ok(Health::Good(
                "isolation and every resource limit are in force".into(),
            ));
        }
        let message = format!(
            "isolation is in force, but the engine drops: {}",
            dropped.join(", ")
        );
        Ok(Health::Weak(Failure::of(&outside(
            message,
            "a rootless engine needs cgroup v2 with cpu, memory and pids delegated",
        ))))
    }

    async fn check_index(&self) -> Result<String> {
        let index = self.index().await?;
        let detail = match index.project("pip").await? {
            Some(project)
                if project
                    .files
                    .values()
                    .flatten()
                    .any(|it| it.uploaded.is_some()) =>
            {
                "with upload times"
            }
            Some(_) => "without upload times, so --as-of and blame will not work",
            None => "but does not carry pip, so it may hold only private packages",
        };
        Ok(format!("{} answers, {detail}", index.shown()))
    }
}
