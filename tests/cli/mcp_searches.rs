//! What an agent needs on the way from a report with no example to its answer.

use serde_json::json;

use crate::examples::{HALVES, IN_WORDS, QUOTE, SHOWS_AN_ERROR, stating_the_symptom};
use crate::mcp::results;
use crate::support::{World, fields, picked};
use crate::triage::world_of;

#[test]
fn triage_takes_an_example_and_sends_it_back_once() {
    let example = "import tiny, probe\ntiny.half(probe.THREE)";
    let files = json!({"probe.py": "THREE = 3"});
    let calls = json!([
        ["triage", {"report": SHOWS_AN_ERROR, "example": example, "files": files}],
        ["triage", {"report": IN_WORDS, "example": stating_the_symptom().replace(QUOTE, "")}],
    ]);
    let found = results(&world_of(".X."), &calls);
    assert_eq!(picked(&found[0], "status author"), json!(["fixed", "user"]));
    assert_eq!(
        found[0].to_string().matches("import tiny, probe").count(),
        1
    );
    assert_eq!(found[1]["status"], "inconclusive");
}

#[test]
fn releases_come_with_their_dates_a_page_at_a_time() {
    let calls = json!([
        ["releases", {"package": "tiny", "count": 2}],
        ["releases", {"package": "tiny@1.0..1.1", "start": 2}],
    ]);
    let pages = results(&world_of("..."), &calls);
    assert_eq!(
        fields(&pages[0]["releases"], &["version", "date"]),
        json!([["1.2", "2025-01-01"], ["1.1", "2024-01-01"]])
    );
    assert_eq!(picked(&pages[0], "total next_start"), json!([3, 3]));
    assert_eq!(
        fields(&pages[1]["releases"], &["version"]),
        json!([["1.0"]])
    );
}

#[test]
fn bisect_takes_a_name_and_can_look_for_the_fix_alone() {
    let calls = json!([
        ["run", {"target": "tiny@1.2", "script": HALVES, "fails_with": "is odd"}],
        ["bisect", {"target": "tiny@1.2", "name": "$name", "fix_only": true}],
    ]);
    let found = &results(&world_of(".XXX."), &calls)[1];
    assert_eq!(found["findings"][0]["affected"][0]["fixed"], "1.4");
    assert!(!found["trials"].to_string().contains("\"1.1\""), "{found}");
}

#[test]
fn bisect_takes_a_saved_probe_and_answers_at_its_budget() {
    let world = World::with(".X.");
    world.write("probes/tiny/saved.py", crate::support::PROBE);
    let slow = "import time, tiny\ntime.sleep(50)";
    let calls = json!([
        ["bisect", {"target": "tiny@1.1", "name": "saved"}],
        ["bisect", {"target": "tiny@1.1", "script": slow, "fails_with": "x", "budget": 1}],
    ]);
    let found = results(&world, &calls);
    assert_eq!(found[0]["findings"][0]["affected"][0]["introduced"], "1.1");
    assert_eq!(found[1]["ran_out_of_time"], true);
}

#[test]
fn a_large_record_comes_in_parts() {
    let script = "import tiny\nprint('ab' * tiny.same(200_000))";
    let calls = json!([
        ["run", {"target": "tiny", "script": script}],
        ["record", {"id": "$record"}],
        ["record", {"id": "$record", "part": "/probe/script", "start": 7}],
    ]);
    let found = results(&world_of("."), &calls);
    assert!(found.iter().all(|result| result.to_string().len() < 31_000));
    assert!(found[1]["abridged"].is_string());
    assert_eq!(found[2]["value"], script[7..]);
}

#[test]
fn a_shell_script_needs_no_shebang_and_has_grep_and_sed_on_the_same_base() {
    let script = "echo 8 | sed s/8/6/ > n\nhalve n | grep -c 3";
    let calls = json!([
        ["run", {"target": "tiny", "script": script}],
        ["run", {"target": "tiny", "script": HALVES}],
    ]);
    let world = World::with_a_command();
    assert_eq!(results(&world, &calls)[0]["stdout"], "1\n");
    let records = Vec::from_iter(world.record_paths().iter().map(crate::support::read_json));
    assert!(records[0]["base"].is_object());
    assert_eq!(records[0]["base"], records[1]["base"]);
}
