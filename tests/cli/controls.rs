//! What a symptom is worth: fair examples that count, and clean releases that are no fix.

use serde_json::{Value, json};

use crate::support::{Engine, World, outcome_of, read_json, wheel};

/// Release 1.0 has `old` as the body of `half`, and 1.1 has `new`.
fn world(old: &str, new: &str) -> World {
    Engine::Native.choose();
    let world = World::with("");
    for (version, body) in [("1.0", old), ("1.1", new)] {
        let code = format!(
            "import socket\n__version__ = '{version}'\n\
             def fetch():\n    return int(socket.create_connection(('example.org', 80)).recv(9))\n\
             def half(n=None):\n    n = n or fetch()\n    {body}\n"
        );
        world.index.add(wheel("tiny", version, &code, &[], &[]));
    }
    world
}

const RAISES: &str = "raise ValueError(f'{n} is odd')";
const WORKS: &str = "return n // 2";

/// The first line of the comment after a sweep, and the range.
fn swept(world: &World, code: &str, claim: &str) -> (String, Value) {
    world.write("s.py", code);
    let mut found = world
        .probe(&format!("sweep tiny --script s.py {claim} --json"))
        .exits(0)
        .json();
    let comment = world.probe("report --format comment").exits(0).stdout;
    (comment, found["findings"][0]["affected"][0].take())
}

#[track_caller]
fn assert_fixed(world: &World, code: &str, claim: &str) {
    let (comment, range) = swept(world, code, claim);
    assert_eq!(range["fixed"], "1.1", "{comment}");
    assert!(
        comment.starts_with("**Confirmed, and since fixed.**"),
        "{comment}"
    );
}

#[track_caller]
fn assert_no_fix(world: &World, code: &str, claim: &str, because: Value) {
    let (comment, range) = swept(world, code, claim);
    assert_eq!(
        (&range["first_affected"], &range["fixed"]),
        (&json!("1.0"), &Value::Null),
        "{comment}"
    );
    assert_eq!(range["changed_because"], because, "{comment}");
    assert!(!comment.contains("Confirmed"), "{comment}");
}

#[test]
fn a_mock_that_feeds_the_package_is_fair() {
    let code = "from unittest import mock\nimport tiny\nwith mock.patch('tiny.fetch', return_value=3):\n    tiny.half()";
    assert_fixed(&world(RAISES, WORKS), code, "--fails-with 'is odd'");
}

#[test]
fn an_error_that_is_caught_to_be_printed_is_fair() {
    let code =
        "import tiny\ntry:\n    tiny.half(3)\nexcept ValueError as error:\n    print('got', error)";
    assert_fixed(&world(RAISES, WORKS), code, "--prints 'got 3 is odd'");
}

#[test]
fn a_scripts_own_check_of_a_result_is_fair() {
    let world = world("return 0", WORKS);
    assert_fixed(
        &world,
        "import tiny\nassert tiny.half(4) == 2, 'bad half'",
        "--fails-with 'bad half'",
    );
    assert_fixed(
        &world,
        "import tiny\nprint(tiny.half(4))",
        "--prints 0 --should-print 2",
    );
}

#[test]
fn an_error_at_import_is_fair() {
    let world = world(&format!("{RAISES}\nhalf(3)"), WORKS);
    assert_fixed(&world, "import tiny", "--fails-with 'is odd'");
}

#[test]
fn an_error_in_a_command_is_fair() {
    let world = World::with_a_command();
    world.write("three", "3");
    let flags = "--command 'halve three' --file three --fails-with 'is odd' --json";
    let found = world.probe(&format!("sweep tiny {flags}")).exits(0).json();
    assert_eq!(found["findings"][0]["affected"][0]["fixed"], "1.1");
}

#[test]
fn a_crash_in_compiled_code_that_the_package_calls_is_fair() {
    let world = world("import ctypes; ctypes.string_at(1)", WORKS);
    assert_fixed(&world, "import tiny\ntiny.half(3)", "--dies-of segv");
}

#[test]
fn a_wanted_error_is_a_fix() {
    let code = "import tiny\ntry:\n    tiny.half(3)\nexcept ValueError:\n    pass\nelse:\n    raise AssertionError('no error')";
    assert_fixed(&world(WORKS, RAISES), code, "--fails-with 'no error'");
}

