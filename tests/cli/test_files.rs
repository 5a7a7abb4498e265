//! Files of pytest and unittest tests, on real releases.

use serde_json::{Value, json};

use crate::support::{Ran, World, outcome_of, wheel};

const DATE: &str = "--as-of 2026-12-01";
pub const BARE_OPTION: &str = r#"
import click
def parsed(arguments):
    option = click.Option(["--size"], is_flag=False, flag_value="big", default="small")
    return click.Command("c", params=[option]).make_context("c", arguments).params["size"]
def test_bare(): assert parsed(["--size"]) == "big"
def test_given(): assert parsed(["--size", "2"]) == "2"
"#;

fn run_on(target: &str, code: &str, flags: &str) -> Ran {
    let world = World::with("");
    world.write("t.py", code);
    world.real(&format!("run {target} --script t.py {flags}"))
}

fn record(code: &str, flags: &str) -> Value {
    run_on(
        "click@8.3.2",
        code,
        &format!("{DATE} --runs 1 --json {flags}"),
    )
    .record()
}

#[test]
fn each_test_is_a_symptom() {
    let world = World::with("");
    world.write("t.py", BARE_OPTION);
    let swept = world
        .real(&format!(
            "sweep click@8.3.0,8.3.2 --script t.py {DATE} --json"
        ))
        .exits(0)
        .json();
    let [old, new] = [0, 1].map(|at| &swept["records"][at]);
    assert_eq!(
        [outcome_of(old), outcome_of(new)],
        ["reproduced", "not_reproduced"]
    );
    assert_eq!(
        old["symptoms"],
        json!({"test_bare": true, "test_given": false})
    );
}

#[test]
fn runs_are_identical_despite_times_and_addresses() {
    let code = "import click, time\ndef test_a(tmp_path):\n    print(object())\n    assert (time.time(), object(), tmp_path) == 0";
    let record = run_on("click@8.3.2", code, &format!("{DATE} --json"))
        .exits(0)
        .record();
    assert_eq!(
        (&record["outcome"], &record["identical"]),
        (&json!("reproduced"), &json!(true))
    );
}

#[test]
fn unittest_files_run_though_they_start_themselves() {
    let code = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): self.assertEqual(1, 2)\nunittest.main()";
    assert_eq!(record(code, "")["symptoms"], json!({"A::test_a": true}));
}

#[test]
fn fails_with_reads_a_tests_exception_and_not_its_source() {
    let code = "def test_a():\n    echoed = 1\n    assert 0";
    let outcomes = ["AssertionError", "echoed"]
        .map(|text| outcome_of(&record(code, &format!("--fails-with {text}"))));
    assert_eq!(outcomes, ["reproduced", "crashed"]);
}

#[test]
fn claims_can_read_each_test() {
    let claim = r#"--bug "run.tests.exists(t, t.name == 'test_a' && t.outcome == 'failed' && t.message.contains('boom'))""#;
    assert_eq!(
        outcome_of(&record("def test_a(): raise KeyError('boom')", claim)),
        "reproduced"
    );
}

#[test]
fn an_error_outside_a_test_blocks() {
    for code in [
        "import absent\ndef test_a(): assert 0",
        "def test_a(absent): pass\ndef test_b(): assert 0",
        "async def test_a(): pass",
        "def test_a(): clik.echo()",
        "import pathlib\ndef test_a(): pathlib.Path('absent.json').read_text()",
    ] {
        assert_eq!(outcome_of(&record(code, "")), "crashed", "{code}");
    }
}

#[test]
fn a_file_in_which_no_test_ran_is_never_clean() {
    for code in [
        "import pytest\ndef tset_a(): pass",
        "import pytest\ndef test_a(): pytest.skip()",
    ] {
        assert_eq!(
            outcome_of(&record(code, "--fails-with Error")),
            "no_test_ran",
            "{code}"
        );
    }
}

#[test]
fn a_skipped_test_beside_a_pass_is_a_caution() {
    let record = record(
        "import click, pytest\ndef test_a(): pytest.skip()\ndef test_b(): pass",
        "",
    );
    assert_eq!(record["cautions"][0]["kind"], "tests_skipped");
}

#[test]
fn pytest_itself_can_be_under_test() {
    let code = "import pytest\ndef test_a(): assert hasattr(pytest, 'Stash')";
    let flags = format!("{DATE} --python 3.9 --runs 1 --json");
    let outcomes = ["6.2.5", "7.0.0"]
        .map(|version| outcome_of(&run_on(&format!("pytest@{version}"), code, &flags).record()));
    assert_eq!(outcomes, ["reproduced", "not_reproduced"]);
}

#[test]
fn a_plugin_can_be_under_test() {
    let world = World::with("");
    let code = "import pytest\n@pytest.fixture\ndef number(): return 1";
    let plugin = wheel(
        "plug",
        "1.0",
        code,
        &[],
        &[(
            "plug-1.0.dist-info/entry_points.txt",
            b"[pytest11]\nplug = plug",
        )],
    );
    world.write(&plugin.name, &plugin.bytes);
    world.write("t.py", "def test_a(number): assert number == 2");
    let record = world
        .real(&format!(
            "run plug --wheel {} --script t.py {DATE} --runs 1 --json",
            plugin.name
        ))
        .exits(0)
        .record();
    assert_eq!(
        (&record["outcome"], &record["cautions"]),
        (&json!("reproduced"), &json!([]))
    );
}
