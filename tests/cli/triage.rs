//! From a report's text to its answer.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ROOT, Ran, Run, World, fields, sdist, wheel};

pub const RAISES: &str = "Halving fails in tiny 1.1\n\n```python\nimport tiny\ntiny.half(3)\n```\n\nValueError: 3 is odd\n";

/// Releases 1.0, 1.1, … a year apart. `X` raises, `W` gives a wrong value, `.` is clean, and `!`
/// fails in another way.
pub fn world_of(history: &str) -> World {
    let world = World::with("");
    for (at, state) in history.chars().enumerate() {
        let body = match state {
            'X' => "raise ValueError(f'{n} is odd')",
            'W' => "return 0",
            '!' => "raise KeyError(n)",
            _ => "return n // 2",
        };
        let code = format!("def half(n):\n    {body}\ndef same(n):\n    return n\n");
        let release = wheel("tiny", &format!("1.{at}"), &code, &[], &[]);
        world
            .index
            .add(release.on(&format!("{}-01-01", 2024 + at / 2)));
    }
    world
}

fn triage(world: &World, report: &str, flags: &str) -> Ran {
    world.write("report.md", report);
    world.probe(&format!("triage report.md --package tiny {flags}"))
}

fn answer(history: &str, report: &str) -> Value {
    let ran = triage(&world_of(history), report, "--json");
    let found = ran.json()["triage"].clone();
    let is_open = matches!(
        found["status"].as_str(),
        Some("inconclusive" | "needs_info")
    );
    ran.exits(if is_open { 3 } else { 0 });
    found
}

#[track_caller]
fn assert_inconclusive(history: &str, report: &str, because: &str) {
    let found = answer(history, report);
    let comment = found["comment"].as_str().unwrap();
    assert_eq!(found["status"], "inconclusive", "{comment}");
    assert!(comment.contains(because), "{comment}");
}

fn bounds(found: &Value) -> Value {
    json!([found["status"], found["introduced"], found["fixed"]])
}

#[test]
fn a_fixed_bug_gets_its_range_and_report_gives_the_same_comment() {
    let world = world_of(".XX..");
    let comment = triage(&world, RAISES, "").exits(0).stdout;
    let (above, _) = comment.split_once("<details>").unwrap();
    assert_eq!(
        above,
        "**Confirmed, and since fixed.** I get this on tiny 1.1. It began in that release.\n\
         It is fixed in 1.3.\n\n\
         | tiny | Python | result |\n|---|---|---|\n| 1.0 | 3.12 | works |\n\
         | 1.1 (reported) | 3.12 | fails: `ValueError: 3 is odd` |\n\
         | 1.2 | 3.12 | fails: `ValueError: 3 is odd` |\n\
         | 1.3 | 3.12 | works |\n| 1.4 (newest) | 3.12 | works |\n\n"
    );
    assert_eq!(
        world.probe("report --format comment").exits(0).stdout,
        comment
    );
}

#[test]
fn a_bug_in_the_newest_release_is_confirmed() {
    assert_eq!(
        bounds(&answer(".XX", RAISES)),
        json!(["confirmed", "1.1", null])
    );
}

#[test]
fn a_bug_that_came_back_is_confirmed_from_its_return() {
    assert_eq!(
        bounds(&answer(".X..XX", RAISES)),
        json!(["confirmed", "1.4", null])
    );
}

#[test]
fn a_newest_release_that_fails_otherwise_is_not_a_fix() {
    let found = answer(".X!", RAISES);
    assert_eq!(found["status"], "confirmed");
    assert!(
        found["comment"]
            .as_str()
            .unwrap()
            .contains("cannot say if it is fixed")
    );
}

#[test]
fn a_bug_of_another_release_is_not_reproduced_where_it_was_reported() {
    let report = RAISES.replace("1.1", "1.0") + "\nSeen on 2024-06-01.";
    let world = world_of(".X..");
    let found = triage(&world, &report, "--json").exits(0).json();
    assert_eq!(
        bounds(&found["triage"]),
        json!(["not_reproduced", "1.1", null])
    );
}

