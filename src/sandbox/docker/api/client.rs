//! The connection to an engine, and the containers that it may have left.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use bollard::Docker;
use bollard::models::ContainerSummary;
use bollard::query_parameters::{ListContainersOptionsBuilder, RemoveContainerOptionsBuilder};
use futures_util::future::join_all;
use jiff::Timestamp;
use tokio_util::task::TaskTracker;

use crate::host::cache::owner_is_alive;
use crate::model::failure::outside;
use crate::model::package::base::Arch;
use crate::sandbox::docker::api::connect;
use crate::sandbox::docker::api::endpoint::Helper;
use crate::sandbox::docker::api::errors::{is_not_found, while_};
use crate::sandbox::interface::EngineFacts;
use crate::sandbox::settings::EngineChoice;
use crate::sandbox::slots::Slots;

/// The lock file that its command holds while it lives.
pub const OWNER_LABEL: &str = "probe.owner";
/// When it is surely abandoned, for a command whose lock cannot be seen from here.
pub const EXPIRES_LABEL: &str = "probe.expires";

pub struct Engine {
    pub(super) docker: Docker,
    pub facts: EngineFacts,
    pub(super) is_podman: bool,
    /// Set once it has refused a limit on CPUs, as a rootless engine with no such controller does.
    pub(super) cannot_limit_cpus: AtomicBool,
    /// The address of the registry for images that name none.
    pub(super) default_registry: Option<String>,
    pub(super) owner: String,
    /// Containers that may exist, by name.
    pub(super) containers: Mutex<HashSet<String>>,
    /// Requests that make a container, which finish even if their trial is dropped.
    pub(super) creating: TaskTracker,
    helper: Mutex<Option<Helper>>,
}

impl Engine {
    pub async fn connect(
        choice: EngineChoice,
        owner_lock: &Path,
        jobs: Option<usize>,
    ) -> Result<Self> {
        let (docker, helper) = connect::connect(choice).await?;
        let (version, info) = tokio::try_join!(docker.version(), docker.info())
            .map_err(while_("describing itself"))?;
        let is_podman = version
            .components
            .iter()
            .flatten()
            .any(|component| component.name.contains("Podman"));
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
        let name = if is_podman { "podman" } else { "docker" };
        let cpus = info.ncpu.unwrap_or(1).max(1) as usize;
        let memory = info.mem_total.unwrap_or(0) as u64;
        let facts = EngineFacts {
            description: format!("{name} {}", version.version.unwrap_or_default()),
            arch,
            cpus,
            memory,
            slots: Slots::new(jobs, cpus, memory),
        };
        Ok(Self {
            docker,
            facts,
            is_podman,
            cannot_limit_cpus: AtomicBool::new(false),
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
    pub(super) async fn remove_container(&self, name: &str) {
        let options = RemoveContainerOptionsBuilder::new()
            .force(true)
            .v(true)
            .build();
        if self.is_podman {
            // Podman's forced removal first waits ten seconds for a polite stop.
            let _ = self.docker.kill_container(name, None).await;
        }
        match self.docker.remove_container(name, Some(options)).await {
            Err(error) if !is_not_found(&error) => {}
            _ => {
                self.containers.lock().unwrap().remove(name);
            }
        }
    }

    /// Removes the containers of commands that were killed, and no others.
    pub async fn clear_abandoned(&self) {
        let mut containers = Vec::new();
        match self.labelled_containers(None).await {
            Some(all) => containers = all,
            // Podman has states that bollard cannot parse; these three it can.
            None => {
                for status in ["created", "running", "exited"] {
                    containers.extend(
                        self.labelled_containers(Some(status))
                            .await
                            .unwrap_or_default(),
                    );
                }
            }
        }
        let abandoned = containers.iter().filter_map(id_if_abandoned);
        join_all(abandoned.map(|id| self.remove_container(id))).await;
    }

    async fn labelled_containers(&self, status: Option<&str>) -> Option<Vec<ContainerSummary>> {
        let mut filters = HashMap::from([("label", vec![OWNER_LABEL])]);
        if let Some(status) = status {
            filters.insert("status", vec![status]);
        }
        let options = ListContainersOptionsBuilder::new()
            .all(true)
            .filters(&filters)
            .build();
        self.docker.list_containers(Some(options)).await.ok()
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

fn id_if_abandoned(container: &ContainerSummary) -> Option<&str> {
    let labels = container.labels.as_ref()?;
    let expires: i64 = labels.get(EXPIRES_LABEL)?.parse().ok()?;
    let is_abandoned = match owner_is_alive(Path::new(labels.get(OWNER_LABEL)?)) {
        Some(alive) => !alive,
        None => expires < Timestamp::now().as_second(),
    };
    if is_abandoned {
        container.id.as_deref()
    } else {
        None
    }
}
