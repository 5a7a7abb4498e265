//! The container engine, through its API. The only user of bollard.

pub mod connect;
pub mod container;
pub mod images;
pub mod login;
pub mod podman;
pub mod ssh;
pub mod terminal;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::errors::Error;
use bollard::query_parameters::{ListContainersOptionsBuilder, RemoveContainerOptionsBuilder};
use futures_util::future::join_all;
use tokio_util::task::TaskTracker;

use crate::host::cache::owner_is_alive;
use crate::model::failure::{DISK_FULL_HINT, is_disk_full, outside};
use crate::model::package::base::Arch;

/// The lock file that its command holds while it lives.
const OWNER_LABEL: &str = "probe.owner";
/// When it is surely abandoned, for a command whose lock cannot be seen from here.
const EXPIRES_LABEL: &str = "probe.expires";

pub struct Engine {
    docker: Docker,
    pub description: String,
    pub arch: Arch,
    pub cpus: usize,
    pub memory: u64,
    is_podman: bool,
    /// The address of the registry for images that name none.
    default_registry: Option<String>,
    owner: String,
    /// Containers that may exist, by name.
    containers: Mutex<HashSet<String>>,
    /// Requests that make a container, which finish even if their trial is dropped.
    creating: TaskTracker,
    helper: Mutex<Option<connect::Helper>>,
}

fn cause(error: Error) -> String {
    match error {
        Error::DockerResponseServerError { message, .. }
        | Error::DockerStreamError { error: message } => message,
        other => anyhow::Error::from(other).root_cause().to_string(),
    }
}

fn failed(doing: &str, why: impl AsRef<str>) -> anyhow::Error {
    let why = why.as_ref().trim();
    let hint = if is_disk_full(why) {
        DISK_FULL_HINT
    } else {
        "check the engine with `probe doctor`, and run the command again"
    };
    outside(format!("the engine failed while {doing}: {why}"), hint)
}

fn while_(doing: &str) -> impl Fn(Error) -> anyhow::Error {
    move |error| failed(doing, cause(error))
}

fn is_not_found(error: &Error) -> bool {
    matches!(
        error,
        Error::DockerResponseServerError {
            status_code: 404,
            ..
        }
    )
}

impl Engine {
    pub async fn connect(podman_only: bool, owner_lock: &Path) -> Result<Self> {
        let (docker, helper) = connect::connect(podman_only).await?;
        let (version, info) = tokio::try_join!(docker.version(), docker.info())
            .map_err(while_("describing itself"))?;
        let is_podman = version
            .components
            .iter()
            .flatten()
            .any(|it| it.name.contains("Podman"));
        let (os, arch) = (
            version.os.unwrap_or_default(),
            version.arch.unwrap_or_default(),
        );
        let arch = Arch::named(&arch)
            .filter(|_| os == "linux")
            .ok_or_else(|| {
                outside(
                    format!("the engine runs {os}/{arch} containers"),
                    "use an engine for linux/amd64 or linux/arm64",
                )
            })?;
        Ok(Self {
            docker,
            description: format!(
                "{} {}",
                if is_podman { "podman" } else { "docker" },
                version.version.unwrap_or_default()
            ),
            arch,
            cpus: info.ncpu.unwrap_or(1).max(1) as usize,
            memory: info.mem_total.unwrap_or(0) as u64,
            is_podman,
            default_registry: info
                .index_server_address
                .filter(|address| !address.is_empty()),
            owner: owner_lock.display().to_string(),
            containers: Mutex::default(),
            creating: TaskTracker::new(),
            helper: Mutex::new(Some(helper)),
        })
    }

    /// Can be repeated. A container that stays is tried again by [`Self::close`].
    async fn remove_container(&self, name: &str) {
        let options = RemoveContainerOptionsBuilder::new()
            .force(true)
            .v(true)
            .build();
        if self.is_podman {
            // Podman's forced removal first waits ten seconds for a polite stop.
            let _ = self.docker.kill_container(name, None).await;
        }
        if self
            .docker
            .remove_container(name, Some(options))
            .await
            .err()
            .is_none_or(|error| is_not_found(&error))
        {
            self.containers.lock().unwrap().remove(name);
        }
    }

    /// Removes the containers of commands that were killed, and no others.
    pub async fn clear_abandoned(&self) {
        let list = async |status: Option<&str>| {
            let mut filters = HashMap::from([("label", vec![OWNER_LABEL])]);
            filters.extend(status.map(|status| ("status", vec![status])));
            self.docker
                .list_containers(Some(
                    ListContainersOptionsBuilder::new()
                        .all(true)
                        .filters(&filters)
                        .build(),
                ))
                .await
        };
        // Podman has states that bollard cannot parse; these three it can.
        let containers = match list(None).await {
            Ok(all) => all,
            Err(_) => join_all(["created", "running", "exited"].map(|it| list(Some(it))))
                .await
                .into_iter()
                .flatten()
                .flatten()
                .collect(),
        };
        let abandoned = containers.iter().filter_map(|container| {
            let labels = container.labels.as_ref()?;
            let expired = labels.get(EXPIRES_LABEL)?.parse::<i64>().ok()?
                < jiff::Timestamp::now().as_second();
            let dead =
                owner_is_alive(Path::new(labels.get(OWNER_LABEL)?)).map_or(expired, |alive| !alive);
            container.id.as_deref().filter(|_| dead)
        });
        join_all(abandoned.map(|id| self.remove_container(id))).await;
    }

    /// Removes whatever this command still has running. Gives whether all of it is gone.
    pub async fn close(&self) -> bool {
        self.creating.close();
        let clean_up = async {
            self.creating.wait().await;
            for _ in 0..10 {
                let names = self.containers.lock().unwrap().clone();
                join_all(names.iter().map(|name| self.remove_container(name))).await;
                if self.containers.lock().unwrap().is_empty() {
                    return true;
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            false
        };
        let all_gone = tokio::time::timeout(Duration::from_secs(20), clean_up).await == Ok(true);
        self.helper.lock().unwrap().take();
        all_gone
    }
}
