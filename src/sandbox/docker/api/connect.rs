//! Finds an engine the way the docker command would, and then the other usual places.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bollard::Docker;
use serde_json::Value;

use crate::host::system::variable;
use crate::model::digest;
use crate::model::failure::outside;
use crate::sandbox::docker::api::endpoint::{Endpoint, Helper, open_endpoint, open_socket};
use crate::sandbox::docker::api::{podman, ssh};
use crate::sandbox::settings::EngineChoice;

const START_HINT: &str = "start Docker or Podman, or point DOCKER_HOST at a running engine";

fn docker_config_folder() -> PathBuf {
    variable("DOCKER_CONFIG").map_or_else(
        || std::env::home_dir().unwrap_or_default().join(".docker"),
        PathBuf::from,
    )
}

fn read_json(path: &Path) -> Value {
    fs::read(path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

/// Whether the user has named an engine, or one answers, or a usable Podman is there to be started.
pub async fn is_any_found() -> bool {
    if !matches!(chosen(), Ok(None)) {
        return true;
    }
    for socket in usual_sockets(EngineChoice::Auto) {
        if socket.exists() && open_socket(&socket).await.is_ok() {
            return true;
        }
    }
    podman::can_run_sandboxes()
}

pub async fn connect(choice: EngineChoice) -> Result<(Docker, Helper)> {
    if choice != EngineChoice::Podman
        && let Some(endpoint) = chosen()?
    {
        let opened = match endpoint.host.starts_with("ssh://") {
            true => ssh::open(&endpoint.host).await,
            false => open_endpoint(&endpoint)
                .await
                .map(|docker| (docker, Box::new(()) as Helper)),
        };
        let host = endpoint.host.rsplit('@').next().unwrap_or_default();
        return opened.map_err(|why| {
            outside(
                format!("no container engine answers at {host}: {why}"),
                hint(&why),
            )
        });
    }
    let mut refusal = None;
    for socket in usual_sockets(choice)
        .into_iter()
        .filter(|socket| socket.exists())
    {
        match open_socket(&socket).await {
            Ok(docker) => return Ok((docker, Box::new(()))),
            Err(why) => {
                refusal.get_or_insert(format!(" ({}: {why})", socket.display()));
            }
        }
    }
    if choice != EngineChoice::Docker
        && let Ok(program) = which::which("podman")
    {
        return podman::start(&program).await;
    }
    let refusal = refusal.unwrap_or_default();
    Err(outside(
        format!("no container engine answers{refusal}"),
        hint(&refusal),
    ))
}

fn hint(why: &str) -> &'static str {
    if why.contains("Permission denied (os error") {
        "add yourself to the docker group and log in again, or use a rootless engine"
    } else {
        START_HINT
    }
}

/// The engine that the user named. If it is down, no other is tried in its place.
fn chosen() -> Result<Option<Endpoint>> {
    let folder = docker_config_folder();
    if let Some(host) = variable("DOCKER_HOST") {
        let uses_tls = variable("DOCKER_TLS_VERIFY")
            .or_else(|| variable("DOCKER_TLS"))
            .is_some()
            || host.starts_with("https:");
        let certificates =
            uses_tls.then(|| variable("DOCKER_CERT_PATH").map_or(folder, PathBuf::from));
        return Ok(Some(Endpoint { host, certificates }));
    }
    let settings = read_json(&folder.join("config.json"));
    let current = settings["currentContext"].as_str().map(String::from);
    let name = variable("DOCKER_CONTEXT").or(current).unwrap_or_default();
    if name.is_empty() || name == "default" {
        return Ok(None);
    }
    let id = digest::of_bytes(&name);
    let context = read_json(&folder.join(format!("contexts/meta/{id}/meta.json")));
    let host = context["Endpoints"]["docker"]["Host"]
        .as_str()
        .ok_or_else(|| {
            outside(
                format!("there is no Docker context `{name}`"),
                "choose one from `docker context ls`, or set DOCKER_HOST",
            )
        })?;
    let certificates =
        Some(folder.join(format!("contexts/tls/{id}/docker"))).filter(|path| path.is_dir());
    Ok(Some(Endpoint {
        host: host.to_owned(),
        certificates,
    }))
}

fn usual_sockets(choice: EngineChoice) -> Vec<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let runtime = variable("XDG_RUNTIME_DIR")
        .unwrap_or_else(|| format!("/run/user/{}", rustix::process::getuid().as_raw()));
    let runtime = Path::new(&runtime);
    let in_home = [
        ".docker/run",
        ".docker/desktop",
        ".colima/default",
        ".config/colima/default",
        ".orbstack/run",
        ".rd",
    ];
    let mut sockets = Vec::new();
    if choice != EngineChoice::Podman {
        sockets.extend(["/var/run/docker.sock".into(), runtime.join("docker.sock")]);
        sockets.extend(in_home.map(|folder| home.join(folder).join("docker.sock")));
    }
    if choice != EngineChoice::Docker {
        sockets.extend([
            runtime.join("podman/podman.sock"),
            "/run/podman/podman.sock".into(),
            std::env::temp_dir().join("podman/podman-machine-default-api.sock"),
        ]);
    }
    sockets
}
