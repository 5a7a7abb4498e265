//! One sweep's Job on a real cluster: its start, its lease, its pods and its end.

use std::cell::RefCell;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, AttachedProcess, ListParams};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::host::cluster::api::{Api, ApiError, in_time};
use crate::host::cluster::interface::{
    CARRY_ON_HINT, Cluster, Connection, NO_ISOLATION_HINT, WorkerState,
};
use crate::host::cluster::manifests::{JobSpec, LEASE_SECONDS};
use crate::host::cluster::states::Sight;
use crate::model::failure::outside;
use crate::model::limits::KIB;
use crate::model::trial::run::last_lines;

const LEASE: Duration = Duration::from_secs(LEASE_SECONDS);
const RENEWAL: Duration = Duration::from_secs(10);
const REMOVAL_PATIENCE: Duration = Duration::from_secs(20);
const BUFFER_BYTES: usize = 64 * KIB as usize;
/// Autoscalers give these reasons on a pod for which they are adding a node.
const NODE_IS_COMING: [&str; 2] = ["TriggeredScaleUp", "Nominated"];

pub struct KubernetesJob {
    api: Api,
    spec: JobSpec,
    lease: RefCell<Option<AbortOnDropHandle<()>>>,
}

/// Keeps the Job's deadline a lease ahead, so that Kubernetes ends it if this process dies.
async fn renew_lease(api: Api, job: String, began: Instant) {
    loop {
        sleep(RENEWAL).await;
        let deadline = (began.elapsed() + LEASE).as_secs();
        let change = json!({"spec": {"activeDeadlineSeconds": deadline}});
        // Whoever looks at the Job will see what became of it.
        let _ = api.patch("jobs", &job, change).await;
    }
}

impl KubernetesJob {
    /// Makes nothing yet.
    pub async fn new(
        context: Option<&str>,
        namespace: Option<&str>,
        spec: JobSpec,
    ) -> Result<Self> {
        let api = Api::open(context, namespace).await?;
        api.check_permissions().await?;
        Ok(Self {
            api,
            spec,
            lease: RefCell::default(),
        })
    }

    pub fn description(&self) -> String {
        format!(
            "Job {} in the namespace {}",
            self.spec.name, self.api.namespace
        )
    }

    pub async fn start(&self) -> Result<()> {
        let (api, began) = (&self.api, Instant::now());
        let job = api
            .create("jobs", &self.spec.job())
            .await
            .map_err(|error| api.explain("make the Job", error))?;
        let renewing = renew_lease(api.clone(), self.spec.name.clone(), began);
        self.lease
            .replace(Some(AbortOnDropHandle::new(tokio::spawn(renewing))));
        // A server drops the fields of features that it lacks, and says nothing.
        let pod = &job["spec"]["template"]["spec"];
        let has_own_users = pod["hostUsers"] == false
            && pod["containers"][0]["securityContext"]["procMount"] == "Unmasked";
        if !self.spec.is_privileged && !has_own_users {
            return Err(outside(
                "the cluster dropped `hostUsers` or `procMount` from the Job, so no sandbox can be made",
                NO_ISOLATION_HINT,
            ));
        }
        // After the Job, so that it never exists without its owner. The pods wait for it.
        let secret = self
            .spec
            .secret(job["metadata"]["uid"].as_str().unwrap_or_default());
        api.create("secrets", &secret)
            .await
            .map_err(|error| api.explain("make the Secret", error))?;
        Ok(())
    }

    /// Gives whether the Job and its pods are gone.
    pub async fn remove(&self) -> bool {
        self.lease.take();
        let removing = async {
            while self
                .api
                .delete("jobs", &self.spec.name)
                .await
                .is_err_and(|error| error.may_pass())
            {
                sleep(Duration::from_secs(1)).await;
            }
            while !self
                .api
                .get("jobs", &self.spec.name)
                .await
                .is_err_and(|error| error.is_not_found())
            {
                sleep(Duration::from_millis(200)).await;
            }
        };
        timeout(REMOVAL_PATIENCE, removing).await.is_ok()
    }

    async fn sight(&self) -> Result<Sight, ApiError> {
        let name = &self.spec.name;
        let of_job = ListParams::default().labels(&format!("batch.kubernetes.io/job-name={name}"));
        let (job, pods) =
            tokio::try_join!(self.api.get("jobs", name), self.api.list("pods", &of_job))?;
        let mut sight = Sight {
            job,
            pods,
            warnings: Vec::new(),
            nodes_coming: Vec::new(),
        };
        if sight.has_waiting_workers(self.spec.workers) {
            sight.warnings = self.own_events("type=Warning").await?;
        }
        if sight.has_unplaced_pods() {
            for reason in NODE_IS_COMING {
                sight
                    .nodes_coming
                    .extend(self.own_events(&format!("reason={reason}")).await?);
            }
        }
        Ok(sight)
    }

    /// Those about the Job and its pods.
    async fn own_events(&self, selector: &str) -> Result<Vec<Value>, ApiError> {
        let mut events = self
            .api
            .list("events", &ListParams::default().fields(selector))
            .await?;
        events.retain(|event| {
            let about = event["involvedObject"]["name"].as_str();
            about.is_some_and(|name| name.starts_with(&self.spec.name))
        });
        Ok(events)
    }
}

async fn last_words(mut process: AttachedProcess) -> String {
    let (errors, ending) = (process.stderr(), process.take_status());
    let mut said = Vec::new();
    if let Some(errors) = errors {
        let _ = errors
            .take(BUFFER_BYTES as u64)
            .read_to_end(&mut said)
            .await;
    }
    let mut words = last_lines(&said, 3);
    if let Some(ending) = ending {
        words.extend(ending.await.and_then(|status| status.message));
    }
    words.join("; ")
}

#[async_trait(?Send)]
impl Cluster for KubernetesJob {
    async fn look(&self) -> Result<Vec<WorkerState>> {
        let began = Instant::now();
        loop {
            match self.sight().await {
                Ok(sight) => return Ok(sight.states(&self.spec)?),
                Err(error) if error.is_not_found() => {
                    let message = format!("the {} was removed", self.description());
                    return Err(outside(message, CARRY_ON_HINT));
                }
                // The Job outlasts an outage that is shorter than its lease.
                Err(error) if error.may_pass() && began.elapsed() < LEASE => {
                    sleep(Duration::from_secs(1)).await
                }
                Err(error) => return Err(self.api.explain("follow the Job", error)),
            }
        }
    }

    async fn connect(&self, pod: &str) -> Result<Connection, String> {
        let pods = kube::Api::<Pod>::namespaced(self.api.client.clone(), &self.api.namespace);
        let streams = AttachParams::default()
            .container("worker")
            .stdin(true)
            .max_stdin_buf_size(BUFFER_BYTES)
            .max_stdout_buf_size(BUFFER_BYTES)
            .max_stderr_buf_size(BUFFER_BYTES);
        let mut process = match in_time(pods.exec(pod, self.spec.serve_command(), &streams)).await {
            Ok(process) => process,
            Err(ApiError::Answered(_, why) | ApiError::NoAnswer(why)) => return Err(why),
        };
        Ok(Connection {
            reader: Box::new(process.stdout().expect("it was asked for")),
            writer: Box::new(process.stdin().expect("it was asked for")),
            last_words: Box::pin(last_words(process)),
        })
    }
}
