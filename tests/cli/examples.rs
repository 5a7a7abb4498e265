//! `triage --example`: somebody else's script, held to the report's symptom.

use serde_json::{Value, json};

use crate::support::{World, picked};
use crate::triage::world_of;

pub const SHOWS_AN_ERROR: &str =
    "Halving fails in tiny 1.1\n\nAny odd number will do. I get\n\nValueError: 3 is odd\n";
pub const IN_WORDS: &str = "Halving is off in tiny 1.1\n\nThe half of an even number comes out as zero. It was fine before.\n";
pub const HALVES: &str = "import tiny\nprint(tiny.half(3))";
pub const QUOTE: &str = "# Report: \"The half of an even number comes out as zero\"";

pub fn with_header(lines: &[&str], code: &str) -> String {
    let header = lines.join("\n# ");
    format!("# /// script\n# [tool.probe]\n# {header}\n# ///\n{code}")
}

pub fn stating_the_symptom() -> String {
    with_header(
        &["prints = '0'", "should-print = '2'"],
        &format!("{QUOTE}\nimport tiny\nprint(tiny.half(4))"),
    )
}

fn answer(world: &World, report: &str, example: &str, flags: &str) -> Value {
    world.write("report.md", report);
    world.write("example", example);
    let line = format!("triage report.md --example example --json {flags}");
    world.probe(&line).json()["triage"].take()
}

#[test]
fn the_comment_says_whose_example_it_is_and_report_gives_the_same() {
    let world = world_of(".X.");
    let found = answer(&world, SHOWS_AN_ERROR, HALVES, "");
    assert_eq!(
        picked(&found, "status author introduced fixed"),
        json!(["fixed", "user", "1.1", "1.2"])
    );
    let comment = found["comment"].as_str().unwrap();
    let (above, _) = comment.split_once("| tiny").unwrap();
    assert!(above.contains("not the reporter's: the user"), "{comment}");
    assert_eq!(world.probe("report --format comment").stdout, comment);
}

#[test]
fn it_can_be_any_form_of_probe() {
    let report = SHOWS_AN_ERROR.replace("1.1", "1.0");
    for example in [
        ">>> import tiny\n>>> tiny.half(3)\n1",
        "echo 3 > n\nhalve n",
        "$ echo 3 > n\n$ halve n\n",
        &with_header(&["command = 'halve three'"], ""),
    ] {
        let world = World::with_a_command();
        world.write("three", "3");
        let found = answer(&world, &report, example, "--file three --quick");
        assert_eq!(found["status"], "fixed", "{example}\n{}", found["comment"]);
    }
}

#[test]
fn it_can_be_a_file_of_tests() {
    let world = World::with("");
    world.write(
        "report.md",
        "click 8.3.1 wants a value\n\nBadOptionUsage: Option '--size' requires an argument.",
    );
    world.write("t.py", crate::test_files::BARE_OPTION);
    let line = "triage report.md --example t.py --date 2025-12-01 --quick --json";
    let found = world.real(line).exits(0).json()["triage"].take();
    assert_eq!(picked(&found, "status author"), json!(["fixed", "user"]));
}

#[test]
fn a_programs_own_words_that_the_report_quotes_need_no_claim() {
    let world = World::with("");
    for (version, body) in [
        ("1.0", "sys.exit('Error: an odd number is refused')"),
        ("1.1", "pass"),
    ] {
        let code = format!("import sys\ndef half(n):\n    {body}");
        world
            .index
            .add(crate::support::wheel("tiny", version, &code, &[], &[]));
    }
    let report = "Odd\n\nWith 1.0 it exits with \"Error: an odd number is refused\" at once.";
    let example = "pip install tiny\npython app.py";
    world.write("report.md", report);
    world.write("e", example);
    world
        .probe("triage report.md --example e")
        .exits(3)
        .says("give it with --file");
    world.write("app.py", HALVES);
    let found = answer(&world, report, example, "--file app.py --package tiny@1.0");
    assert_eq!(found["status"], "fixed", "{}", found["comment"]);
}

