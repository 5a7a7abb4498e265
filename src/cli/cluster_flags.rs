//! The flags of a sweep on Kubernetes.

use std::time::Duration;

use clap::{Args, ValueEnum};
use url::Url;

use crate::model::limits::MIB;
use crate::model::package::base::is_plain_reference;
use crate::model::units::{parse_seconds, parse_size};
use crate::ops::cluster::sweep::ClusterRequest;
use crate::ops::cluster::worker_settings::WorkerProxy;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Place {
    Kubernetes,
}

#[derive(Args)]
#[command(next_help_heading = "On a cluster")]
pub struct ClusterFlags {
    /// Make the trials on a cluster, with your kubeconfig
    #[arg(long, value_name = "kubernetes", hide_possible_values = true)]
    on: Option<Place>,
    /// Pods that share the trials; each makes --jobs at once, by default 2
    #[arg(long, requires = "on", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=1000), value_name = "N")]
    workers: u16,
    /// The image that they run [default: that of this release]
    #[arg(long, requires = "on", value_parser = image, value_name = "IMAGE")]
    worker_image: Option<String>,
    /// [default: the context's]
    #[arg(long, requires = "on", value_parser = namespace, value_name = "NAME")]
    kube_namespace: Option<String>,
    /// [default: the kubeconfig's current one]
    #[arg(long, requires = "on", value_name = "NAME")]
    kube_context: Option<String>,
    /// The CPUs that each worker reserves
    #[arg(long, requires = "on", default_value = "0.5", value_parser = cpus, value_name = "N")]
    worker_cpus: f64,
    /// The memory of each worker [default: enough for its runs, and 1g]
    #[arg(long, requires = "on", value_parser = memory, value_name = "SIZE")]
    worker_memory: Option<u64>,
    /// The workers' proxy [default: yours]
    #[arg(long, requires = "on", value_parser = proxy, value_name = "URL|none")]
    worker_proxy: Option<WorkerProxy>,
    /// How long to wait while no worker can be placed or started
    #[arg(long, requires = "on", default_value = "30s", value_parser = parse_seconds, value_name = "TIME")]
    worker_wait: u64,
    /// Run workers as privileged root, for a cluster whose pods cannot have user namespaces
    #[arg(long, requires = "on")]
    privileged_workers: bool,
}

fn image(text: &str) -> Result<String, String> {
    match is_plain_reference(text) {
        true => Ok(text.to_owned()),
        false => Err("write an image reference, as in registry.example.org/probe-worker:1".into()),
    }
}

fn namespace(text: &str) -> Result<String, String> {
    let is_allowed = |character: char| matches!(character, 'a'..='z' | '0'..='9' | '-');
    match (1..=63).contains(&text.len()) && text.chars().all(is_allowed) {
        true => Ok(text.to_owned()),
        false => Err("use up to 63 lower-case letters, digits and hyphens".into()),
    }
}

fn cpus(text: &str) -> Result<f64, String> {
    let (number, unit) = text
        .strip_suffix('m')
        .map_or((text, 1.0), |number| (number, 0.001));
    match number.parse().map(|number: f64| number * unit) {
        Ok(cpus) if (0.01..=1024.0).contains(&cpus) => Ok(cpus),
        _ => Err("write a number from 0.01 to 1024".into()),
    }
}

fn memory(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        bytes if bytes < 128 * MIB => {
            Err("a worker needs at least 128m; write a unit, as in 512m or 2g".into())
        }
        bytes => Ok(bytes),
    }
}

fn proxy(text: &str) -> Result<WorkerProxy, String> {
    match Url::parse(text) {
        _ if text == "none" => Ok(WorkerProxy::None),
        Ok(url) if url.has_host() => Ok(WorkerProxy::At(url)),
        _ => Err("write http://host:port, or none".into()),
    }
}

impl ClusterFlags {
    /// `None` for a sweep on this machine.
    pub fn request(self) -> Option<ClusterRequest> {
        let Place::Kubernetes = self.on?;
        Some(ClusterRequest {
            context: self.kube_context,
            namespace: self.kube_namespace,
            workers: self.workers.into(),
            image: self.worker_image,
            cpus: self.worker_cpus,
            memory: self.worker_memory,
            is_privileged: self.privileged_workers,
            proxy: self.worker_proxy.unwrap_or(WorkerProxy::AsHere),
            wait_for_room: Duration::from_secs(self.worker_wait),
        })
    }
}
