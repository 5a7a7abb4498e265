//! `probe mcp`, through the official Python client.

use serde_json::{Value, json};

use crate::support::{Engine, ROOT, Run, World, sha256, wheel};
use crate::triage::world_of;

const HALVES: &str = "import tiny\nprint(tiny.half(3))";

pub fn scenario(world: &World, name: &str, given: &Value, flags: &str) -> Value {
    let mut client = world.command_of(
        "python3",
        &format!("{ROOT}/tests/cli/support/mcp_client.py {name}"),
    );
    client
        .arg(given.to_string())
        .arg(Engine::current().binary())
        .arg("mcp");
    client.args(flags.split_whitespace()).ran().exits(0).json()
}

pub fn results(world: &World, calls: &Value) -> Vec<Value> {
    let replies = scenario(world, "in_turn", calls, "");
    let replies = replies.as_array().unwrap();
    assert!(
        replies.iter().all(|reply| reply["is_error"] == false),
        "{replies:?}"
    );
    replies
        .iter()
        .map(|reply| reply["result"].clone())
        .collect()
}

#[test]
fn it_offers_its_tools_and_a_page_of_instructions() {
    let described = scenario(&World::with(""), "describe", &Value::Null, "");
    let mut names = Vec::from_iter(described["tools"].as_object().unwrap().keys());
    names.sort();
    assert_eq!(
        names,
        [
            "bisect",
            "blame",
            "check",
            "diff",
            "read_source",
            "record",
            "reduce",
            "releases",
            "report",
            "run",
            "triage",
            "upgrade",
            "wait"
        ]
    );
    assert_eq!(described["tools"]["run"]["required"], json!(["target"]));
    assert!((20..70).contains(&described["instructions"].as_str().unwrap().lines().count()));
}

#[test]
fn an_agent_goes_from_a_script_to_a_comment() {
    let probe = json!({"target": "tiny@1.1", "script": HALVES, "fails_with": "is odd"});
    let calls = json!([
        ["run", probe],
        ["bisect", probe],
        ["report", {"package": "tiny", "name": "$name"}],
        ["report", {"package": "tiny", "name": "$name", "format": "post"}],
        ["record", {"id": "$record"}],
    ]);
    let [run, bisect, comment, post, record] = &results(&world_of(".X."), &calls)[..] else {
        panic!()
    };
    assert_eq!(
        json!([run["outcome"], run["exception"]["function"]]),
        json!(["reproduced", "half"])
    );
    assert!(run.to_string().len() < 1500 && bisect.to_string().len() < 1500);
    assert_eq!(bisect["findings"][0]["affected"][0]["fixed"], "1.2");
    assert!(
        comment["text"]
            .as_str()
            .unwrap()
            .contains("It is fixed in 1.2.")
    );
    assert!(post["text"].as_str().unwrap().contains("FROM "));
    assert_eq!(record["probe"]["script"], HALVES);
}

#[test]
fn triage_reports_progress_and_saves_no_probe() {
    let world = world_of(".X.");
    let report = format!("tiny 1.1\n```\n{HALVES}\n```\nValueError: 3 is odd");
    let reply = &scenario(
        &world,
        "in_turn",
        &json!([["triage", {"report": report}]]),
        "",
    )[0];
    assert_eq!(
        json!([reply["result"]["status"], reply["result"]["fixed"]]),
        json!(["fixed", "1.2"])
    );
    assert!(reply["progress"].to_string().contains("tiny 1.2"));
    assert!(!world.path("probes").exists());
}

#[test]
fn diff_and_blame_answer() {
    let world = world_of("W.");
    world
        .index
        .add(wheel("user", "1.0", "import tiny", &["tiny"], &[]).on("2024-01-02"));
    world
        .index
        .add(wheel("tiny", "2.0", "raise ImportError('gone')", &[], &[]).on("2025-01-01"));
    let calls = json!([
        ["diff", {"target": "tiny@1.0,1.1", "command": "python h.py", "files": {"h.py": HALVES}}],
        ["blame", {"target": "user@1.0", "script": "import user", "fails_with": "gone"}],
    ]);
    let found = results(&world, &calls);
    assert_eq!(found[0]["answer"], "differs");
    assert_eq!(found[1]["constraints"], json!(["tiny<2.0"]));
}

#[test]
fn source_is_listed_shown_and_searched_without_being_run() {
    let world = World::with("");
    world.index.add(wheel(
        "tiny",
        "1.0",
        "raise SystemExit\ndef half(n):\n    pass",
        &[],
        &[],
    ));
    let calls = json!([
        ["read_source", {"target": "tiny"}],
        ["read_source", {"target": "tiny", "path": "tiny.py", "start": 2, "count": 1}],
        ["read_source", {"target": "tiny", "pattern": "^def"}],
    ]);
    let pages = results(&world, &calls);
    assert!(pages[0]["text"].as_str().unwrap().ends_with("\ntiny.py"));
    assert_eq!(
        json!([pages[1]["text"], pages[1]["next_start"]]),
        json!(["def half(n):", 3])
    );
    assert_eq!(pages[2]["text"], "tiny.py:2: def half(n):");
}

