//! Each engine on cgroup v2, for an ordinary user who has logged in.

use serde_json::json;

use crate::machines::{Part, VirtualMachine};

const DELEGATED: &str = "systemd-run --quiet --user --scope -p Delegate=yes";

#[test]
fn native_with_delegation_has_every_limit() {
    let machine = VirtualMachine::shared();
    let user = machine.account(DELEGATED, "native");
    let limits = user.run_main_job("native");
    assert_eq!(
        json!([limits["not_applied"], limits["held_by"]]),
        json!([[], null])
    );
    user.assert_sandbox_suite_passes(Part::All);
}

#[test]
fn native_with_no_delegation_holds_memory_and_processes_by_other_means() {
    let machine = VirtualMachine::shared();
    let user = machine.account("", "native");
    let limits = user.run_main_job("native");
    assert_eq!(
        json!([limits["not_applied"], limits["held_by"]]),
        json!([["cpus"], {"memory": "polling", "pids": "rlimit"}])
    );
    user.assert_sandbox_suite_passes(Part::All);
}

#[test]
fn docker_has_every_limit() {
    let machine = VirtualMachine::shared();
    let user = machine.account("", "docker");
    assert_eq!(user.run_main_job("docker 26.")["not_applied"], json!([]));
    user.assert_sandbox_suite_passes(Part::All);
}

#[test]
fn rootless_podman_has_every_limit() {
    let machine = VirtualMachine::shared();
    let user = machine.account("", "podman");
    user.assert_sandbox_suite_passes(Part::Limits);
}