#[test]
fn a_clean_run_alone_refutes_nothing() {
    assert_inconclusive("...", RAISES, "my set-up may differ");
}

const WRONG_VALUE: &str =
    "tiny 1.1 halves badly\n\n```\nhalf(4)\n```\nIt gives `0` instead of `2`.";

#[test]
fn a_fragment_gets_its_imports_and_its_value_is_echoed() {
    let found = answer(".W.", WRONG_VALUE);
    assert_eq!(bounds(&found), json!(["fixed", "1.1", "1.2"]));
    let script = found["script"].as_str().unwrap();
    assert!(
        script.ends_with("from tiny import half\n\nprint(repr(half(4)))\n"),
        "{script}"
    );
    assert!(
        found["assumed"]
            .to_string()
            .contains("from tiny import half")
    );
}

#[test]
fn the_expected_output_refutes_the_report() {
    assert_eq!(answer("..", WRONG_VALUE)["status"], "not_reproduced");
}

#[test]
fn the_expected_output_refutes_nothing_of_another_system_or_a_development_build() {
    let report = format!("{WRONG_VALUE}\n\nIt happens only on Windows.");
    assert_inconclusive("..", &report, "another system");
    assert_inconclusive("..", &WRONG_VALUE.replace("1.1", "1.2.dev0"), "may differ");
}

#[test]
fn a_symptom_that_the_example_makes_itself_is_never_confirmed() {
    let raising = RAISES.replace("tiny.half(3)", "raise ValueError('3 is odd')");
    assert_eq!(answer("..", &raising)["status"], "not_the_package");
    let printing = "```\nimport tiny\nprint('corrupted')\n```\nIt prints `corrupted`, but should print `fine`.";
    assert_eq!(answer("..", printing)["status"], "not_the_package");
}

#[test]
fn a_symptom_with_no_part_for_the_package_is_never_confirmed() {
    let report = "```\nimport json\njson.loads('')\n```\nJSONDecodeError: Expecting value: line 1";
    assert_eq!(answer("..", report)["status"], "not_the_package");
}

#[test]
fn a_handler_that_hides_the_lack_of_a_network_is_seen_through() {
    let report = "```\nimport tiny, socket\ntry:\n    socket.getaddrinfo(tiny.same('shop.invalid'), 80)\n    print('up')\n\
                  except Exception:\n    print('down')\n```\nIt prints `down`, but should print `up`.";
    assert_inconclusive("..", report, "no network");
}

#[test]
fn a_common_message_from_another_function_is_not_the_reports() {
    let report = "```\nimport tiny\ntiny.half(3)\n```\n```\n  File \"tiny.py\", line 9, in lookup\nKeyError: 3\n```";
    assert_inconclusive("!", report, "another place");
}

#[test]
fn an_error_that_should_be_raised_is_looked_for() {
    let report = "tiny 1.0\n```\nimport tiny\ntiny.half(3)\n```\nThis should raise a `ValueError`.";
    assert_eq!(bounds(&answer(".X", report)), json!(["fixed", null, "1.1"]));
    assert_eq!(answer("XX", report)["status"], "not_reproduced");
}

#[test]
fn an_output_of_another_system_is_not_confirmed_from_linux() {
    assert_inconclusive(
        "WW",
        &WRONG_VALUE.replace("badly", "badly on Windows"),
        "may be the right one",
    );
}

#[test]
fn a_check_that_no_release_passes_is_said_to_be_the_reporters_own() {
    let found = answer("..", "```\nimport tiny\nassert tiny.half(4) == 3\n```");
    assert!(
        found["comment"]
            .as_str()
            .unwrap()
            .contains("example's own check")
    );
}

