//! Chooses the engine and opens it.

use std::rc::Rc;

use anyhow::Result;

use crate::sandbox::docker::sandbox::DockerSandbox;
use crate::sandbox::interface::{EngineFacts, Sandbox};
#[cfg(target_os = "linux")]
use crate::sandbox::native::sandbox::NativeSandbox;
use crate::sandbox::settings::{EngineChoice, EngineHost, EngineSettings};

pub async fn open_engine(settings: EngineSettings, host: EngineHost) -> Result<Rc<dyn Sandbox>> {
    let sandbox: Rc<dyn Sandbox> = match settings.choice {
        EngineChoice::Native => open_native(settings, host.clone()).await?,
        EngineChoice::Auto if cfg!(target_os = "linux") && !DockerSandbox::is_any_found().await => {
            host.events
                .note("neither Docker nor Podman can be used, so the engine is `native`");
            open_native(settings, host.clone()).await?
        }
        _ => Rc::new(DockerSandbox::connect(settings, host.clone()).await?),
    };
    let EngineFacts {
        description, cpus, ..
    } = sandbox.facts();
    host.events
        .detail(format!("engine: {description}, {cpus} CPUs"));
    // Only now: the lock in a dead command's folder told the engine what to clear.
    host.cache.clear_dead_work();
    Ok(sandbox)
}

#[cfg(target_os = "linux")]
async fn open_native(settings: EngineSettings, host: EngineHost) -> Result<Rc<dyn Sandbox>> {
    Ok(Rc::new(NativeSandbox::open(settings, host).await?))
}

#[cfg(not(target_os = "linux"))]
async fn open_native(_: EngineSettings, _: EngineHost) -> Result<Rc<dyn Sandbox>> {
    Err(crate::model::failure::usage(
        "the native engine needs Linux",
        "use Docker or Podman, with --engine auto",
    ))
}
