//! The workflows that are shipped, and the steps of `action.yml` as a runner would run them.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::support::{Engine, ROOT, Run, World, sha256, tool};
use crate::triage::world_of;

fn step(world: &World, program: &str, arguments: &str) -> Command {
    let mut command = world.command_of(program, arguments);
    command.env("RUNNER_TEMP", world.path(""));
    for name in ["GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_EVENT_PATH"] {
        command.env(name, world.path(name));
    }
    command
}

#[test]
fn the_action_answers_an_issue_whose_text_is_no_command() {
    let world = world_of(".X.");
    let body = "```\nimport tiny\ntiny.half(3)\n```\nValueError: 3 is odd\n\ntiny 1.1 `touch ran`";
    let issue = json!({"title": "$(touch ran)\nstatus=x", "body": body, "created_at": "2024-06-01T00:00:00Z"});
    world.write("GITHUB_EVENT_PATH", json!({"issue": issue}).to_string());
    let path = format!(
        "{}:{}",
        Engine::current().binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut triage = step(&world, "python3", &format!("{ROOT}/action/triage.py"));
    triage.env("PATH", path).env("BUDGET", "10m").ran().exits(0);
    let outputs = fs::read_to_string(world.path("GITHUB_OUTPUT")).unwrap();
    let folder = outputs
        .strip_prefix("status=fixed\nfolder=")
        .unwrap()
        .trim();
    let comment = fs::read_to_string(format!("{folder}/comment.md")).unwrap();
    assert!(comment.contains("It is fixed in 1.2."));
    assert_eq!(tool(world.path(""), "find . -name ran"), "");
}

#[test]
fn the_action_installs_only_an_archive_with_the_right_hash() {
    let world = World::with("");
    let archive = format!("probe-{}-unknown-linux-gnu.tar.gz", std::env::consts::ARCH);
    world.write("release/probe", "the binary");
    tool(world.path("release"), &format!("tar -czf {archive} probe"));
    let hash = sha256(fs::read(world.path("release").join(&archive)).unwrap());
    world.write("release/SHA256SUMS", format!("{hash}  {archive}\n"));
    let install = |pinned: &str| {
        let mut command = step(&world, &format!("{ROOT}/action/install.sh"), "");
        command.env(
            "RELEASE",
            format!("file://{}", world.path("release").display()),
        );
        command
            .env("PATH", "/usr/bin:/bin")
            .env("SHA256", pinned)
            .ran()
    };
    install(&sha256("another")).exits(1);
    assert!(!world.path("GITHUB_PATH").exists());
    install("").exits(0);
    let folder = fs::read_to_string(world.path("GITHUB_PATH")).unwrap();
    assert_eq!(
        fs::read_to_string(format!("{}/probe", folder.trim())).unwrap(),
        "the binary"
    );
}

/// actionlint checks a local action's metadata against each use of it.
#[test]
fn the_example_workflow_fits_the_action_and_gives_it_no_token() {
    let world = World::with("");
    let workflow = fs::read_to_string(format!("{ROOT}/docs/workflows/triage.yml")).unwrap();
    world.write(
        ".github/workflows/triage.yml",
        workflow.replace("OWNER/probe@v0.1.0", "./"),
    );
    world.write(
        "action.yml",
        fs::read(format!("{ROOT}/action.yml")).unwrap(),
    );
    tool(world.path(""), "git init --quiet");
    assert_eq!(tool(world.path(""), "actionlint"), "");
    let (testing, _) = workflow
        .split_once("\npermissions: {}\n")
        .unwrap()
        .1
        .split_once("  answer:")
        .unwrap();
    assert!(!testing.contains("token") && !testing.contains("permissions"));
}

#[test]
fn the_workflows_pass_actionlint() {
    let listed = tool(
        ROOT,
        "sh -c 'ls .github/workflows/*.yml docs/workflows/*.yml'",
    );
    assert_eq!(listed.lines().count(), 4);
    assert_eq!(
        tool(ROOT, &format!("actionlint {}", listed.replace('\n', " "))),
        ""
    );
}