#[test]
fn names_are_looked_up_on_the_python_of_the_day_if_todays_cannot_import_the_package() {
    let world = World::with("");
    let old = "import distutils\ndef half(n):\n    return 0";
    world
        .index
        .add(wheel("tiny", "1.1", old, &[], &[]).on("2021-01-01"));
    let found = triage(&world, WRONG_VALUE, "--quick --json")
        .exits(0)
        .json();
    assert_eq!(
        json!([found["triage"]["status"], found["triage"]["python"]]),
        json!(["as_described", "3.9"])
    );
}

#[test]
fn a_name_that_nothing_defines_is_asked_for() {
    let report = RAISES.replace("half(3)", "half(my_number)");
    assert_inconclusive("XX", &report, "the lines that define `my_number`");
}

#[test]
fn a_transcript_that_ends_with_a_control_is_not_said_to_be_unfixed() {
    let report = "tiny 1.0\n```\n>>> import tiny\n>>> tiny.half(4)\n0\n>>> tiny.same(4)\n4\n```";
    let found = answer("W.", report);
    assert_eq!(bounds(&found), json!(["changed", null, null]));
    assert!(
        found["comment"]
            .as_str()
            .unwrap()
            .contains("does not say which of its outputs is wrong")
    );
    assert_eq!(answer("WW", report)["status"], "as_described");
}

#[test]
fn a_wished_for_output_that_a_later_release_prints_is_no_bug() {
    let report = "tiny 1.0\n```\n>>> import tiny\n>>> tiny.half(4)\n2\n```";
    assert_inconclusive("W.", report, "does not show");
}

#[test]
fn a_failing_test_is_the_bug() {
    let world = World::with("");
    let report = "This test fails on click 8.3.1:\n```\nimport click\n\ndef test_alone():\n    \
                  option = click.Option(['-c'], is_flag=False, flag_value='a', default='b')\n    \
                  click.Command('ls', params=[option]).make_context('ls', ['-c'])\n```";
    world.write("report.md", report);
    let found = world
        .real("triage report.md --date 2025-12-01 --json")
        .exits(0)
        .json();
    assert_eq!(bounds(&found["triage"]), json!(["fixed", "8.3.0", "8.3.2"]));
}

#[test]
fn the_manuals_report_gets_the_manuals_answer() {
    let world = World::with("");
    let comment = world
        .real(&format!("triage {ROOT}/docs/examples/report.md"))
        .exits(0)
        .stdout;
    let manual = fs::read_to_string(format!("{ROOT}/README.md")).unwrap();
    for line in comment.lines().take(8) {
        assert!(manual.contains(line), "{line}");
    }
}

#[test]
fn commands_run_beside_their_files_and_the_saved_probe_runs_again() {
    let world = World::with_a_command();
    let report = "Halving a file fails\n\n`n.txt`:\n```\n3\n```\n```console\n$ pip install tiny==1.0\n$ halve n.txt\n\
                  Traceback (most recent call last):\n  ...\nValueError: 3 is odd\n```";
    let found = triage(&world, report, "--json").exits(0).json();
    assert_eq!(bounds(&found["triage"]), json!(["fixed", null, "1.1"]));
    assert_eq!(
        found["triage"]["probe"],
        "probes/tiny/halving-file-fails.txt"
    );
    world
        .probe("run tiny@1.0 --probe halving-file-fails --expect reproduced")
        .exits(0);
}

