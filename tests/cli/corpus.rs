//! `./dev corpus` with the real binary, and that tool's own unit tests.

use std::fs;

use serde_json::json;

use crate::support::{Engine, ROOT, Ran, Run, World};
use crate::triage::world_of;

const RAISES: &str = "Halving fails in tiny 1.1\n\n```python\nimport tiny\ntiny.half(3)\n```\n\nValueError: 3 is odd\n";

fn python(world: &World, arguments: &str) -> Ran {
    let mut command = world.command_of("python3", arguments);
    command.env("PYTHONPATH", format!("{ROOT}/tools")).ran()
}

#[test]
fn a_folder_of_reports_is_run_judged_and_resumed() {
    let world = world_of(".X.");
    world.write("set/true/odd.md", RAISES);
    world.write("set/true/prose.md", "Halving feels slow in tiny 1.1.");
    let expected = |fixed: &str| {
        json!({
            "true/odd.md": {"package": "tiny", "status": ["fixed"], "introduced": "1.1", "fixed": fixed},
            "true/prose.md": {"package": "tiny", "date": "2024-06-01", "status": ["needs_info"]},
        })
    };
    let binary = Engine::current().binary();
    let corpus = format!(
        "-m corpus set --out out --binary '{}' --runs 1",
        binary.display()
    );
    world.write("set/expected.json", expected("1.2").to_string());
    python(&world, &corpus)
        .exits(0)
        .says("The symptom was seen in 1 of 2.")
        .says("Wrong answers: 0 of 2.");
    let comment = fs::read_to_string(world.path("out/true/odd.md/comment.md")).unwrap();
    assert!(comment.contains("1.2"), "{comment}");
    assert!(world.path("out/true/odd.md/evidence/tiny").is_dir());

    let requests = world.index.state().requests.len();
    world.write("set/expected.json", expected("1.3").to_string());
    python(&world, &corpus)
        .exits(1)
        .says("true/odd.md: fixed is 1.2, not 1.3");
    assert_eq!(world.index.state().requests.len(), requests);
}

#[test]
fn the_tools_unit_tests_pass() {
    let discover = format!("-m unittest discover -s '{ROOT}/tools/corpus' -t '{ROOT}/tools'");
    let ran = python(&World::with(""), &discover).exits(0);
    assert!(!ran.stderr.contains("Ran 0 tests"), "{}", ran.stderr);
}