#[test]
fn a_client_reads_no_host_file_and_passes_no_limit() {
    let world = world_of(".");
    world.write("secret.txt", "hunter2");
    let secret = world.path("secret.txt");
    let header = |line: &str| format!("# /// script\n# [tool.probe]\n# {line}\n# ///\nprint(1)");
    let refused = [
        (
            "run",
            json!({"script": header("files = ['secret.txt']")}),
            "reads none",
        ),
        (
            "run",
            json!({"script": "print(1)", "files": {"../a": ""}}),
            "not a plain path",
        ),
        (
            "run",
            json!({"script": "print(1)", "with": [format!("a @ file://{}", secret.display())]}),
            "`with`",
        ),
        (
            "run",
            json!({"script": header("sandbox.memory = '2g'")}),
            "--memory",
        ),
        (
            "run",
            json!({"script": "print(1)", "timeout": 31}),
            "--timeout",
        ),
        ("run", json!({"script": "print(1)", "runs": 21}), "--runs"),
        (
            "run",
            json!({"script": "print(1)", "name": "../a"}),
            "`name`",
        ),
        (
            "bisect",
            json!({"script": "print(1)", "repo": "."}),
            "unknown field",
        ),
        (
            "read_source",
            json!({"path": secret}),
            "nothing is installed",
        ),
    ];
    let mut calls = Vec::new();
    for (tool, arguments, _) in &refused {
        calls.push(json!([tool, arguments]));
        calls.last_mut().unwrap()[1]["target"] = json!("tiny@1.0");
    }
    calls.push(json!(["record", {"id": secret}]));
    calls.push(json!(["run", {"target": "tiny", "command": format!("cat {}", secret.display())}]));
    let replies = scenario(&world, "in_turn", &json!(calls), "--timeout 30");
    for (position, (.., why)) in refused.iter().enumerate() {
        let reply = &replies[position];
        assert!(
            reply["is_error"] == true && reply.to_string().contains(why),
            "{reply}"
        );
    }
    assert!(!replies.to_string().contains("hunter2"));
    assert_eq!(
        crate::support::read_json(&world.record_paths()[0])["sandbox"]["timeout"],
        30
    );
}

fn endless_and_short(world: &World) -> Value {
    let mark = sha256(world.marked());
    let endless =
        format!("import os, sys\nos.execv('/bin/sh', ['{mark}', '-c', 'sleep 1000; true'])");
    json!({
        "mark": mark,
        "endless": {"target": "tiny", "script": endless, "runs": 1},
        "short": {"target": "tiny", "script": HALVES, "runs": 1},
    })
}

#[test]
fn a_long_call_is_not_started_twice_and_can_be_stopped() {
    let world = world_of(".");
    let given = endless_and_short(&world);
    assert_eq!(
        scenario(&world, "repeated_and_stopped", &given, "--answer-within 1s"),
        json!([true, true, "the call was stopped", true])
    );
}

#[test]
fn a_long_call_answers_early_and_is_taken_up_again() {
    let script = "import time, tiny\ntime.sleep(3)\nprint(tiny.half(4))";
    let calls = json!([["run", {"target": "tiny", "script": script, "runs": 1}]]);
    let reply = &scenario(&world_of("."), "in_turn", &calls, "--answer-within 1s")[0];
    assert_eq!(reply["result"]["stdout"], "2\n");
    assert_ne!(reply["waits"], 0);
}

fn assert_cancelling_leaves_nothing_running() {
    let world = world_of(".");
    let given = endless_and_short(&world);
    let seen = scenario(&world, "beside_one_that_is_cancelled", &given, "");
    assert_eq!(seen, json!([true, "observed", true, true, "observed"]));
    assert_eq!(world.record_paths().len(), 2);
}

#[test]
fn calls_run_side_by_side_and_a_cancelled_one_leaves_nothing_running() {
    assert_cancelling_leaves_nothing_running();
}

#[test]
fn on_docker_too_a_cancelled_call_leaves_nothing_running() {
    Engine::Docker.choose();
    assert_cancelling_leaves_nothing_running();
}

#[test]
fn an_agent_is_told_of_arguments_and_not_of_flags() {
    let calls = json!([
        ["run", {"target": "tiny@1.1", "script": HALVES}],
        ["run", {"target": "tiny@1.0", "script": "import tiny, absent"}],
        ["bisect", {"target": "tiny@1.0", "script": HALVES, "commits": true}],
    ]);
    let replies = scenario(&world_of(".X"), "in_turn", &calls, "").to_string();
    for words in [
        "`fails_with` TEXT",
        "`read_source` to look around",
        "`with` absent",
        "add `bug` or `fails_with`",
    ] {
        assert!(replies.contains(words), "{replies}");
    }
    assert!(
        !replies.contains("--") && !replies.contains("probe shell"),
        "{replies}"
    );
}