#[test]
fn a_dependency_that_broke_it_is_named_with_the_pin_that_helps() {
    let world = World::with("");
    let using = "import dep\ndep.old()";
    for (name, version, code, day) in [
        ("dep", "1.0", "def old(): pass", "2024-01-01"),
        ("tiny", "1.0", using, "2024-02-01"),
        ("dep", "1.1", "def old(): pass", "2024-03-01"),
        ("dep", "2.0", "", "2024-04-01"),
        ("dep", "2.1", "", "2024-05-01"),
        ("tiny", "1.1", "import dep", "2024-06-01"),
    ] {
        let requires = Vec::from_iter((name == "tiny").then_some("dep"));
        world
            .index
            .add(wheel(name, version, code, &requires, &[]).on(day));
    }
    let report = "    import tiny\n\nAttributeError: module 'dep' has no attribute 'old'\n\n    tiny==1.0\n    dep==2.0\n";
    let found = triage(&world, report, "--json").exits(0).json();
    assert_eq!(bounds(&found["triage"]), json!(["fixed", null, "1.1"]));
    assert_eq!(
        found["records"][0]["experiment"]["constraints"],
        json!(["dep==2.0"])
    );
    let culprit = &found["culprits"][0];
    assert_eq!(
        json!([culprit["name"], culprit["from"], culprit["to"]]),
        json!(["dep", "1.1", "2.0"])
    );
    assert!(
        found["triage"]["comment"]
            .as_str()
            .unwrap()
            .contains("**Workaround:** install `dep<2.0`.")
    );
}

#[test]
fn a_release_with_no_change_gets_no_credit_for_what_a_dependency_ended() {
    let world = World::with("");
    let halving = "import dep\ndef half(n):\n    return dep.half(n)";
    for (name, version, code, day) in [
        (
            "dep",
            "1.0",
            "def half(n): raise ValueError(f'{n} is odd')",
            "2024-01-01",
        ),
        ("tiny", "1.1", halving, "2024-02-01"),
        ("dep", "2.0", "def half(n): return n // 2", "2024-03-01"),
        ("tiny", "1.2", halving, "2024-04-01"),
    ] {
        let requires = Vec::from_iter((name == "tiny").then_some("dep"));
        world
            .index
            .add(wheel(name, version, code, &requires, &[]).on(day));
    }
    let ran = triage(&world, RAISES, "--date 2024-02-15 --json").exits(0);
    let found = ran.json();
    assert_eq!(bounds(&found["triage"]), json!(["changed", null, null]));
    assert_eq!(
        fields(&found["culprits"], &["name", "to"]),
        json!([["dep", "2.0"]])
    );
    ran.says("A newer dependency ends it, even on tiny 1.1: dep 2.0 (1.0 has it).");
}

#[test]
fn prose_gets_a_request_and_none_of_its_mentions() {
    let found = answer(".", "It looks odd. cc @everyone, same as #12 <img src=x>");
    assert_eq!(found["status"], "needs_info");
    assert_eq!(found["missing"].as_array().unwrap().len(), 3);
    assert!(!found["comment"].as_str().unwrap().contains(['@', '#', '<']));
}

#[test]
fn what_a_report_or_its_code_says_stays_text() {
    let report = "# @team see #12 </details> now\n```\nimport tiny\nraise KeyError('@team | #12 ``` </details>')\n```\nValueError: 3 is odd";
    let comment = answer(".", report)["comment"].as_str().unwrap().to_owned();
    let mut outside_code = String::new();
    let mut is_in_a_block = false;
    for event in pulldown_cmark::Parser::new_ext(&comment, pulldown_cmark::Options::ENABLE_TABLES) {
        use pulldown_cmark::{Event, Tag, TagEnd};
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_a_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_a_block = false,
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !is_in_a_block => {
                outside_code += &text
            }
            _ => {}
        }
    }
    assert!(
        comment.contains("@team") && !outside_code.contains(['@', '#']),
        "{comment}"
    );
    assert_eq!(outside_code.matches("</details>").count(), 1);
}

#[test]
fn a_report_sets_no_limit_reads_no_host_file_and_names_no_index() {
    let world = world_of("X");
    world.write("secret.txt", "hunter2");
    let report = "```\n$ pip install --index-url http://127.0.0.1:9/simple ./secret.txt\n```\n\
                  ```\n# /// script\n# [tool.probe]\n# files = ['secret.txt']\n# [tool.probe.sandbox]\n# memory = '8g'\n# ///\n\
                  import tiny\ntiny.half(3)\n```\nValueError: 3 is odd";
    let ran = triage(&world, report, "--json")
        .exits(0)
        .never_says("hunter2");
    assert_eq!(
        ran.json()["records"][0]["experiment"]["sandbox"]["memory"],
        1 << 30
    );
}

