//! From a report to its conclusion and its comment, with no engine and no network.

use serde_json::{Value, json};

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::status::Status;
use crate::model::intake::sources::thread::Thread;
use crate::ops::fake::{FakeMachine, add_commit, raising, request, watched};
use crate::ops::releases::run::{RunRequest, run};
use crate::ops::session::Session;
use crate::ops::triage::operation::{TriageResult, triage};
use crate::ops::triage::request::TriageRequest;
use crate::report::comment::body::{LONGEST_COMMENT, comment};
use crate::report::json::TriageKeys;

const ERROR: &str = "ValueError: the check has failed";
const REPORT: &str = "It fails in app 1.1\n\n```python\nimport app\napp.check()\n```\n\nValueError: the check has failed\n";

/// Releases 1.0, 1.1, … of `app`. `X` raises the report's error, `!` another, and `.` none.
fn machine(history: &'static str) -> FakeMachine {
    let mut machine = FakeMachine::new(|run| {
        Ok(
            match history.as_bytes()[run.installed["app"].release()[1] as usize] {
                b'X' => raising(ERROR),
                b'!' => raising("KeyError: 'another'"),
                _ => watched(""),
            },
        )
    });
    for minor in 0..history.len() {
        machine.publish("app", &format!("1.{minor}"), &[]);
    }
    machine
}

/// Only `dep` 1.0 has the bug. The releases are published in the order given.
fn machine_with_a_dependency(releases: &[(&str, &str)]) -> FakeMachine {
    let mut machine = FakeMachine::new(|run| {
        Ok(match run.installed["dep"].release() {
            [1, 0] => raising(ERROR),
            _ => watched(""),
        })
    });
    for (name, version) in releases {
        machine.publish(name, version, if *name == "app" { &["dep"] } else { &[] });
    }
    machine
}

async fn triaged(session: &Session, report: &str, quick: bool) -> TriageResult {
    let request = TriageRequest {
        thread: Thread::of_text(report),
        target: Some("app".parse().unwrap()),
        name: Some("p".into()),
        quick,
        ..TriageRequest::default()
    };
    triage(session.search_parts(), &request).await.unwrap()
}

/// The status, `introduced`, `fixed` and `changed_in`.
fn answer(result: &TriageResult) -> Value {
    let keys = json!(TriageKeys::of(result, None).triage);
    json!([
        keys["status"],
        keys["introduced"],
        keys["fixed"],
        keys["changed_in"]
    ])
}

fn stored(session: &Session) -> (Conclusion, String) {
    let store = &session.store;
    let conclusion = store.conclusions(None, &[]).remove(0);
    let text = comment(&conclusion, &|summary| store.owned_record(summary)).unwrap();
    (conclusion, text)
}

#[track_caller]
fn assert_says(session: &Session, words: &str) {
    let (_, text) = stored(session);
    assert!(text.contains(words), "{text}");
}

#[tokio::test]
async fn a_fix_by_the_package_is_named() {
    let session = machine(".XX..").session();
    assert_eq!(
        answer(&triaged(&session, REPORT, false).await),
        json!(["fixed", "1.1", "1.3", null])
    );
    assert_says(&session, "It began in that release.\nIt is fixed in 1.3.");
}

#[tokio::test]
async fn a_blocked_release_before_the_fix_leaves_it_unnamed() {
    let session = machine(".X!.").session();
    assert_eq!(
        answer(&triaged(&session, REPORT, false).await),
        json!(["fixed", "1.1", null, null])
    );
    assert_says(
        &session,
        "It is gone in 1.3. The change came in one of the releases after 1.1.",
    );
}

const WITH_THE_OLD_DEPENDENCY: &str = "\n```\napp==1.1\ndep==1.0\n```\n";

#[tokio::test]
async fn a_release_with_no_change_gets_no_credit_for_what_a_dependency_ended() {
    let releases = [
        ("dep", "1.0"),
        ("app", "1.1"),
        ("dep", "2.0"),
        ("app", "1.2"),
    ];
    let report = format!("{REPORT}{WITH_THE_OLD_DEPENDENCY}");
    let session = machine_with_a_dependency(&releases).session();
    assert_eq!(
        answer(&triaged(&session, &report, false).await),
        json!(["changed", null, null, null])
    );
    assert_says(
        &session,
        "A newer dependency ends it, even on app 1.1: dep 2.0 (1.0 has it).",
    );
    assert_says(&session, "**Workaround:** install `dep==2.0`.");

    let session = machine_with_a_dependency(&releases).session();
    assert_eq!(
        triaged(&session, &report, true).await.status(),
        Some(Status::Changed)
    );
    assert_says(
        &session,
        "because of a change in its dependencies (dep 1.0 → 2.0)",
    );
}

#[tokio::test]
async fn a_dependency_that_ends_it_is_found_with_no_later_release_too() {
    let session =
        machine_with_a_dependency(&[("dep", "1.0"), ("app", "1.1"), ("dep", "2.0")]).session();
    let result = triaged(
        &session,
        &format!("{REPORT}{WITH_THE_OLD_DEPENDENCY}"),
        false,
    )
    .await;
    assert_eq!(result.status(), Some(Status::Changed));
    assert_says(&session, "dep 2.0 (1.0 has it)");
}

#[tokio::test]
async fn a_commit_that_is_run_later_is_one_more_row() {
    let session = machine(".XX").session();
    triaged(&session, REPORT, false).await;
    let (before, text) = stored(&session);
    add_commit(&session, &before.subject).unwrap();
    let (after, with_commit) = stored(&session);
    assert_eq!(after.status, Status::Confirmed);
    assert_eq!(text.split("\n\n").next(), with_commit.split("\n\n").next());
    assert_says(&session, "| commit `");
}

#[tokio::test]
async fn a_later_run_in_another_environment_leaves_the_answer_standing() {
    let session = machine(".XX.").session();
    let script = triaged(&session, REPORT, false).await.script.unwrap();
    let again = RunRequest {
        trials: request("app@1.2", &script),
        factors: Vec::new(),
        tries_hints: false,
    };
    run(session.search_parts(), &again).await.unwrap();
    assert_says(&session, "It is fixed in 1.3.");
}

#[tokio::test]
async fn a_clean_run_alone_refutes_nothing_and_is_not_worth_posting() {
    let session = machine("...").session();
    let result = triaged(&session, REPORT, false).await;
    assert_eq!(
        json!(TriageKeys::of(&result, None).triage)["reason"],
        "not_seen"
    );
    assert!(!result.is_worth_posting());
}

#[tokio::test]
async fn a_comment_fits_github_whatever_the_report_holds() {
    let session = machine(".XX").session();
    let imports =
        String::from_iter((0..3000).map(|number| format!("value_{number} = '<&*_[]>'\n")));
    triaged(
        &session,
        &REPORT.replace("app.check()", &format!("{imports}app.check()")),
        true,
    )
    .await;
    let (conclusion, text) = stored(&session);
    assert!(conclusion.status.is_seen() && text.chars().count() <= LONGEST_COMMENT);
}
