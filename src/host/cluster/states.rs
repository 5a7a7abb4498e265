//! From what Kubernetes says of a Job, its pods and their events to each worker's state.

use serde_json::Value;

use crate::host::cluster::interface::{
    CARRY_ON_HINT, MEMORY_HINT, NO_ISOLATION_HINT, Wait, WorkerState,
};
use crate::host::cluster::manifests::{JobSpec, LEASE_SECONDS, MOST_REPLACEMENTS};
use crate::model::failure::Failure;
use crate::model::units::show_size;

const INDEX_ANNOTATION: &str = "batch.kubernetes.io/job-completion-index";
const PULL_FAILURES: [&str; 4] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
];
/// The reasons of events, where a node has tried to start a pod and will try again.
const START_FAILURES: [&str; 3] = [
    "FailedCreatePodSandBox",
    "FailedCreatePodContainer",
    "Failed",
];
/// The reasons of warnings that hold no pod back.
const HARMLESS: [&str; 2] = ["MissingClusterDNS", "DNSConfigForming"];
/// How runtimes word their lack of user namespaces, in lower case.
const NO_USER_NAMESPACES: [&str; 5] = ["user namespace", "userns", "hostusers", "idmap", "uid_map"];
const IMAGE_HINT: &str = "name the image of this release of probe with --worker-image; \
    docs/kubernetes.md says how to build one";
const LOOK_HINT: &str =
    "`kubectl describe pods -l app.kubernetes.io/name=probe` says more while the sweep runs";

/// The objects as the server gave them.
pub struct Sight {
    pub job: Value,
    pub pods: Vec<Value>,
    pub warnings: Vec<Value>,
    /// Events on pods for which a node is being added.
    pub nodes_coming: Vec<Value>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}

fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    let mut conditions = object["status"]["conditions"].as_array()?.iter();
    conditions.find(|condition| condition["type"] == kind && condition["status"] == status)
}

/// In UTC, so that the texts sort as the times do.
fn made_at(object: &Value) -> &str {
    text(&object["metadata"]["creationTimestamp"])
}

fn is_about(event: &Value, object: &Value) -> bool {
    event["involvedObject"]["name"] == object["metadata"]["name"]
}