#[test]
fn it_works_in_a_checkout_of_the_package() {
    let world = world_of("XX");
    world.write("tiny/__init__.py", "raise SystemExit('the host')");
    triage(&world, RAISES, "--quick")
        .exits(0)
        .says("**I see what you describe.**");
}

#[test]
fn an_edited_probe_is_never_overwritten() {
    let world = world_of("XX");
    let path = "probes/tiny/halving-fails-in-tiny.py";
    triage(&world, RAISES, "--quick").exits(0).says(path);
    triage(&world, RAISES, "--quick").exits(0).says(path);
    world.write(path, "# mine");
    triage(&world, RAISES, "--quick")
        .exits(0)
        .says("halving-fails-in-tiny-2.py");
    assert_eq!(fs::read_to_string(world.path(path)).unwrap(), "# mine");
}

#[test]
fn quick_tests_only_the_reported_release_and_the_newest() {
    let found = triage(&world_of(".XX.."), RAISES, "--quick --json")
        .exits(0)
        .json();
    assert_eq!(bounds(&found["triage"]), json!(["fixed", null, null]));
    let records = found["records"].as_array().unwrap();
    assert!(
        records
            .iter()
            .all(|record| record["version"] == "1.1" || record["version"] == "1.4")
    );
}

#[test]
fn a_plan_runs_and_saves_nothing() {
    let world = world_of(".X");
    world.write("report.md", RAISES);
    let planned = world.probe("triage report.md --plan").exits(0);
    planned
        .says("would run this with tiny 1.1")
        .says("fails-with = \"ValueError: 3 is odd\"");
    assert!(!world.path("evidence").exists() && !world.path("probes").exists());
}

