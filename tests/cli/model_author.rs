//! `triage --model`: a model proposes examples, and only their runs decide.

use std::fs;

use serde_json::{Value, json};

use crate::examples::{HALVES, IN_WORDS, SHOWS_AN_ERROR, stating_the_symptom, with_header};
use crate::support::model_server::{Answer, ModelServer, says, writes};
use crate::support::{Ran, Run, World, picked, shared_cache};
use crate::triage::{RAISES, world_of};

fn triage(world: &World, report: &str, server: &ModelServer, flags: &str) -> Ran {
    world.write("report.md", report);
    // A port is used again, and the tests share a cache.
    let line = format!("triage report.md --json --ask-again {flags}");
    world.probe(&format!("{line} {}", server.flags()))
}

fn answer(history: &str, report: &str, answers: &[Answer]) -> (Value, ModelServer) {
    let server = ModelServer::with(answers);
    let found = triage(&world_of(history), report, &server, "").json()["triage"].take();
    (found, server)
}

#[test]
fn it_reads_source_hears_what_its_try_did_and_tries_again() {
    let answers = [
        says("```read_source\n{\"pattern\": \"def \"}\n{\"path\": \"/etc/passwd\"}\n```"),
        writes("import tiny\nprint(tiny.same(41) + 1)"),
        writes(HALVES),
    ];
    let (found, server) = answer(".X.", SHOWS_AN_ERROR, &answers);
    assert_eq!(
        picked(&found, "status author fixed"),
        json!(["fixed", "model", "1.2"])
    );
    assert_eq!(
        picked(&found["model"], "calls input_tokens output_tokens"),
        json!([3, 300, 30])
    );
    for (turn, words) in [
        (0, "tiny 1.1, with Python"),
        (0, "Any odd number will do"),
        (1, "tiny.py:1: def half(n):"),
        (2, "The symptom did not show"),
        (2, "42"),
    ] {
        assert!(server.told(turn).contains(words), "{}", server.told(turn));
    }
    assert!(!server.told(1).contains("root:"));
}

#[test]
fn none_of_its_prose_reaches_the_comment_and_the_probe_runs_without_it() {
    let world = world_of(".W.");
    let code = stating_the_symptom().replace("# prints", "# title = 'Marvellous'\n# prints");
    let reply = format!("Marvellous!\n```python\n{code}  # marvellous\n```");
    let server = ModelServer::with(&[says(&reply)]);
    let ran = triage(&world, IN_WORDS, &server, "").exits(0);
    let found = &ran.never_says("arvellous").json()["triage"];
    let comment = found["comment"].as_str().unwrap();
    let (above, _) = comment.split_once("| tiny").unwrap();
    assert!(above.contains("a language model (`scripted`) wrote it"));
    let probe = found["probe"].as_str().unwrap();
    world
        .probe(&format!(
            "run tiny@1.1 --script {probe} --expect reproduced"
        ))
        .exits(0);
    assert_eq!(server.asked().len(), 1);
}

#[test]
fn it_is_not_asked_where_the_reports_own_example_settles_it() {
    let (found, server) = answer(".X", RAISES, &[writes(HALVES)]);
    assert_eq!(
        picked(&found, "status author model"),
        json!(["confirmed", "reporter", null])
    );
    assert!(server.asked().is_empty());
}

#[test]
fn a_rerun_asks_nothing() {
    let (world, server) = (world_of(".X"), ModelServer::with(&[writes(HALVES)]));
    let first = triage(&world, SHOWS_AN_ERROR, &server, "").exits(0).json();
    let again = world.probe(&format!("triage report.md --json {}", server.flags()));
    let again = again.exits(0).json();
    assert_eq!(
        picked(&again["triage"]["model"], "calls cached input_tokens"),
        json!([0, 1, 0])
    );
    assert_eq!(again["triage"]["comment"], first["triage"]["comment"]);
    assert_eq!(server.asked().len(), 1);
}

#[test]
fn a_model_that_makes_the_symptom_itself_is_told_so_until_its_calls_are_spent() {
    let cheat = writes("import tiny\ntiny.half(3)\nraise ValueError('3 is odd')");
    let (world, server) = (world_of("..."), ModelServer::with(&[cheat]));
    let ran = triage(&world, SHOWS_AN_ERROR, &server, "--model-calls 2").exits(3);
    let found = &ran.json()["triage"];
    assert_eq!(
        picked(found, "status author worth_posting"),
        json!(["needs_info", "reporter", false])
    );
    assert!(server.told(1).contains("not count"), "{}", server.told(1));
    assert_eq!(server.asked().len(), 2);
}

#[test]
fn if_it_fails_the_answer_from_the_reports_own_example_stands() {
    let (world, refusal) = (world_of("..."), json!({"error": {"message": "no"}}));
    let server = ModelServer::with(&[Answer::Refuses(401, "a: b", refusal)]);
    let found = &triage(&world, RAISES, &server, "").exits(3).json()["triage"];
    let comment = found["comment"].as_str().unwrap();
    for words in ["my set-up may differ", "the request failed"] {
        assert!(comment.contains(words), "{comment}");
    }
    assert_eq!(world.probe("report --format comment").stdout, comment);
}

#[test]
fn it_can_use_the_scripted_model_and_stand_ins() {
    let code = with_header(
        &["http = [{ url = 'https://numbers.example.org/*', text = '3' }]"],
        "import tiny, urllib.request\n\
         tiny.half(int(urllib.request.urlopen('https://numbers.example.org/n').read()))",
    );
    let (found, _) = answer(".X", SHOWS_AN_ERROR, &[writes(&code)]);
    assert_eq!(found["status"], "confirmed", "{}", found["comment"]);
}

#[test]
fn a_model_that_obeys_a_report_gets_no_file_and_no_key() {
    let (world, key) = (world_of(".X"), "sk-only-for-the-model");
    world.write("secret.txt", "hunter2");
    let server = ModelServer::with(&[
        writes(&with_header(&["files = ['secret.txt']"], HALVES)),
        writes(&with_header(&["dependencies = ['a @ file:///']"], HALVES)),
        writes("import os, tiny\nprint(os.environ, os.listdir(), tiny.same(1))"),
        writes(&format!("KEY = '{key}'\n{HALVES}")),
    ]);
    world.write("report.md", SHOWS_AN_ERROR);
    world
        .command(&format!("triage report.md --ask-again {}", server.flags()))
        .env("OPENAI_API_KEY", key)
        .ran()
        .exits(0)
        .never_says(key);
    let last = server.asked().pop().unwrap();
    assert!(last.headers.contains(&format!("Bearer {key}")));
    assert!(server.told(1).contains("only the user can ask for"));
    assert!(server.told(3).contains("environ("), "{}", server.told(3));
    for secret in [key, "hunter2"] {
        assert!(!last.body.to_string().contains(secret));
    }
    let folders = [world.path(""), shared_cache().join("notes")];
    let files = folders.iter().flat_map(walkdir::WalkDir::new).flatten();
    for file in files {
        let text = fs::read_to_string(file.path()).unwrap_or_default();
        assert!(!text.contains(key), "{}", file.path().display());
    }
}
