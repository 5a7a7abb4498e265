//! `probe reduce`, and the smaller example in a comment.

use std::fs;

use serde_json::json;

use crate::support::{Run, World, picked, tool, wait_until, wheel};
use crate::triage::{RAISES, world_of};

const MESSY: &str = "import json, tiny\n\ndef unused():\n    return json.dumps(1)\n\n\
                     def main(n):\n    # Halve it.\n    print(tiny.half(n))\n\nmain(3)\n";
const SMALL: &str = "import tiny\n\ntiny.half(3)\n";

#[test]
fn it_finds_the_claim_and_both_clean_releases_and_confirms_the_result() {
    let world = world_of(".X.");
    world.write("s.py", MESSY);
    let found = world
        .probe("reduce tiny@1.1 --script s.py --json")
        .exits(0)
        .json();
    assert_eq!(
        picked(&found["reduced"], "script clean finished confirmed"),
        json!([SMALL, ["1.0", "1.2"], true, true])
    );
    assert_eq!(found["records"][0]["probe"]["script"], SMALL);
    assert_eq!(found["records"][0]["runs_requested"], 3);
}

#[test]
fn what_only_the_clean_release_needs_stays() {
    let world = World::with("");
    let clean = "ready = []\ndef go():\n    ready[0]\n";
    world.index.add(wheel("tiny", "1.0", clean, &[], &[]));
    world.index.add(wheel(
        "tiny",
        "1.1",
        "ready = []\ndef go():\n    raise KeyError(1)\n",
        &[],
        &[],
    ));
    world.write(
        "s.py",
        "import tiny\ntiny.ready.append(1)\nprint()\ntiny.go()\n",
    );
    let ran = world
        .probe("reduce tiny@1.1 --script s.py --good 1.0")
        .exits(0);
    assert_eq!(
        ran.stdout,
        "import tiny\n\ntiny.ready.append(1)\ntiny.go()\n"
    );
    world
        .probe("reduce tiny@1.1 --script s.py --good 1.1")
        .exits(2)
        .says("is reproduced");
}

#[test]
fn files_and_dependencies_are_dropped_and_the_rest_is_saved() {
    let world = world_of("X");
    world.index.add(wheel("other", "1", "", &[], &[]));
    world.write(
        "s.py",
        "import other, tiny\ntiny.half(int(open('n').readlines()[-1]))\n",
    );
    world.write("n", "1\n3\n");
    world.write("notes", "none");
    let ran = world.probe("reduce tiny@1.0 --script s.py --file n --file notes --output small");
    let ran = ran
        .exits(0)
        .says("installing what the script imports: other")
        .says("No release is known to run it properly");
    assert_eq!(
        ran.stdout,
        "import tiny\n\ntiny.half(int(open('n').readlines()[-1]))\n"
    );
    assert_eq!(tool(world.path("small"), "ls"), "n\ns.py");
    assert_eq!(fs::read_to_string(world.path("small/n")).unwrap(), "3\n");
}

#[test]
fn at_its_budget_or_a_signal_it_gives_the_best_so_far() {
    let world = world_of(".X");
    world.write("s.py", MESSY);
    let flags = "reduce tiny@1.1 --script s.py --good 1.0 --json";
    let found = world.probe(&format!("{flags} --budget 1")).exits(0).json();
    assert_eq!(
        picked(&found["reduced"], "finished confirmed"),
        json!([false, true])
    );
    let (out, log) = (world.path("out"), world.path("log"));
    let mut command = world.command(flags);
    command
        .stdout(fs::File::create(&out).unwrap())
        .stderr(fs::File::create(&log).unwrap());
    let mut child = command.spawn().unwrap();
    wait_until("a step is taken", || {
        fs::read_to_string(&log).unwrap().contains("down to")
    });
    tool("/", &format!("sh -c 'kill -INT {}'", child.id()));
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let best = &crate::support::read_json(&out)["reduced"];
    assert!(
        best["confirmed"] == false && !best["script"].as_str().unwrap().contains("dumps"),
        "{best}"
    );
}

#[test]
fn a_script_that_shows_no_bug_is_refused() {
    let world = world_of(".");
    world.write("s.py", SMALL);
    let mut command = world.command("reduce tiny@1.0 --script s.py");
    command.ran().exits(2).says("raises no error on tiny 1.0");
    command
        .arg("--fails-with=odd")
        .ran()
        .exits(2)
        .says("does not show the bug");
    world.write("s.py", "import tiny\nopen('jobs.csv')");
    world
        .probe("reduce tiny@1.0 --script s.py")
        .exits(2)
        .says("add what it needs with --file");
}

#[test]
fn a_comment_gets_the_smaller_example_and_keeps_it() {
    let world = world_of(".X");
    world.write(
        "report.md",
        RAISES.replace("import tiny\ntiny.half(3)\n", MESSY),
    );
    let comment = world.probe("triage report.md --reduce").exits(0).stdout;
    let wanted = format!(
        "This smaller example does the same on 1.1, and works on 1.0:\n\n```python\n{SMALL}```"
    );
    assert!(comment.contains(&wanted), "{comment}");
    world.probe("report tiny --format comment").says(&wanted);
}

#[test]
fn an_agent_can_reduce_a_script() {
    let script = "import os, tiny\ntiny.half(3)";
    let calls = json!([["reduce", {"target": "tiny@1.1", "script": script, "good": "1.0"}]]);
    let replies = crate::mcp::scenario(&world_of(".X"), "in_turn", &calls, "--answer-within 5m");
    assert_eq!(replies[0]["result"]["reduced"]["script"], SMALL);
}
