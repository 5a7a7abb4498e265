//! `diff`, and searches with no claim.

use serde_json::json;

use crate::support::{Ran, World, fields};

fn with(history: &str, code: &str) -> World {
    let world = World::with(history);
    world.write("s.py", format!("import json, os, sys, tiny\n{code}"));
    world
}

fn diff(history: &str, code: &str, flags: &str) -> Ran {
    with(history, code).probe(&format!("diff tiny@1.0,1.1 --script s.py {flags}"))
}

#[test]
fn a_changed_line_is_shown() {
    diff(".X", "print('same'); print(tiny.BUG)", "")
        .exits(1)
        .says("- False")
        .says("+ True")
        .says("CPU time");
}

#[test]
fn the_same_behaviour_exits_0() {
    assert_eq!(
        diff("..", "print(tiny.BUG)", "--json").exits(0).json()["differs"],
        false
    );
}

#[test]
fn another_exception_with_the_same_exit_code_differs() {
    diff(".X", "raise KeyError(tiny.BUG)", "")
        .exits(1)
        .says("- KeyError: False")
        .says("+ KeyError: True");
}

#[test]
fn output_that_varies_is_unstable_and_not_changed() {
    let result = diff(".X", "print(os.urandom(8))", "--json").exits(3).json();
    assert_eq!(
        (&result["differs"], &result["unstable"]),
        (&json!(false), &json!(true))
    );
}

#[test]
fn a_line_that_varies_hides_no_other() {
    diff(".X", "print(os.urandom(8)); print(tiny.BUG)", "")
        .exits(1)
        .says("+ True")
        .says("unstable");
}

#[test]
fn one_run_of_each_is_not_enough_for_a_change() {
    diff("..", "print(os.urandom(8))", "--runs 1")
        .exits(3)
        .says("unstable");
}

#[test]
fn a_script_that_is_broken_on_both_compares_nothing() {
    diff("..", "import absent", "")
        .exits(3)
        .says("cannot compare");
}

#[test]
fn a_file_that_is_missing_on_both_compares_nothing() {
    diff("..", "open('absent.txt')", "")
        .exits(3)
        .says("--file PATH");
}

#[test]
fn stderr_that_varies_is_said_not_to_be_compared() {
    diff(".X", "print(os.urandom(8), tiny.BUG, file=sys.stderr)", "")
        .says("stderr differs between the runs");
}

#[test]
fn it_takes_two_releases() {
    with("...", "")
        .probe("diff tiny@1.0,1.1,1.2 --script s.py")
        .exits(2)
        .says("tiny@A,B");
}

#[test]
fn bisect_finds_each_change() {
    let found = with("...XXXX!!!", "print(tiny.BUG)")
        .probe("bisect tiny --script s.py --json")
        .exits(0)
        .json();
    assert_eq!(
        fields(&found["changed"], &["from", "to"]),
        json!([["1.2", "1.3"], ["1.6", "1.7"]])
    );
}

#[test]
fn bisect_finds_no_change_in_noise() {
    let found = with("..XX", "print(os.urandom(8))")
        .probe("bisect tiny --script s.py --json")
        .exits(3)
        .json();
    assert_eq!(found["changed"], json!([]));
}

#[test]
fn a_sweep_groups_releases_by_behaviour() {
    let world = with(".XX.", "print(tiny.BUG)");
    world
        .probe("sweep tiny --script s.py")
        .exits(0)
        .says("behaviour A: 1.0, 1.3")
        .says("behaviour B: 1.1, 1.2");
    world
        .probe("report --format html")
        .exits(0)
        .says("<span class=\"added\">  + True");
}

#[test]
fn the_page_plots_what_a_claim_reads() {
    let world = with(".X", "kept = b'x' * (100_000_000 if tiny.BUG else 1)");
    world
        .probe("sweep tiny --script s.py --bug 'run.peak_memory > 8e7'")
        .exits(0);
    let page = world
        .probe("report --format html")
        .exits(0)
        .says("Peak memory by release");
    page.says("class=\"bar-reproduced\" width=\"100.0%\"")
        .never_says("CPU time by release");
}
