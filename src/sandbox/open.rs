//! Chooses the engine and opens it.

use std::rc::Rc;

use anyhow::Result;

use crate::sandbox::docker::sandbox::DockerSandbox;
use crate::sandbox::interface::{EngineFacts, JobRunner, Sandbox};
use crate::sandbox::settings::{EngineHost, EngineSettings};

pub async fn open_engine(settings: EngineSettings, host: EngineHost) -> Result<Rc<dyn Sandbox>> {
    let sandbox = DockerSandbox::connect(settings, host.clone()).await?;
    let EngineFacts {
        description, cpus, ..
    } = sandbox.facts();
    host.events
        .detail(format!("engine: {description}, {cpus} CPUs"));
    // Only now: the lock in a dead command's folder told the engine what to clear.
    host.cache.clear_dead_work();
    Ok(Rc::new(sandbox))
}