fn is_going(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

fn is_running(pod: &Value) -> bool {
    !is_going(pod)
        && pod["status"]["phase"] == "Running"
        && condition(pod, "Ready", "True").is_some()
}

fn waiting(wait: Wait, message: impl Into<String>, hint: &str) -> WorkerState {
    WorkerState::Waiting(wait, Failure::outside(message, hint))
}

/// What follows the last quoted name in a node's message. The rest can differ at each try.
fn cause_in(message: &str) -> &str {
    message
        .rsplit_once("\": ")
        .map_or(message, |(_, cause)| cause)
}

fn shows_no_user_namespaces(message: &str) -> bool {
    let message = message.to_lowercase();
    NO_USER_NAMESPACES.iter().any(|sign| message.contains(sign))
}

/// Why a pod ended, if its replacement would end the same way.
fn lasting_fault(pod: &Value, spec: &JobSpec) -> Option<Failure> {
    let ended = &pod["status"]["containerStatuses"][0]["state"]["terminated"];
    let said = text(&ended["message"]).lines().next().unwrap_or_default();
    if is_going(pod) || ended.is_null() {
        return None;
    }
    if ended["reason"] == "OOMKilled" {
        let message = format!(
            "a worker ran out of its {} of memory",
            show_size(spec.memory)
        );
        return Some(Failure::outside(message, MEMORY_HINT));
    }
    // Higher codes are signals, as from an eviction.
    if !(1..=128).contains(&ended["exitCode"].as_i64()?) {
        return None;
    }
    let is_isolation = shows_no_user_namespaces(said) || said.contains("mount");
    Some(Failure::outside(
        format!("no worker starts in the image {}: {said}", spec.image),
        if is_isolation {
            NO_ISOLATION_HINT
        } else {
            IMAGE_HINT
        },
    ))
}

fn refusal_of_pods(event: &Value) -> WorkerState {
    let said = text(&event["message"]);
    // What comes before it names one pod.
    let why = said
        .split_once("is forbidden: ")
        .map_or(said, |(_, why)| why);
    let hint = if why.contains("quota") {
        "ask for a larger quota, or lower --workers, --worker-cpus, --worker-memory or --jobs"
    } else if why.contains("PodSecurity") {
        "use a namespace with the label pod-security.kubernetes.io/enforce=privileged; docs/kubernetes.md says why"
    } else if why.contains("usage per") {
        "set --worker-cpus, --worker-memory and --jobs to fit the namespace's LimitRange"
    } else {
        "`--plan` prints the manifests; show them and this message to the cluster's administrator"
    };
    waiting(
        Wait::Refused,
        format!("the cluster refuses a worker's pod: {why}"),
        hint,
    )
}

impl Sight {
    pub fn has_waiting_workers(&self, workers: usize) -> bool {
        let has_no_trouble =
            |pod: &&Value| is_running(pod) || pod["status"]["phase"] == "Succeeded";
        self.pods.iter().filter(has_no_trouble).count() < workers
    }

    pub fn has_unplaced_pods(&self) -> bool {
        let mut pods = self.pods.iter();
        pods.any(|pod| condition(pod, "PodScheduled", "False").is_some())
    }

    pub fn states(&self, spec: &JobSpec) -> Result<Vec<WorkerState>, Failure> {
        if let Some(fault) = self.pods.iter().find_map(|pod| lasting_fault(pod, spec)) {
            return Err(fault);
        }
        self.check_job()?;
        let mut states = Vec::new();
        for index in (0..spec.workers).map(|index| index.to_string()) {
            let is_current = |pod: &&Value| {
                pod["metadata"]["annotations"][INDEX_ANNOTATION] == index
                    && !is_going(pod)
                    && pod["status"]["phase"] != "Failed"
            };
            states.push(
                match self
                    .pods
                    .iter()
                    .filter(is_current)
                    .max_by_key(|pod| made_at(pod))
                {
                    Some(pod) => self.state_of(pod, spec),
                    None => self.state_with_no_pod(),
                },
            );
        }
        Ok(states)
    }

    fn check_job(&self) -> Result<(), Failure> {
        let failed = condition(&self.job, "FailureTarget", "True")
            .or(condition(&self.job, "Failed", "True"));
        let message = match failed {
            _ if is_going(&self.job) => "the Job was removed".to_owned(),
            Some(failed) if failed["reason"] == "DeadlineExceeded" => format!(
                "the Job ended, as it had not heard from this command for {LEASE_SECONDS} s"
            ),
            Some(failed) => format!("the Job failed: {}", text(&failed["message"])),
            None if !text(&self.job["status"]["failedIndexes"]).is_empty() => {
                format!("a worker was lost more than {MOST_REPLACEMENTS} times")
            }
            None => return Ok(()),
        };
        Err(Failure::outside(message, CARRY_ON_HINT))
    }

    fn last_warning(&self, object: &Value) -> Option<&Value> {
        let about_it = self.warnings.iter().filter(|event| is_about(event, object));
        about_it
            .filter(|event| !HARMLESS.contains(&text(&event["reason"])))
            .max_by_key(|event| text(&event["lastTimestamp"]))
    }

    fn state_with_no_pod(&self) -> WorkerState {
        let newest_pod = self.pods.iter().map(made_at).max().unwrap_or_default();
        match self.last_warning(&self.job) {
            // An older refusal has been overcome.
            Some(event)
                if event["reason"] == "FailedCreate"
                    && text(&event["lastTimestamp"]) >= newest_pod =>
            {
                refusal_of_pods(event)
            }
            _ => waiting(
                Wait::Starting,
                "the cluster has not made a worker's pod",
                "`kubectl describe jobs -l app.kubernetes.io/name=probe` says more while the sweep runs",
            ),
        }
    }

    fn state_of(&self, pod: &Value, spec: &JobSpec) -> WorkerState {
        if is_running(pod) {
            return WorkerState::Running(text(&pod["metadata"]["name"]).into());
        }
        if let Some(unplaced) = condition(pod, "PodScheduled", "False") {
            let is_node_coming = self.nodes_coming.iter().any(|event| is_about(event, pod));
            // The rest is about pods that could make way.
            let why = text(&unplaced["message"])
                .split(". ")
                .next()
                .unwrap_or_default();
            return waiting(
                if is_node_coming {
                    Wait::Starting
                } else {
                    Wait::NoRoom
                },
                format!("a worker stays pending, as no node can take it: {why}"),
                "add amd64 nodes, lower --worker-cpus, --worker-memory or --jobs, or wait longer with --worker-wait",
            );
        }
        let container = &pod["status"]["containerStatuses"][0]["state"]["waiting"];
        let event = self.last_warning(pod).unwrap_or(&Value::Null);
        let warning = text(&event["message"]);
        if PULL_FAILURES.contains(&text(&container["reason"])) {
            return waiting(
                Wait::Refused,
                format!(
                    "the cluster cannot pull the image {}: {}",
                    spec.image,
                    self.pull_error(pod, container)
                ),
                "check --worker-image, and give the namespace's default service account any login as an imagePullSecret",
            );
        }
        if shows_no_user_namespaces(warning) {
            let message = format!("a node cannot give a worker its own user namespace: {warning}");
            return waiting(Wait::Refused, message, NO_ISOLATION_HINT);
        }
        if START_FAILURES.contains(&text(&event["reason"])) {
            return waiting(
                Wait::NoRoom,
                format!("a node cannot start a worker: {}", cause_in(warning)),
                "show this to the cluster's administrator, or wait longer with --worker-wait",
            );
        }
        match warning {
            "" => waiting(Wait::Starting, "a worker has not started", LOOK_HINT),
            _ => waiting(
                Wait::Starting,
                format!("a worker has not started: {warning}"),
                LOOK_HINT,
            ),
        }
    }

    /// Between tries a pod's own state may only say that it is backing off.
    fn pull_error<'a>(&'a self, pod: &Value, container: &'a Value) -> &'a str {
        let about_it = self.warnings.iter().filter(|event| is_about(event, pod));
        let mut messages = about_it.map(|event| text(&event["message"]));
        let failed = messages.find(|message| message.starts_with("Failed to pull"));
        cause_in(failed.unwrap_or(text(&container["message"])))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn spec() -> JobSpec {
        JobSpec {
            name: "probe-1".into(),
            image: "worker:1".into(),
            workers: 1,
            jobs: 1,
            cpus_reserved: 1.0,
            cpus_at_most: 1.0,
            memory: 1 << 30,
            is_privileged: false,
            variables: Default::default(),
            secrets: Default::default(),
        }
    }

    fn pod(name: &str, status: Value) -> Value {
        json!({"metadata": {"name": name, "annotations": {INDEX_ANNOTATION: "0"}}, "status": status})
    }

    fn event(about: &str, message: &str) -> Value {
        json!({"involvedObject": {"name": about}, "message": message})
    }

    fn sight_of(pods: Vec<Value>) -> Sight {
        Sight {
            job: json!({"metadata": {"name": "probe-1"}}),
            pods,
            warnings: Vec::new(),
            nodes_coming: Vec::new(),
        }
    }

    fn wait_in(sight: &Sight) -> (Wait, Failure) {
        match sight.states(&spec()).unwrap().remove(0) {
            WorkerState::Waiting(wait, why) => (wait, why),
            running => panic!("{running:?}"),
        }
    }

    #[test]
    fn an_evicted_pod_gives_way_to_its_replacement() {
        let killed = json!([{"state": {"terminated": {"exitCode": 137}}}]);
        let ready = json!([{"type": "Ready", "status": "True"}]);
        let sight = sight_of(vec![
            pod("new", json!({"phase": "Running", "conditions": ready})),
            pod(
                "old",
                json!({"phase": "Failed", "containerStatuses": killed}),
            ),
        ]);
        let states = sight.states(&spec()).unwrap();
        assert!(matches!(&states[0], WorkerState::Running(name) if name == "new"));
    }

    #[test]
    fn a_pod_for_which_a_node_is_coming_is_waited_for() {
        let unplaced = json!({"conditions": [{"type": "PodScheduled", "status": "False"}]});
        let mut sight = sight_of(vec![pod("a", unplaced)]);
        assert_eq!(wait_in(&sight).0, Wait::NoRoom);
        sight
            .nodes_coming
            .push(event("a", "pod triggered scale-up"));
        assert_eq!(wait_in(&sight).0, Wait::Starting);
    }

    #[test]
    fn a_runtime_with_no_user_namespaces_is_a_refusal() {
        let mut sight = sight_of(vec![pod("a", json!({"phase": "Pending"}))]);
        let said = "the handler \"\" does not support user namespaces";
        sight.warnings.push(event("a", said));
        let (wait, why) = wait_in(&sight);
        assert_eq!((wait, why.hint), (Wait::Refused, NO_ISOLATION_HINT.into()));
    }

    #[test]
    fn a_pod_that_its_node_cannot_start_has_the_short_wait_and_one_message() {
        let mut sight = sight_of(vec![pod("a", json!({"phase": "Pending"}))]);
        for (reason, said) in [
            (
                "FailedCreatePodSandBox",
                "failed to set up sandbox \"1a9a\": no address is left",
            ),
            ("MissingClusterDNS", "falling back"),
        ] {
            let mut warning = event("a", said);
            warning["reason"] = reason.into();
            sight.warnings.push(warning);
        }
        let (wait, why) = wait_in(&sight);
        assert_eq!(wait, Wait::NoRoom);
        assert_eq!(
            why.message,
            "a node cannot start a worker: no address is left"
        );
    }

    #[test]
    fn a_lease_that_ran_out_says_how_to_carry_on() {
        let mut sight = sight_of(Vec::new());
        let failed = json!({"type": "Failed", "status": "True", "reason": "DeadlineExceeded"});
        sight.job["status"] = json!({"conditions": [failed]});
        assert_eq!(
            sight.states(&spec()).unwrap_err().hint,
            CARRY_ON_HINT.into()
        );
    }
}
