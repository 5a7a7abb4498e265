//! Targets and scripts as people type and save them, and their mistakes.

use serde_json::json;

use crate::support::{PROBE, Run, World, fields, wheel};

#[test]
fn mistakes_exit_2_with_a_remedy_before_any_engine_is_needed() {
    let world = World::with("X..");
    world.write("typo.py", PROBE.replace("control", "contol"));
    world.write("open.py", PROBE.replace("# ///\n", ""));
    world.write("huge.py", vec![b'#'; 2 << 20]);
    let cases = [
        (
            "run tiny@1.7 --script p.py",
            "tiny has no release 1.7",
            "nearest releases are 1.0, 1.1, 1.2",
        ),
        (
            "run nosuch@1 --script huge.py",
            "over the limit of 1 MiB",
            "smaller",
        ),
        (
            "sweep nosuch --script /dev/null",
            "no package called nosuch",
            "check the name",
        ),
        ("run tiny", "no probe for tiny", "probe new tiny NAME"),
        (
            "run smolagent",
            "no probe for smolagent",
            "did you mean `smolagents`",
        ),
        (
            "run smolagents --probe tool-cal-id",
            "no probe called",
            "`tool-call-id`",
        ),
        (
            "run tiny --script typo.py",
            "typo.py:5: unknown key `contol`",
            "did you mean `control`",
        ),
        ("run tiny --script open.py", "open.py:1:", "# ///"),
        (
            "run tiny --script missing.py",
            "cannot read missing.py",
            "check the path",
        ),
        (
            "run other --script p.py",
            "a probe of tiny",
            "correct the target",
        ),
        ("run tiny --script p.py --bug 'a and b'", "--bug", "&&"),
        (
            "run tiny --script p.py --with ./local",
            "not a plain requirement",
            "--wheel",
        ),
        (
            "run tiny --script p.py --with tiny==1.0",
            "the package under test",
            "in the target",
        ),
        (
            "run tiny --script p.py --python 3.1",
            "not a Python",
            "3.12",
        ),
        (
            "run tiny --script p.py --memory 1k",
            "--memory must be",
            "range",
        ),
        (
            "run tiny --script p.py --as-of 01/02/2024",
            "not a date",
            "2025-03-13",
        ),
        ("sweep tiny@1.2..1.0 --script p.py", "backwards", "1.0..1.2"),
        (
            "sweep tiny --script p.py --shard 3/2",
            "--shard",
            "from 1 to N",
        ),
        ("bisect tiny --script /dev/null", "claims no bug", "--bug"),
        ("verify p.py", "not an intact record", "fresh copy"),
        ("report tiny", "no such evidence", "probe run"),
    ];
    for (arguments, cause, remedy) in cases {
        world
            .command(arguments)
            .env("DOCKER_HOST", "unix:///nonexistent")
            .ran()
            .exits(2)
            .says(cause)
            .says(remedy);
    }
    let failed = world
        .probe("run tiny@1.7 --script p.py --json")
        .exits(2)
        .json();
    assert_eq!(
        (&failed["records"], &failed["errors"][0]["exit_code"]),
        (&json!([]), &json!(2))
    );
}

#[test]
fn a_sweep_beyond_the_limit_is_refused() {
    let world = World::with("");
    (0..3500).for_each(|at| {
        world
            .index
            .add(wheel("tiny", &format!("1.{at}"), "", &[], &[]))
    });
    world
        .probe("sweep tiny --script p.py --python 3.9,3.10,3.11,3.12,3.13,3.14")
        .exits(2)
        .says("21000 cells")
        .says("--sample");
}

#[test]
fn a_messy_script_and_target_give_the_clean_verdict() {
    let world = World::with("X");
    let clean = world
        .probe("run tiny@1.0 --script p.py --runs 1 --json")
        .exits(0)
        .record();
    let header = PROBE
        .replace("# ///\nimport", "# python = 3.12\n# ///  \nimport")
        .replace("script\n", "script \t\n");
    let messy = format!("\u{feff}#!/usr/bin/env python\n# -*- coding: utf-8 -*-\n{header}")
        .replace('\n', "\r\n");
    world.write("dossier été/ma sonde.py", messy);
    let record = world
        .probe("run TINY@v1 --script 'dossier été/ma sonde.py' --runs 1 --json")
        .exits(0)
        .record();
    for key in ["outcome", "version", "observation", "workaround", "lock"] {
        assert_eq!(record[key], clean[key], "{key}");
    }
    assert_eq!(record["probe"]["name"], "ma sonde");
}

#[test]
fn a_new_probe_runs_as_it_stands_and_is_listed() {
    let world = World::with("X");
    world
        .probe("new Tiny first")
        .exits(0)
        .says("probes/tiny/first.py");
    world
        .probe("new tiny first")
        .exits(2)
        .says("already exists");
    world.probe("new tiny ../escape").exits(2);
    world.write(
        "report.py",
        "# /// script\n# dependencies = ['tiny==9']\n# ///\nimport tiny\nassert not tiny.BUG, \"it's broken\"\n",
    );
    world
        .probe(r#"new tiny second --from report.py --fails-with "it's broken""#)
        .exits(0);
    world
        .probe("run tiny --probe first --runs 1 --no-save")
        .exits(0)
        .says(r#"{"version": "1.0"}"#)
        .says("not saved");
    assert!(world.record_paths().is_empty());
    world
        .probe("run tiny --probe second --runs 1 --expect reproduced")
        .exits(0);
    world
        .probe("list tiny")
        .exits(0)
        .says("tiny/first    no evidence")
        .says("tiny/second   ● reproduced on 1.0");
}

#[test]
fn a_probe_folder_comes_before_the_built_in_probes() {
    let world = World::with("");
    world.write("mine/smolagents/tool-call-id.py", "print()");
    let listed = world
        .probe("list smolagents --probe-dir mine --json")
        .exits(0)
        .never_says("skipped")
        .json();
    let expected = json!([
        ["dropped-tool-call", "built in", false],
        ["tool-call-id", "mine/smolagents/tool-call-id.py", false],
        ["tool-history-as-text", "built in", true]
    ]);
    assert_eq!(
        fields(&listed["probes"], &["name", "origin", "opt_in"]),
        expected
    );
    world
        .probe("list")
        .exits(0)
        .says("camel-ai/")
        .never_says("skipped");
}
