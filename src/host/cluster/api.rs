//! Requests to Kubernetes as the user, in one namespace, and what their errors mean.

use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams};
use kube::config::KubeConfigOptions;
use kube::core::Request;
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::host::http::use_ring_for_tls;
use crate::model::failure::{outside, usage};

const PATIENCE: Duration = Duration::from_secs(15);

/// Each as a resource and a verb. docs/kubernetes.md has them as a Role.
const PERMISSIONS: [(&str, &str); 9] = [
    ("jobs", "create"),
    ("jobs", "get"),
    ("jobs", "patch"),
    ("jobs", "delete"),
    ("secrets", "create"),
    ("pods", "list"),
    ("pods/exec", "get"),
    ("pods/exec", "create"),
    ("events", "list"),
];

#[derive(Clone)]
pub struct Api {
    pub client: Client,
    pub namespace: String,
    /// The server's host, for messages.
    server: String,
}

pub enum ApiError {
    /// The server's status and message.
    Answered(u16, String),
    NoAnswer(String),
}

type Answer = Result<Value, ApiError>;

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Answered(404, _))
    }

    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::NoAnswer(_) | Self::Answered(408 | 429 | 500.., _)
        )
    }
}

pub fn root_cause(error: impl Into<anyhow::Error>) -> String {
    error.into().root_cause().to_string()
}

pub async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    match tokio::time::timeout(PATIENCE, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(ApiError::Answered(status.code, status.message)),
        Ok(Err(error)) => Err(ApiError::NoAnswer(root_cause(error))),
        Err(_) => Err(ApiError::NoAnswer(format!(
            "no answer in {} s",
            PATIENCE.as_secs()
        ))),
    }
}

fn group_of(resource: &str) -> &'static str {
    if resource == "jobs" { "batch" } else { "" }
}

/// The user's kubeconfig, or in a pod that has none, its service account.
async fn read_config(context: Option<&str>) -> Result<Config> {
    let options = KubeConfigOptions {
        context: context.map(String::from),
        ..KubeConfigOptions::default()
    };
    let error = match Config::from_kubeconfig(&options).await {
        Ok(config) => return Ok(config),
        Err(error) => error,
    };
    let is_missing = matches!(
        error,
        kube::config::KubeconfigError::ReadConfig(..) | kube::config::KubeconfigError::FindPath
    );
    if is_missing
        && context.is_none()
        && let Ok(config) = Config::incluster()
    {
        return Ok(config);
    }
    // A parser's further lines quote the file, which holds keys.
    let why = error.to_string();
    Err(usage(
        format!(
            "cannot use the kubeconfig: {}",
            why.lines().next().unwrap_or_default().replace('"', "")
        ),
        "name its file in KUBECONFIG, and one of `kubectl config get-contexts` with --kube-context",
    ))
}

impl Api {
    pub async fn open(context: Option<&str>, namespace: Option<&str>) -> Result<Self> {
        use_ring_for_tls();
        let config = read_config(context).await?;
        Ok(Self {
            namespace: namespace.unwrap_or(&config.default_namespace).to_owned(),
            server: config.cluster_url.host().unwrap_or_default().to_owned(),
            client: Client::try_from(config).map_err(|error| {
                usage(
                    format!("cannot log in to the cluster: {}", root_cause(error)),
                    "log in again, until `kubectl get pods` works with this kubeconfig",
                )
            })?,
        })
    }

    fn at(&self, resource: &str) -> Request {
        let root = match group_of(resource) {
            "" => "/api/v1".to_owned(),
            group => format!("/apis/{group}/v1"),
        };
        Request::new(format!("{root}/namespaces/{}/{resource}", self.namespace))
    }

    async fn send(
        &self,
        built: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Answer {
        let request = built.map_err(|error| ApiError::Answered(400, error.to_string()))?;
        in_time(self.client.request(request)).await
    }

    async fn post(&self, at: Request, object: &Value) -> Answer {
        self.send(at.create(&PostParams::default(), object.to_string().into()))
            .await
    }

    pub async fn create(&self, resource: &str, object: &Value) -> Answer {
        self.post(self.at(resource), object).await
    }

    pub async fn get(&self, resource: &str, name: &str) -> Answer {
        self.send(self.at(resource).get(name, &GetParams::default()))
            .await
    }

    pub async fn list(&self, resource: &str, filter: &ListParams) -> Result<Vec<Value>, ApiError> {
        let mut list = self.send(self.at(resource).list(filter)).await?;
        Ok(serde_json::from_value(list["items"].take()).unwrap_or_default())
    }

    pub async fn patch(&self, resource: &str, name: &str, change: Value) -> Answer {
        let (at, change) = (self.at(resource), Patch::Merge(change));
        self.send(at.patch(name, &PatchParams::default(), &change))
            .await
    }

    /// The object stays until what it owns has gone.
    pub async fn delete(&self, resource: &str, name: &str) -> Answer {
        self.send(self.at(resource).delete(name, &DeleteParams::foreground()))
            .await
    }

    async fn is_allowed(&self, permission: &str, verb: &str) -> Result<bool, ApiError> {
        let (resource, subresource) = permission.split_once('/').unwrap_or((permission, ""));
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {
                "namespace": self.namespace,
                "group": group_of(resource),
                "resource": resource,
                "subresource": subresource,
                "verb": verb,
            }},
        });
        let reviews = Request::new("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
        Ok(self.post(reviews, &review).await?["status"]["allowed"] == true)
    }

    /// Before anything is made, so that no Job is started that could not be followed or removed.
    pub async fn check_permissions(&self) -> Result<()> {
        let reviews = PERMISSIONS.map(|(resource, verb)| self.is_allowed(resource, verb));
        let answers = try_join_all(reviews)
            .await
            .map_err(|error| self.explain("ask what you may do", error))?;
        let mut missing = Vec::new();
        for ((resource, verb), is_allowed) in PERMISSIONS.into_iter().zip(answers) {
            if !is_allowed {
                missing.push(format!("{verb} {resource}"));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        Err(outside(
            format!(
                "in the namespace {}, you may not {}",
                self.namespace,
                missing.join(", ")
            ),
            "check that this is the right namespace, which --kube-namespace names, and ask for the Role in docs/kubernetes.md",
        ))
    }

    pub fn explain(&self, doing: &str, error: ApiError) -> anyhow::Error {
        let (status, why) = match error {
            ApiError::Answered(status, why) => (status, why),
            ApiError::NoAnswer(why) => {
                return outside(
                    format!("cannot reach the cluster at {}: {why}", self.server),
                    "check with `kubectl get pods` that this context works, or name another with --kube-context",
                );
            }
        };
        let hint = match status {
            401 => "log in to the cluster again, until `kubectl get pods` works",
            403 if why.contains("quota") => {
                "ask for a larger quota, or name another namespace with --kube-namespace"
            }
            404 => "make that namespace, or name another with --kube-namespace",
            400..500 => {
                "`--plan` prints the manifests; show them and this message to the cluster's administrator"
            }
            _ => "check the cluster, and run the command again",
        };
        outside(
            format!("the cluster would not let you {doing}: {why}"),
            hint,
        )
    }
}
