//! What a sweep asks of a cluster.

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::LocalBoxFuture;

use crate::host::link::{Reader, Writer};
use crate::model::failure::Failure;

/// For a cluster on which an unprivileged worker cannot make the sandbox.
pub const NO_ISOLATION_HINT: &str = "workers need pods with user namespaces (Kubernetes 1.33, containerd 2 and \
    Linux 6.3, or later), and no policy may change the securityContext that `--plan` shows. \
    Otherwise add --privileged-workers, if you may";
pub const MEMORY_HINT: &str = "raise --worker-memory, or lower --jobs";
pub const CARRY_ON_HINT: &str = "run the same command again, which carries on from the store";

#[derive(Clone, Debug)]
pub enum WorkerState {
    /// In the pod of this name.
    Running(String),
    /// With what to say if that lasts.
    Waiting(Wait, Failure),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    /// All is well so far, as while an image is pulled.
    Starting,
    /// No node can take it, or start it, now.
    NoRoom,
    /// A quota, a policy or a registry said no.
    Refused,
}

/// The streams of a `probe worker serve`.
pub struct Connection {
    pub reader: Reader,
    pub writer: Writer,
    /// Once the process has ended: its last error output, and how it ended.
    pub last_words: LocalBoxFuture<'static, String>,
}

/// Whether a process's last words say that it got SIGKILL.
pub fn was_killed(last_words: &str) -> bool {
    last_words.ends_with("exit code 137")
}

/// Workers that have been started. The cluster places them, and replaces those that it loses.
#[async_trait(?Send)]
pub trait Cluster {
    /// One for each worker. An error means that waiting will not help.
    async fn look(&self) -> Result<Vec<WorkerState>>;

    async fn connect(&self, pod: &str) -> Result<Connection, String>;
}
