//! Installation, and the workflows that are shipped.

use serde_json::json;

use crate::support::{ROOT, Run, World, tool};

#[test]
fn the_workflows_pass_actionlint() {
    let listed = tool(
        ROOT,
        "sh -c 'ls .github/workflows/*.yml docs/workflows/*.yml'",
    );
    assert_eq!(listed.lines().count(), 3);
    assert_eq!(
        tool(ROOT, &format!("actionlint {}", listed.replace('\n', " "))),
        ""
    );
}

#[test]
fn cargo_installs_a_binary_that_runs_outside_the_checkout() {
    let world = World::with("");
    // Begun as links to the compiled dependencies, or this would take many minutes.
    let target = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    if std::fs::create_dir(&target).is_ok() {
        tool(
            &target,
            "sh -c 'mkdir debug && cp -al ../../debug/deps debug && \
             cp -a ../../debug/build ../../debug/.fingerprint debug'",
        );
    }
    let cargo = |folder: &str, arguments: &str| {
        let mut cargo = world.command_of(
            env!("CARGO"),
            &format!("{arguments} --locked --target-dir {}", target.display()),
        );
        // Build scripts watch the variables that cargo sets for a test, and would run again.
        for (name, _) in std::env::vars().filter(|(name, _)| {
            name.starts_with("CARGO_PKG_")
                || name.starts_with("CARGO_MANIFEST_")
                || name == "OUT_DIR"
        }) {
            cargo.env_remove(name);
        }
        cargo.current_dir(folder).ran().exits(0);
    };
    let here = world.path("").display().to_string();
    cargo(ROOT, "package --allow-dirty --no-verify");
    let name = concat!("probe-", env!("CARGO_PKG_VERSION"));
    tool(
        &here,
        &format!("tar -xzf {}/package/{name}.crate", target.display()),
    );
    tool(&here, &format!("git clone --quiet {ROOT} clone"));
    for source in [
        format!("--path {name}"),
        format!("--git file://{here}/clone"),
    ] {
        cargo(
            &here,
            &format!("install --debug --force --root installed {source}"),
        );
        let mut command = world.command_of(
            world.path("installed/bin/probe"),
            "run smolagents@1.26.0 --probe dropped-tool-call --as-of 2026-12-01 --json",
        );
        let record = command
            .env_remove("PROBE_INDEX_URL")
            .ran()
            .exits(0)
            .record();
        assert_eq!(
            (&record["outcome"], &record["identical"]),
            (&json!("reproduced"), &json!(true))
        );
    }
}
