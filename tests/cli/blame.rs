//! `blame` and `--vary`.

use serde_json::{Value, json};

use crate::support::{Ran, World, assert_factors_take_effect, fields, wheel};

/// `tiny` 1.0, whose bug is `condition` over the majors of dependencies that have each moved from 1
/// to 3.
fn world(condition: &str) -> World {
    let world = World::with("");
    world.index.add(wheel(
        "tiny",
        "1.0",
        &format!("import a, b, c, d\nBUG = {condition}"),
        &["a", "b", "c", "d"],
        &[],
    ));
    for major in 1..=3 {
        let (version, day) = (format!("{major}.0"), format!("{}-01-01", 2019 + major));
        for name in ["a", "b", "c", "d"] {
            // `a` drags `d` along, and must not be blamed for it.
            let requires = if name == "a" {
                format!("d>={version}")
            } else {
                "tiny".into()
            };
            world
                .index
                .add(wheel(name, &version, &format!("V = {major}"), &[&requires], &[]).on(&day));
        }
    }
    world
}

fn culprits(ran: &Ran) -> Value {
    fields(&ran.json()["culprits"], &["name", "from", "to"])
}

const BLAME: &str = "blame tiny@1.0 --script p.py --runs 1";

#[test]
fn one_culprit_is_named_proved_reused_and_reported() {
    let world = world("d.V >= 3");
    let ran = world.probe(&format!("{BLAME} --json")).exits(0);
    assert_eq!(
        (culprits(&ran), &ran.json()["constraints"]),
        (json!([["d", "2.0", "3.0"]]), &json!(["d<3.0"]))
    );
    let stored = world.record_paths().len();
    world
        .probe(BLAME)
        .exits(0)
        .says("d<3.0: a run with it was not_reproduced again");
    // Only the last trial is made again.
    assert_eq!(world.record_paths().len(), stored + 1);
    for format in ["post", "html"] {
        world
            .probe(&format!("report --format {format}"))
            .exits(0)
            .says("d from 2.0 to 3.0");
    }
    let paths = &ran.json()["paths"];
    let of_records = world
        .probe(&format!("blame {} {} --json", paths[0], paths[1]))
        .exits(0);
    assert_eq!(culprits(&of_records), culprits(&ran));
}

#[test]
fn two_dates_with_one_outcome_leave_nothing_to_blame() {
    let world = world("d.V >= 3");
    world
        .probe(&format!("{BLAME} --from 2020-06-01 --to 2021-06-01"))
        .exits(3)
        .says("the outcome is the same");
}

#[test]
fn two_that_crash_only_together_are_both_named() {
    let ran = world("1 / (b.V < 2 or c.V < 3) < 0")
        .probe(&format!("{BLAME} --json"))
        .exits(0);
    assert_eq!(
        (culprits(&ran), &ran.json()["after"]),
        (
            json!([["c", "2.0", "3.0"], ["b", "1.0", "2.0"]]),
            &json!("blocked (crashed)")
        )
    );
}

#[test]
fn the_time_zone_and_locale_take_effect() {
    let world = World::with("X");
    assert_factors_take_effect(&world, |arguments| world.probe(arguments));
    world
        .probe("report --format post")
        .exits(0)
        .says("Outcome: conditionally reproduced.")
        .says("the time zone flips the outcome");
}

#[test]
fn the_python_can_be_the_factor() {
    let ran = World::with("X").script(
        "import sys; print(sys.version_info.minor)",
        "--runs 1 --bug 'run.stdout.contains(\"13\")' --vary python --python 3.12,3.13",
    );
    let ran = ran
        .exits(0)
        .says("reproduced with 3.13; not reproduced with 3.12");
    assert!(
        ran.stdout
            .starts_with("◐ conditionally reproduced: tiny 1.0")
    );
}

#[test]
fn a_break_within_the_first_day_is_found() {
    let world = World::with("");
    world
        .index
        .add(wheel("tiny", "1.0", "from dep import BUG", &["dep"], &[]));
    world
        .index
        .add(wheel("dep", "1.0", "BUG = False", &[], &[]));
    world
        .index
        .add(wheel("dep", "2.0", "BUG = True", &[], &[]).on("2020-01-02"));
    assert_eq!(
        culprits(&world.probe(&format!("{BLAME} --json")).exits(0)),
        json!([["dep", "1.0", "2.0"]])
    );
}
