//! Installation with cargo, and from a wheel.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::json;

use crate::cargo::without_test_variables;
use crate::support::{Engine, ROOT, Run, World, tool};

/// Begun as links to the compiled dependencies, or a build would take many minutes.
static TARGET: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    if std::fs::create_dir(&target).is_ok() {
        tool(
            &target,
            "sh -c 'mkdir debug && cp -al ../../debug/deps debug && \
             cp -a ../../debug/build ../../debug/.fingerprint debug'",
        );
    }
    target
});

fn build(world: &World, program: &str, folder: &str, arguments: &str) {
    let arguments = format!("{arguments} --locked --target-dir {}", TARGET.display());
    let mut command = world.command_of(program, &arguments);
    without_test_variables(&mut command)
        .current_dir(folder)
        .ran()
        .exits(0);
}

#[test]
fn the_wheel_gives_a_probe_that_needs_no_rust_python_or_uv_on_the_path() {
    Engine::Native.choose();
    let world = World::with("X");
    let here = world.path("").display().to_string();
    build(&world, "maturin", ROOT, &format!("build --out {here}/dist"));
    let wheel = tool(&here, "sh -c 'ls $PWD/dist/probe_triage-*.whl'");
    let uvx = format!("uv tool run --no-cache --from {wheel} probe --version");
    assert_eq!(
        tool(&here, &uvx),
        concat!("probe ", env!("CARGO_PKG_VERSION"))
    );

    tool(&here, "uv venv --quiet venv");
    tool(
        &here,
        &format!("uv pip install --quiet --python venv {wheel}"),
    );
    // As pipx leaves it.
    tool(&here, "sh -c 'mkdir bin && ln -s ../venv/bin/probe bin'");
    let mut run = world.command_of(world.path("bin/probe"), "run tiny@1.0 --script p.py --json");
    let record = run.env("PATH", world.path("bin")).ran().exits(0).record();
    assert_eq!(record["outcome"], "reproduced");
    let own_uv = tool(&here, "venv/bin/uv --version");
    assert_eq!(own_uv.split(' ').nth(1), record["tool"]["uv"].as_str());
}

#[test]
fn cargo_installs_a_binary_that_runs_outside_the_checkout() {
    let (world, target) = (World::with(""), &*TARGET);
    let cargo = |folder: &str, arguments: &str| build(&world, env!("CARGO"), folder, arguments);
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