#[test]
fn a_symptom_that_is_told_in_words_is_stated_by_quoting_them() {
    let found = answer(&world_of(".W."), IN_WORDS, &stating_the_symptom(), "");
    assert_eq!(
        picked(&found, "status quote"),
        json!(["fixed", "The half of an even number comes out as zero"])
    );
    let comment = found["comment"].as_str().unwrap();
    assert!(comment.contains("`The half of an even"), "{comment}");
}

#[test]
fn without_the_quote_it_settles_nothing_and_the_user_is_told_how() {
    let world = world_of(".W.");
    world.write("report.md", IN_WORDS);
    world.write("e.py", stating_the_symptom().replace(QUOTE, ""));
    world
        .probe("triage report.md --example e.py")
        .exits(3)
        .says("copy the report's sentence");
}

#[test]
fn an_example_cannot_choose_another_symptom_than_the_report_shows() {
    let report = format!("{IN_WORDS}\nValueError: 3 is odd\n");
    let found = answer(&world_of(".W."), &report, &stating_the_symptom(), "");
    assert_eq!(found["status"], "inconclusive", "{}", found["comment"]);
}

#[test]
fn a_sloppy_example_neither_confirms_a_report_nor_refutes_it() {
    let world = world_of("...");
    for example in [
        HALVES,
        "import tiny\ntiny.half(3)\nraise ValueError('3 is odd')",
        "import tiny\ndef half(n):\n    raise ValueError(f'{n} is odd')\ntiny.half = half\ntiny.half(3)",
        "import tiny\ntiny.half(3)\nif '1.1' in str(__import__('importlib.metadata').metadata.version('tiny')):\n    raise ValueError(f'{3} is odd')",
        "import tiny\ntry:\n    tiny.absent(3)\nexcept Exception:\n    print('ValueError: 3 is odd')",
    ] {
        let found = answer(&world, SHOWS_AN_ERROR, example, "");
        let comment = &found["comment"];
        assert_eq!(found["status"], "inconclusive", "{example}\n{comment}");
    }
}

#[test]
fn a_release_that_returns_the_same_error_as_a_value_does_not_work() {
    let world = World::with("");
    for (version, verb) in [("1.0", "return"), ("1.1", "raise")] {
        let code =
            format!("def half(n):\n    {verb} ValueError(f'{{n}} is odd, which is refused')");
        world
            .index
            .add(crate::support::wheel("tiny", version, &code, &[], &[]));
    }
    let report = SHOWS_AN_ERROR.replace("odd\n", "odd, which is refused\n");
    assert_eq!(answer(&world, &report, HALVES, "")["status"], "changed");
}

#[test]
fn the_right_output_of_an_authors_example_refutes_nothing() {
    let found = answer(&world_of("..."), IN_WORDS, &stating_the_symptom(), "");
    assert_eq!(found["status"], "inconclusive", "{}", found["comment"]);
}

#[test]
fn a_bare_check_counts_only_beside_a_release_that_passes_it() {
    let example = format!("{QUOTE}\nimport tiny\nassert tiny.half(4) == 2");
    for (history, status) in [("WW", "inconclusive"), (".W", "confirmed")] {
        let found = answer(&world_of(history), IN_WORDS, &example, "");
        assert_eq!(found["status"], status, "{}", found["comment"]);
    }
}

#[test]
fn the_users_files_and_credentials_stay_out_of_the_answer() {
    let world = world_of(".X");
    world.write("customers.txt", "3 Private Person");
    let example = with_header(
        &["env = { API_TOKEN = 'hunter2hunter2' }"],
        "import tiny\ntiny.half(int(open('customers.txt').read(1)))",
    );
    let found = answer(&world, SHOWS_AN_ERROR, &example, "--file customers.txt");
    let comment = found["comment"].as_str().unwrap();
    assert_eq!(found["status"], "confirmed", "{comment}");
    assert!(!comment.contains("Private Person"), "{comment}");
    assert!(!found.to_string().contains("hunter2"), "{found}");
}

#[test]
fn an_example_that_is_not_there_is_an_error() {
    let world = world_of(".");
    world.write("report.md", SHOWS_AN_ERROR);
    world
        .probe("triage report.md --example absent.py")
        .exits(2)
        .says("absent.py");
}