#[test]
fn a_report_reads_the_same_however_it_was_saved() {
    let world = world_of(".X");
    let utf16 = Vec::from_iter(
        format!("\u{feff}{RAISES}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes),
    );
    let plan = triage(&world, RAISES, "--plan").exits(0).stdout;
    for saved in [RAISES.replace('\n', "\r\n").into_bytes(), utf16] {
        world.write("saved.md", saved);
        let mut command = world.command("triage - --package tiny --plan");
        let ran = command
            .stdin(fs::File::open(world.path("saved.md")).unwrap())
            .ran();
        assert_eq!(ran.exits(0).stdout, plan);
    }
}

#[test]
fn bad_input_names_its_cause() {
    let world = world_of(".");
    triage(&world, " \n", "").exits(2).says("is empty");
    triage(&world, "\0\x01", "").exits(2).says("is not text");
    triage(&world, RAISES, "--date soon")
        .exits(2)
        .says("is not a date");
    world
        .probe("triage https://example.invalid/a")
        .exits(2)
        .says("not one of an issue");
}

#[test]
fn an_issue_is_fetched_and_the_token_goes_only_to_its_own_server() {
    let world = world_of(".X");
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", server.server_addr());
    let serving = std::thread::spawn(move || {
        [(); 2].map(|()| {
            let request = server.recv().unwrap();
            let has_token = request
                .headers()
                .iter()
                .any(|header| header.value == "Bearer secret");
            let seen = (request.url().to_owned(), has_token);
            let issue =
                json!({"title": "It fails", "body": RAISES, "created_at": "2025-01-01T00:00:00Z"});
            request
                .respond(tiny_http::Response::from_string(issue.to_string()))
                .unwrap();
            seen
        })
    });
    for own_server in ["https://example.invalid", &origin] {
        let mut command = world.command(&format!("triage {origin}/o/tiny/issues/7 --plan"));
        command
            .env("GITHUB_TOKEN", "secret")
            .env("GITHUB_SERVER_URL", own_server)
            .env("GITHUB_API_URL", &origin);
        command
            .ran()
            .exits(0)
            .says(&format!("source-url = \"{origin}/o/tiny/issues/7\""));
    }
    let wanted = [
        ("/api/v3/repos/o/tiny/issues/7".into(), false),
        ("/repos/o/tiny/issues/7".into(), true),
    ];
    assert_eq!(serving.join().unwrap(), wanted);
}

#[test]
fn a_written_probes_comment_has_its_workaround_and_none_of_our_words() {
    let world = World::with(".XX");
    world.probe("bisect tiny@1.1 --script p.py").exits(0);
    let comment = world.probe("report tiny --format comment").exits(0).stdout;
    let (above, _) = comment.split_once("<details>").unwrap();
    assert!(
        above.starts_with(
            "**Confirmed.** I get this on tiny 1.2. It began in 1.1. The example works in 1.0.\n"
        ),
        "{above}"
    );
    assert!(above.contains("**Workaround:** be careful"));
    assert!(
        !["cell", "symptom", "sha256", "trial"]
            .iter()
            .any(|word| above.contains(word))
    );
}

#[test]
fn source_archives_from_the_days_of_python_2_are_not_built() {
    let world = world_of("XX");
    let for_python_2 = sdist("tiny", "0.1", &[("setup.py", "print 'tiny'")]);
    world.index.add(for_python_2.on("2009-01-01"));
    let found = triage(&world, RAISES, "--json").exits(0).json();
    assert_eq!(
        bounds(&found["triage"]),
        json!(["as_described", null, null])
    );
    let tested = fields(&found["records"], &["version"]).to_string();
    assert!(
        tested.contains("1.0") && !tested.contains("0.1"),
        "{tested}"
    );
}

#[test]
fn a_release_with_another_output_is_not_said_to_be_right() {
    let report = "Wrong half in tiny 1.1\n\n```python\nimport tiny\nprint([tiny.half(4)])\n```\n\n\
        Actual output:\n\n```\n[0]\n```\n";
    triage(&world_of(".W."), report, "")
        .exits(0)
        .says("It began in that release. In 1.0 the output is another")
        .says("It does not show in 1.2, but that may be no fix")
        .never_says("Confirmed");
}

#[test]
fn an_error_whose_message_starts_on_a_new_line_is_quoted_with_it() {
    let world = world_of(".X");
    let code = "def half(n): raise TypeError('\\nno more halves')";
    world
        .index
        .add(wheel("tiny", "1.2", code, &[], &[]).on("2025-01-01"));
    triage(&world, RAISES, "")
        .exits(0)
        .says("stops: `TypeError: no more halves`");
}

#[test]
fn a_bug_that_came_back_is_not_said_to_begin_after_the_reporters_release() {
    triage(&world_of(".X.XX"), RAISES, "")
        .exits(0)
        .says("I get this on tiny 1.1. It is gone in 1.2, and back in 1.3.");
}

mod slow {
    use super::*;

    #[test]
    fn when_the_budget_runs_out_it_gives_what_it_knows() {
        let world = world_of("XX");
        world.index.add(wheel(
            "tiny",
            "1.2",
            "import time\ntime.sleep(1000)",
            &[],
            &[],
        ));
        // With everything up to the newest release in the store, the budget is not a matter of speed.
        triage(&world, RAISES, "--quick --timeout 3 --no-save").exits(0);
        let found = triage(&world, RAISES, "--budget 20 --json").exits(0).json();
        assert_eq!(
            json!([
                found["triage"]["status"],
                found["triage"]["ran_out_of_time"]
            ]),
            json!(["as_described", true])
        );
        assert!(
            found["triage"]["comment"]
                .as_str()
                .unwrap()
                .contains("did not get to the newest release, 1.2")
        );
    }
}
