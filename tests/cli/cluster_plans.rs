//! What `sweep --on kubernetes` does before it meets a cluster. The matrix has the rest.

use std::net::TcpListener;
use std::process::Command;

use serde_json::json;

use crate::support::{Run, World};

const ON: &str = "--on kubernetes --worker-image example.test/worker:1";

/// On the real index, since workers could not reach a test's own.
fn sweep(world: &World, flags: &str) -> Command {
    let mut command = world.command(&format!(
        "sweep click@8.2.1..8.3.2 --probe optional-flag-value {ON} {flags}"
    ));
    command
        .env_remove("PROBE_INDEX_URL")
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env("KUBECONFIG", world.path("kubeconfig"));
    command
}

#[test]
fn the_planned_job_is_indexed_and_has_no_privileges_or_token() {
    let world = World::with("");
    let plan = sweep(&world, "--plan --json --workers 3")
        .ran()
        .exits(0)
        .json();
    let job = &plan["manifests"][0]["spec"];
    assert_eq!(
        json!([job["completionMode"], job["completions"]]),
        json!(["Indexed", 3])
    );
    let pod = &job["template"]["spec"];
    assert_eq!(
        json!([pod["automountServiceAccountToken"], pod["hostUsers"]]),
        json!([false, false])
    );
    let security = &pod["containers"][0]["securityContext"];
    assert_eq!(
        json!([
            security["runAsNonRoot"],
            security["capabilities"],
            security["privileged"]
        ]),
        json!([true, {"drop": ["ALL"]}, null])
    );
}

#[test]
fn no_worker_is_planned_that_would_have_no_trial() {
    let plan = sweep(&World::with(""), "--plan --json --workers 500")
        .ran()
        .exits(0)
        .json();
    assert_eq!(
        plan["manifests"][0]["spec"]["parallelism"],
        plan["cells"].as_array().unwrap().len()
    );
}

#[test]
fn a_plan_shows_no_login() {
    sweep(
        &World::with(""),
        "--plan --worker-proxy http://me:open-sesame@proxy.test:1",
    )
    .ran()
    .exits(0)
    .says("kind: Secret")
    .says("HTTPS_PROXY")
    .never_says("open-sesame");
}

#[test]
fn a_missing_kubeconfig_is_named() {
    sweep(&World::with(""), "")
        .ran()
        .exits(2)
        .says("cannot use the kubeconfig")
        .says("KUBECONFIG");
}

#[test]
fn a_cluster_that_does_not_answer_is_named() {
    let world = World::with("");
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let config = json!({
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{closed}")}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    });
    world.write("kubeconfig", config.to_string());
    sweep(&world, "")
        .ran()
        .exits(4)
        .says("cannot reach the cluster at 127.0.0.1");
}

#[test]
fn an_index_on_loopback_is_refused() {
    World::with("X")
        .probe(&format!("sweep tiny --script p.py --plan {ON}"))
        .exits(2)
        .says("workers cannot reach the index");
}

#[test]
fn a_flag_for_workers_needs_a_cluster() {
    World::with("X")
        .probe("sweep tiny --script p.py --workers 3")
        .exits(2)
        .says("--on");
}

#[test]
fn kubectls_own_flag_for_the_namespace_is_not_passed_over() {
    sweep(&World::with(""), "--namespace probe")
        .ran()
        .exits(2)
        .says("write --kube-namespace");
}

#[test]
fn memory_with_no_unit_is_refused() {
    sweep(&World::with(""), "--worker-memory 512")
        .ran()
        .exits(2)
        .says("as in 512m");
}