#[test]
fn another_output_is_only_a_change() {
    assert_no_fix(
        &world("return 0", WORKS),
        "import tiny\nprint(tiny.half(4))",
        "--prints 0",
        json!("other_output"),
    );
}

#[test]
fn a_reworded_error_is_no_fix() {
    let world = world(RAISES, "raise ValueError('not even')");
    assert_no_fix(
        &world,
        "import tiny\ntiny.half(3)",
        "--fails-with 'is odd'",
        Value::Null,
    );
    let code = "import tiny\ntry:\n    tiny.half(3)\nexcept ValueError as error:\n    print(error)";
    assert_no_fix(&world, code, "--prints '3 is odd'", json!("swallowed"));
}

#[test]
fn a_release_on_which_the_call_is_left_out_is_no_fix() {
    let world = world(RAISES, RAISES);
    let code = "import tiny\nif tiny.__version__ == '1.0':\n    tiny.half(3)";
    assert_no_fix(&world, code, "--fails-with 'is odd'", json!("not_reached"));
    let code = "import tiny\nif tiny.__version__ != '1.0':\n    exit(0)\ntiny.half(3)";
    assert_no_fix(&world, code, "--fails-with 'is odd'", Value::Null);
}

#[test]
fn a_test_that_is_skipped_is_no_fix() {
    let code = "import tiny, unittest\nclass T(unittest.TestCase):\n    def test_other(self): tiny.__version__\n    \
                @unittest.skipIf(tiny.__version__ == '1.1', '')\n    def test_it(self):\n        tiny.half(3)\nunittest.main()";
    assert_no_fix(
        &world(RAISES, RAISES),
        code,
        "--form script --fails-with 'is odd'",
        json!("not_reached"),
    );
}

#[test]
fn a_script_that_makes_its_own_symptom_is_not_the_package() {
    for code in [
        "import tiny\ntiny.half(4)\nraise ValueError('3 is odd')",
        "import tiny\ndef half(n): raise ValueError(f'{n} is odd')\ntiny.half = half\ntiny.half(3)",
        "import tiny\ndef fetch(): raise ValueError('3 is odd')\ntiny.fetch = fetch\ntiny.half()",
    ] {
        let (comment, _) = swept(&world(WORKS, WORKS), code, "--fails-with 'is odd' --runs 1");
        assert!(
            comment.contains("from the example and not from tiny"),
            "{code}\n{comment}"
        );
    }
}

#[test]
fn a_probe_with_a_control_may_catch_what_it_likes() {
    let code = "import json, tiny\ntry:\n    result = tiny.half(3)\nexcept Exception:\n    result = None\n\
                print(json.dumps({'result': result, 'ran': True}))";
    assert_fixed(
        &world(RAISES, WORKS),
        code,
        "--bug 'result == null' --control ran",
    );
}

#[test]
fn both_sides_of_a_bound_are_run_again() {
    let world = world(RAISES, WORKS);
    swept(
        &world,
        "import tiny\ntiny.half(3)",
        "--fails-with 'is odd' --runs 1",
    );
    let stored = Vec::from_iter(world.record_paths().into_iter().map(read_json));
    for (version, outcome) in [("1.0", "reproduced"), ("1.1", "not_reproduced")] {
        let records = stored.iter();
        let own =
            records.filter(|record| record["version"] == version && outcome_of(record) == outcome);
        assert_eq!(
            own.map(|record| record["runs"].as_array().unwrap().len())
                .sum::<usize>(),
            6
        );
    }
}

#[test]
fn a_failure_in_one_run_of_twelve_sets_no_bound() {
    let world = world(WORKS, WORKS);
    for version in 2..8 {
        world.index.add(wheel(
            "tiny",
            &format!("1.{version}"),
            "def half(n): pass",
            &[],
            &[],
        ));
    }
    world.write(
        "s.py",
        "import random, tiny\ntiny.half(4)\nassert random.random() > 1 / 12",
    );
    let found = world
        .probe("sweep tiny --script s.py --fails-with AssertionError --json")
        .json();
    for range in found["findings"][0]["affected"].as_array().unwrap() {
        assert_eq!(
            (&range["introduced"], &range["fixed"]),
            (&Value::Null, &Value::Null),
            "{range}"
        );
    }
}
