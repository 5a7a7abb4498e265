//! The Job that runs a sweep's workers, and the Secret that it owns.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::limits::MIB;

/// Kubernetes ends a Job this long after the client last renewed it.
pub const LEASE_SECONDS: u64 = 60;
const KEPT_AFTER_END_SECONDS: u64 = 10;
/// How often one worker may be lost.
pub const MOST_REPLACEMENTS: u64 = 10;
/// How long a worker stays on a node that has stopped answering. The usual is five minutes.
const LOST_NODE_SECONDS: u64 = 60;
const WORKER_USER: u32 = 65532;
const CACHE_FOLDER: &str = "/cache";
const SECRETS_FOLDER: &str = "/secrets";

pub struct JobSpec {
    pub name: String,
    pub image: String,
    pub workers: usize,
    /// Trials that each worker runs at once.
    pub jobs: usize,
    pub cpus_reserved: f64,
    pub cpus_at_most: f64,
    pub memory: u64,
    pub is_privileged: bool,
    pub variables: BTreeMap<&'static str, String>,
    pub secrets: Secrets,
}

#[derive(Default)]
pub struct Secrets {
    pub variables: BTreeMap<&'static str, String>,
    pub files: BTreeMap<&'static str, String>,
}

/// Where a worker finds one of the Secret's files, or with no name, their folder.
pub fn secret_path(name: &str) -> String {
    format!("{SECRETS_FOLDER}/{name}")
}

impl JobSpec {
    fn metadata(&self) -> Value {
        json!({"name": self.name, "labels": labels()})
    }

    pub fn job(&self) -> Value {
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": self.metadata(),
            "spec": {
                "completionMode": "Indexed",
                "completions": self.workers,
                "parallelism": self.workers,
                "backoffLimitPerIndex": MOST_REPLACEMENTS,
                // A pod on a lost node never finishes terminating.
                "podReplacementPolicy": "TerminatingOrFailed",
                "activeDeadlineSeconds": LEASE_SECONDS,
                "ttlSecondsAfterFinished": KEPT_AFTER_END_SECONDS,
                "template": {"metadata": {"labels": labels()}, "spec": self.pod()},
            },
        })
    }

    fn pod(&self) -> Value {
        let files = self.secrets.files.keys();
        let files = Vec::from_iter(files.map(|name| json!({"key": name, "path": name})));
        let tolerations = ["not-ready", "unreachable"].map(|state| {
            json!({
                "key": format!("node.kubernetes.io/{state}"),
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": LOST_NODE_SECONDS,
            })
        });
        json!({
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "hostUsers": self.is_privileged,
            "terminationGracePeriodSeconds": 5,
            // Records of one sweep have to share a platform.
            "nodeSelector": {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"},
            "tolerations": tolerations,
            "containers": [self.container()],
            "volumes": [
                {"name": "cache", "emptyDir": {}},
                {"name": "tmp", "emptyDir": {}},
                {"name": "secrets", "secret": {"secretName": self.name, "items": files}},
            ],
        })
    }

    fn container(&self) -> Value {
        let mut variables = vec![
            json!({"name": "PROBE_CACHE", "value": CACHE_FOLDER}),
            json!({"name": "HOME", "value": "/tmp"}),
        ];
        for (name, value) in &self.variables {
            // Kubernetes would expand `$(NAME)`.
            variables.push(json!({"name": name, "value": value.replace('$', "$$")}));
        }
        for name in self.secrets.variables.keys() {
            let source = json!({"secretKeyRef": {"name": self.name, "key": name}});
            variables.push(json!({"name": name, "valueFrom": source}));
        }
        let memory = format!("{}Mi", self.memory.div_ceil(MIB));
        json!({
            "name": "worker",
            "image": self.image,
            "command": ["probe", "worker", "wait"],
            "env": variables,
            "resources": {
                "requests": {"cpu": millicores(self.cpus_reserved), "memory": memory},
                "limits": {"cpu": millicores(self.cpus_at_most), "memory": memory},
            },
            "securityContext": self.security(),
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [
                {"name": "cache", "mountPath": CACHE_FOLDER},
                {"name": "tmp", "mountPath": "/tmp"},
                {"name": "secrets", "mountPath": SECRETS_FOLDER, "readOnly": true},
            ],
        })
    }

    fn security(&self) -> Value {
        if self.is_privileged {
            return json!({"privileged": true, "runAsUser": 0, "readOnlyRootFilesystem": true});
        }
        json!({
            "runAsNonRoot": true,
            "runAsUser": WORKER_USER,
            "runAsGroup": WORKER_USER,
            "allowPrivilegeEscalation": false,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": true,
            // The usual profiles forbid the namespaces and mounts that a sandbox is made of.
            "seccompProfile": {"type": "Unconfined"},
            "appArmorProfile": {"type": "Unconfined"},
            // Linux mounts a fresh /proc only where none of the old one is covered.
            "procMount": "Unmasked",
        })
    }

    /// The command that makes a worker's trials, run in its pod for each connection.
    pub fn serve_command(&self) -> Vec<String> {
        let line = format!("probe worker serve --engine native --jobs {}", self.jobs);
        line.split(' ').map(String::from).collect()
    }

    pub fn secret(&self, job_uid: &str) -> Value {
        let Secrets { variables, files } = &self.secrets;
        let mut metadata = self.metadata();
        metadata["ownerReferences"] =
            json!([{"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": job_uid}]);
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "immutable": true,
            "stringData": BTreeMap::from_iter(variables.iter().chain(files)),
        })
    }

    /// Both manifests, with nothing secret in them.
    pub fn shown(&self, namespace: Option<&str>) -> Vec<Value> {
        let mut secret = self.secret("(the Job's)");
        let values = secret["stringData"].as_object_mut().into_iter().flatten();
        for (_, value) in values {
            *value = "(hidden)".into();
        }
        let mut manifests = vec![self.job(), secret];
        if let Some(namespace) = namespace {
            for manifest in &mut manifests {
                manifest["metadata"]["namespace"] = namespace.into();
            }
        }
        manifests
    }
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": "probe", "app.kubernetes.io/component": "worker"})
}

fn millicores(cpus: f64) -> String {
    format!("{}m", (cpus * 1000.0).ceil())
}
