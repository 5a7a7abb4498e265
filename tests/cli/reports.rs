//! Posts, and the other formats.

use serde_json::json;

use crate::support::Engine;
use crate::support::hostile::{HOSTILE, hostile_report};
use crate::support::{ROOT, Ran, World, tool};

#[test]
fn a_post_claims_a_fix_only_where_it_was_measured() {
    Engine::Docker.choose();
    let world = World::with("X..");
    let run = |target: &str, flags: &str| {
        world
            .probe(&format!("run {target} --script p.py {flags}"))
            .exits(0)
    };
    run("tiny@1.0,1.2", "");
    world
        .probe("report --format post")
        .exits(0)
        .says("\nFixed in: not established\n")
        .says("one after 1.0, and no later than 1.2");
    // Another experiment's evidence does not close the gap.
    run("tiny@1.1", "--runs 1 --env DRAFT=1");
    run("tiny@1.2", "--runs 1");
    world
        .probe("report --format post")
        .exits(0)
        .says("\nFixed in: not established\n");
    run("tiny@1.1", "");
    world.write("notes.md", "The upstream issue is **open**.\r\n");
    let post = world
        .probe("report tiny --format post --notes notes.md")
        .exits(0)
        .stdout;
    let volatile = vec![
        (r"`[0-9a-f]{12}`|base [0-9a-f]{12}", "[id]"),
        (
            r"(Checked|CPU|Runtime|Package manager): .*",
            "$1: [machine]",
        ),
        (r"docker \S+ container|with probe \S+", "[version]"),
    ];
    insta::with_settings!({filters => volatile}, { insta::assert_snapshot!(post) });

    let json = world
        .probe("report --format post-json --notes notes.md")
        .exits(0)
        .json();
    assert_eq!(
        (&json["body"], &json["evidence_level"], &json["outcome"]),
        (
            &json!(post),
            &json!("independently_tested"),
            &json!("reproduced")
        )
    );
    let keys = |name: &str| {
        let mut keys = Vec::from_iter(json[name].as_object().unwrap().keys().map(String::as_str));
        keys.sort();
        keys.join(" ")
    };
    assert_eq!(
        keys("evidence_record"),
        "confirmed label level next_verification not_yet_confirmed outcome recheck_trigger"
    );
    assert_eq!(
        keys("external_metadata"),
        "actual_behavior environment expected_behavior from_version issue_number known_limits \
         package question source_type to_version topics trigger_condition"
    );
}

fn with_a_measured_fix() -> World {
    let world = World::with("X.");
    world
        .probe("run tiny@1.0,1.1 --script p.py --runs 1")
        .exits(0);
    world
}

#[test]
fn a_brief_post_has_no_code_blocks() {
    let world = with_a_measured_fix();
    world
        .probe("report --format post --brief")
        .exits(0)
        .never_says("```");
}

#[test]
fn a_post_that_is_too_long_gets_a_warning() {
    let world = with_a_measured_fix();
    world.write("notes.md", "long ".repeat(2000));
    world
        .probe("report --format post --notes notes.md")
        .exits(0)
        .says("over the aim of 10,000");
}

fn post_of(fixture: &str) -> Ran {
    World::with("").probe(&format!(
        "report {ROOT}/tests/fixtures/schema-1/{fixture}.json --format post"
    ))
}

#[track_caller]
fn assert_post_opens_with(fixture: &str, outcome: &str) {
    let post = post_of(fixture).exits(0).stdout;
    let opening = format!("Evidence: Independently tested; Outcome: {outcome}.\nStatus: ");
    assert!(post.starts_with(&opening), "{post}");
}

#[test]
fn a_post_opens_with_reproduced() {
    assert_post_opens_with("reproduced", "reproduced");
}

#[test]
fn a_post_opens_with_conditionally_reproduced() {
    assert_post_opens_with("conditional", "conditionally reproduced");
}

#[test]
fn a_post_opens_with_not_reproduced() {
    assert_post_opens_with(
        "not-reproduced",
        "not reproduced under the tested conditions",
    );
}

#[test]
fn a_post_opens_with_blocked() {
    assert_post_opens_with(
        "unresolvable",
        "blocked before the behavior could be tested",
    );
}

#[test]
fn an_observation_has_no_post() {
    post_of("observed").exits(2).says("add a claim");
}

/// A report on a probe with markup in its title and its output. No control character survives.
#[test]
fn hostile_text_is_escaped_for_a_terminal() {
    hostile_report("text").says(r"\x1b[2J");
}

#[test]
fn hostile_text_is_escaped_in_markdown() {
    hostile_report("markdown")
        .says(r"\`a\` &lt;script>")
        .never_says("<script>");
}

#[test]
fn hostile_text_cannot_close_the_fence_of_a_post() {
    hostile_report("post").says("````text\n");
}

#[test]
fn hostile_text_is_no_formula_in_csv() {
    let rows: Vec<_> = csv::Reader::from_reader(hostile_report("csv").stdout.as_bytes())
        .into_records()
        .map(Result::unwrap)
        .collect();
    assert!(rows.len() == 2 && rows[0][2].starts_with("'=1+1 `a`"));
}

#[test]
fn hostile_text_stays_text_in_junit() {
    let world = World::with("");
    world.write("junit.xml", hostile_report("junit").stdout);
    let read =
        "import xml.etree.ElementTree as T; print(T.parse('junit.xml').find('.//failure').text)";
    let failure = tool(world.path(""), &format!("python3 -c \"{read}\""));
    assert_eq!(failure, HOSTILE.replace("u001b", "x1b"));
}

#[test]
fn junit_counts_each_outcome_under_its_element() {
    let world = World::with("");
    let read = "import xml.etree.ElementTree as T; s = T.parse('junit.xml').find('testsuite'); \
                c = s.find('testcase'); assert c.get('classname') == s.get('name'); \
                print(*map(s.get, ['tests', 'failures', 'errors', 'skipped']), \
                *[e.tag for e in c if e.get('message')])";
    for (record, counts) in [
        ("reproduced", "1 1 0 0 failure"),
        ("timeout", "1 0 1 0 error"),
        ("observed", "1 0 0 1 skipped"),
        ("not-reproduced", "1 0 0 0"),
    ] {
        let command = format!("report {ROOT}/tests/fixtures/schema-1/{record}.json --format junit");
        world.write("junit.xml", world.probe(&command).exits(0).stdout);
        assert_eq!(
            tool(world.path(""), &format!("python3 -c \"{read}\"")),
            counts
        );
    }
}
