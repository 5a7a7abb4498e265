//! Finds an engine the way the docker command would, and then the other usual places.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bollard::{API_DEFAULT_VERSION, Docker};
use serde_json::Value;

use crate::host::http::use_ring_for_tls;
use crate::host::system::variable;
use crate::model::digest;
use crate::model::failure::outside;
use crate::sandbox::docker::api::{podman, ssh};

/// For a response's headers. Importing or loading a large image is slow to answer.
const TIMEOUT_SECONDS: u64 = 900;
const PATIENCE: Duration = Duration::from_secs(20);
const START_HINT: &str = "start Docker or Podman, or point DOCKER_HOST at a running engine";

/// Whatever has to keep running for a connection to work.
pub type Helper = Box<dyn Send>;

struct Endpoint {
    host: String,
    /// The folder of ca.pem, cert.pem and key.pem.
    certificates: Option<PathBuf>,
}

pub fn docker_config_folder() -> PathBuf {
    variable("DOCKER_CONFIG").map_or_else(
        || std::env::home_dir().unwrap_or_default().join(".docker"),
        PathBuf::from,
    )
}

pub fn read_json(path: &Path) -> Value {
    fs::read(path)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

/// With `podman_only`, passes over any Docker.
pub async fn connect(podman_only: bool) -> Result<(Docker, Helper)> {
    if !podman_only && let Some(endpoint) = chosen()? {
        let opened = match endpoint.host.starts_with("ssh://") {
            true => ssh::open(&endpoint.host).await,
            false => open(&endpoint)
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
    for socket in usual_sockets(podman_only)
        .into_iter()
        .filter(|socket| socket.exists())
    {
        match open_socket(&socket).await {
            Ok(docker) => return Ok((docker, Box::new(()))),
            Err(why) => drop(refusal.get_or_insert(format!(" ({}: {why})", socket.display()))),
        }
    }
    if let Ok(program) = which::which("podman") {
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
    let current = || {
        Some(
            read_json(&folder.join("config.json"))["currentContext"]
                .as_str()?
                .to_owned(),
        )
    };
    let Some(name) = variable("DOCKER_CONTEXT")
        .or_else(current)
        .filter(|it| !["", "default"].contains(&it.as_str()))
    else {
        return Ok(None);
    };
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
        Some(folder.join(format!("contexts/tls/{id}/docker"))).filter(|it| it.is_dir());
    Ok(Some(Endpoint {
        host: host.to_owned(),
        certificates,
    }))
}

fn usual_sockets(podman_only: bool) -> Vec<PathBuf> {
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
    if !podman_only {
        sockets.extend(["/var/run/docker.sock".into(), runtime.join("docker.sock")]);
        sockets.extend(in_home.map(|folder| home.join(folder).join("docker.sock")));
    }
    sockets.extend([
        runtime.join("podman/podman.sock"),
        "/run/podman/podman.sock".into(),
        std::env::temp_dir().join("podman/podman-machine-default-api.sock"),
    ]);
    sockets
}

pub async fn open_socket(socket: &Path) -> Result<Docker, String> {
    open(&Endpoint {
        host: format!("unix://{}", socket.display()),
        certificates: None,
    })
    .await
}

async fn open(Endpoint { host, certificates }: &Endpoint) -> Result<Docker, String> {
    let docker = match (
        host.split_once("://").map(|(scheme, _)| scheme),
        certificates,
    ) {
        (Some("unix"), _) => Docker::connect_with_unix(host, TIMEOUT_SECONDS, API_DEFAULT_VERSION),
        (Some("tcp" | "https") | None, Some(folder)) => {
            use_ring_for_tls();
            let [key, certificate, authority] =
                ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
            Docker::connect_with_ssl(
                host,
                &key,
                &certificate,
                &authority,
                TIMEOUT_SECONDS,
                API_DEFAULT_VERSION,
            )
        }
        (Some("tcp" | "http") | None, None) => {
            Docker::connect_with_http(host, TIMEOUT_SECONDS, API_DEFAULT_VERSION)
        }
        _ => return Err("the address must start with unix://, tcp:// or ssh://".into()),
    };
    let negotiated =
        tokio::time::timeout(PATIENCE, async { docker?.negotiate_version().await }).await;
    negotiated
        .map_err(|_| "it does not reply".to_owned())?
        .map_err(crate::sandbox::docker::api::cause)
}
