//! Docker over ssh, and Podman.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::support::{Engine, Run, World, assert_sandboxed, publish_sdist, servers::Server, tool};

const RUN: &str = "run tiny@1.0 --script p.py --runs 1 --expect reproduced";

#[test]
fn ssh_works() {
    let world = World::with("X");
    let folder = world.path("").display().to_string();
    for key in ["host", "client"] {
        tool(&folder, &format!("ssh-keygen -q -t ed25519 -N '' -f {key}"));
    }
    // sshd wants this folder when it runs as root.
    let _ = fs::create_dir_all("/run/sshd");
    let options = format!(
        "-o ListenAddress=127.0.0.1 -o AuthorizedKeysFile={folder}/client.pub \
         -o StrictModes=no -o PidFile=none -o 'SetEnv=PATH={}'",
        std::env::var("PATH").unwrap()
    );
    let sshd = Server::start(|port| {
        world.command_of(
            which::which("sshd").unwrap(),
            &format!("-D -f /dev/null -p {port} -h {folder}/host {options}"),
        )
    });
    let ssh = which::which("ssh").unwrap();
    world.write(
        "bin/ssh",
        format!(
            "#!/bin/sh\nexec {} -F /dev/null -i {folder}/client \
             -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={folder}/known \"$@\"",
            ssh.display()
        ),
    );
    fs::set_permissions(world.path("bin/ssh"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut command = world.command(RUN);
    command.env(
        "PATH",
        format!("{folder}/bin:{}", std::env::var("PATH").unwrap()),
    );
    command
        .env("DOCKER_HOST", format!("ssh://127.0.0.1:{}", sshd.port))
        .ran()
        .exits(0);
}

/// Frees the images that the test put into Podman.
struct Podman<'a>(&'a World);

impl Drop for Podman<'_> {
    fn drop(&mut self) {
        self.0.probe("gc --engine podman --cache unused");
    }
}

/// One test, because its closing `gc` would take the images of a second.
#[test]
fn podman_runs_the_main_job_in_the_same_sandbox() {
    let world = World::with("");
    let _images = Podman(&world);
    let run = "run smolagents@1.26.0 --probe dropped-tool-call --as-of 2026-12-01";
    let record = world
        .real(&format!("{run} --engine podman --json"))
        .exits(0)
        .record();
    assert_eq!(
        (&record["outcome"], &record["identical"]),
        (&json!("reproduced"), &json!(true))
    );
    assert!(
        record["tool"]["engine"]
            .as_str()
            .unwrap()
            .starts_with("podman")
    );
    // The backend of this sdist fails if it sees a network, and no cache has its wheel.
    publish_sdist(&world, &world.marked());
    assert_sandboxed(&world, |command| command.env("PROBE_ENGINE", "podman"));
    world
        .script(
            "hoard = b'x' * 2**30",
            "--engine podman --runs 1 --memory 64m",
        )
        .exits(3)
        .says("out_of_memory");
    assert_eq!(
        tool("/", "podman ps --all --quiet --filter label=probe.owner"),
        ""
    );
}

#[test]
fn auto_passes_over_a_podman_that_cannot_run_the_sandbox() {
    Engine::NativeAsUser.choose();
    let world = World::with("X");
    assert!(which::which("podman").is_ok());
    let mut command = world.command(&format!("{RUN} --engine auto"));
    command
        .env_remove("DOCKER_HOST")
        .ran()
        .exits(0)
        .says("so the engine is `native`")
        .says("● reproduced");
}
