//! Operations from request to result, with no engine and no network.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::model::evidence::finding::Finding;
use crate::model::evidence::variation::Variation;
use crate::model::package::python::Python;
use crate::model::search::shard::Shard;
use crate::model::trial::factors::Factor;
use crate::model::trial::record::Unreleased;
use crate::model::trial::run::Captured;
use crate::ops::causes::blame::{BlameRequest, blame};
use crate::ops::fake::{FakeMachine, request};
use crate::ops::releases::bisect::{BisectRequest, bisect};
use crate::ops::releases::recheck::{RecheckRequest, recheck};
use crate::ops::releases::run::RunRequest;
use crate::ops::releases::sweep::{SweepRequest, SweepResult, sweep};
use crate::ops::session::Session;

const PROBE: &str = "# /// script\n# [tool.probe]\n# bug = 'bug'\n# ///\nimport app\n";

/// Releases 1.0, 1.1, … of `app`, of which the first `published` are out.
/// `X` is affected, `.` clean, and `!` crashes.
pub fn machine(history: &'static str, published: usize) -> FakeMachine {
    let mut machine = FakeMachine::new(|run| {
        let minor = run.installed["app"].release()[1] as usize;
        Ok(match history.as_bytes()[minor] {
            b'!' => Captured::printing("", 1),
            state => Captured::printing(&json!({"bug": state == b'X'}).to_string(), 0),
        })
    });
    for minor in 0..published {
        machine.publish("app", &format!("1.{minor}"), &[]);
    }
    machine
}

pub fn bounds(finding: &Finding) -> Value {
    let ranges = finding.affected.iter();
    ranges
        .map(|range| {
            let range = json!(range);
            json!([range["introduced"], range["fixed"], range["untested"]])
        })
        .collect()
}

pub fn sweep_of(target: &str) -> SweepRequest {
    SweepRequest {
        trials: request(target, PROBE),
        pre: false,
        sample: None,
        shard: Shard::WHOLE,
    }
}

pub async fn swept(session: &Session, target: &str) -> SweepResult {
    sweep(session.search_parts(), &sweep_of(target))
        .await
        .unwrap()
}

async fn news(session: &Session) -> Value {
    let result = recheck(session.search_parts(), &RecheckRequest::default()).await;
    let changes = result.unwrap().changes;
    changes
        .iter()
        .map(|change| json!([change.kind, change.version]))
        .collect()
}

#[tokio::test]
async fn a_sweep_finds_every_range() {
    let result = swept(&machine("X.!X.", 5).session(), "app").await;
    assert_eq!(
        bounds(&result.columns[0].finding),
        json!([[null, "1.1", []], ["1.3", "1.4", ["1.2"]]])
    );
}

#[tokio::test]
async fn a_bisect_finds_both_bounds_in_few_trials() {
    let session = machine("..........XXXXXXXXXX..........", 30).session();
    let request = BisectRequest {
        oldest: None,
        commits: None,
        trials: request("app@1.15", PROBE),
        pre: false,
    };
    let result = bisect(session.search_parts(), &request).await.unwrap();
    assert_eq!(
        bounds(&result.columns[0].finding),
        json!([["1.10", "1.20", []]])
    );
    assert!(result.batch.trials.len() < 15);
}

#[tokio::test]
async fn a_recheck_names_the_first_fixed_release() {
    let mut machine = machine("XX...", 1);
    swept(&machine.session(), "app").await;
    for version in ["1.1", "1.2", "1.3", "1.4"] {
        machine.publish("app", version, &[]);
    }
    assert_eq!(news(&machine.session()).await, json!([["fixed", "1.2"]]));
}

#[tokio::test]
async fn a_later_operation_in_one_session_reuses_what_an_earlier_one_made() {
    let session = machine("X..", 3).session();
    swept(&session, "app@1.0,1.1").await;
    let trials = swept(&session, "app").await.batch.trials;
    assert_eq!(
        Vec::from_iter(trials.iter().map(|trial| trial.reused)),
        [true, true, false]
    );
}

#[tokio::test]
async fn a_blame_names_the_release_of_a_dependency() {
    let mut machine = FakeMachine::new(|run| {
        let bug = run.installed["dep"].release()[0] >= 3;
        Ok(Captured::printing(&json!({"bug": bug}).to_string(), 0))
    });
    machine.publish("dep", "1.0", &[]);
    machine.publish("app", "1.0", &["dep"]);
    for version in ["2.0", "3.0", "4.0"] {
        machine.publish("dep", version, &[]);
    }
    let session = machine.session();
    let request = BlameRequest::Dates {
        trial: Box::new(request("app@1.0", PROBE)),
        from: None,
        to: None,
    };
    let result = blame(session.search_parts(), &request).await.unwrap();
    assert_eq!(
        (result.inconclusive, result.blame.constraints),
        (None, vec!["dep<3.0".into()])
    );
}

#[tokio::test]
async fn an_outage_leaves_no_record() {
    let mut machine = machine("X", 0);
    machine.publish("app", "1.0", &["dep"]);
    machine.index.down.insert("dep".into());
    let batch = swept(&machine.session(), "app").await.batch;
    assert_eq!(
        (batch.failures.len(), machine.storage.records.borrow().len()),
        (1, 0)
    );
}

#[tokio::test]
async fn varying_names_only_the_factor_that_matters() {
    let mut machine = FakeMachine::new(|run| {
        let bug = run.script.contains("import app")
            && run.python.minor == 13
            && !run.job.env.contains_key("TZ");
        Ok(Captured::printing(&json!({"bug": bug}).to_string(), 0))
    });
    machine.publish("app", "1.0", &[]);
    let session = machine.session();
    let request = RunRequest {
        tries_hints: false,
        trials: request("app@1.0", PROBE),
        factors: vec![Factor::Timezone, Factor::Python],
    };
    let result = crate::ops::releases::run::run(session.search_parts(), &request)
        .await
        .unwrap();
    let flips = result.plain[0]
        .variations
        .iter()
        .map(|variation| (variation.factor, variation.flips()));
    assert_eq!(
        Vec::from_iter(flips),
        [(Factor::Timezone, false), (Factor::Python, true)]
    );
}

async fn varied(machine: &FakeMachine, factor: Factor, pythons: &[u8]) -> Vec<Variation> {
    let session = machine.session();
    let mut trials = request("app@1.0", PROBE);
    trials.pythons = pythons
        .iter()
        .map(|minor| Python { minor: *minor })
        .collect();
    let request = RunRequest {
        tries_hints: false,
        trials,
        factors: vec![factor],
    };
    let result = crate::ops::releases::run::run(session.search_parts(), &request).await;
    let mut variations = session.store.conclusions(None, &[]).remove(0).variations;
    variations.extend(
        result
            .unwrap()
            .plain
            .into_iter()
            .flat_map(|plain| plain.variations),
    );
    variations
}

#[tokio::test]
async fn a_coin_is_not_taken_for_the_hash_seed() {
    // Three like results in a row give each setting a steady look.
    let tosses = std::cell::Cell::new(0);
    let mut machine = FakeMachine::new(move |_| {
        let bug = tosses.replace(tosses.get() + 1) / 6 % 2 == 0;
        Ok(Captured::printing(&json!({"bug": bug}).to_string(), 0))
    });
    machine.publish("app", "1.0", &[]);
    let variations = varied(&machine, Factor::Hashseed, &[]).await;
    assert!(!variations.is_empty() && !variations.iter().any(Variation::flips));
}

#[tokio::test]
async fn a_bug_of_one_python_is_not_put_down_to_the_time_zone() {
    let mut machine = FakeMachine::new(|run| {
        Ok(Captured::printing(
            &json!({"bug": run.python.minor == 13}).to_string(),
            0,
        ))
    });
    machine.publish("app", "1.0", &[]);
    let variations = varied(&machine, Factor::Timezone, &[12, 13]).await;
    assert!(variations.len() == 4 && !variations.iter().any(Variation::flips));
}

#[tokio::test]
async fn a_store_from_a_clock_that_ran_ahead_does_not_outrank_the_last_command() {
    let machine = machine("X.", 2);
    let today = machine.now.get();
    machine.now.set(today + SignedDuration::from_hours(1000));
    let other = SweepRequest {
        trials: request("app", &format!("{PROBE}pass")),
        pre: false,
        sample: None,
        shard: Shard::WHOLE,
    };
    let session = machine.session();
    sweep(session.search_parts(), &other).await.unwrap();
    machine.now.set(today);
    let own = swept(&machine.session(), "app")
        .await
        .batch
        .trials
        .remove(0)
        .summary;
    let evidence = machine.session().store.conclusions(None, &[]);
    assert_eq!(evidence[0].evidence.latest.identity, own.identity);
}

#[tokio::test]
async fn commits_stand_after_the_release_that_they_follow() {
    let session = machine("...", 3).session();
    let store = &session.store;
    let release = swept(&session, "app").await.batch.trials.remove(0).summary;
    for (commit, described) in [("a", "1.1.post10"), ("b", "1.1.post2")] {
        let unreleased = Unreleased::Git {
            commit: commit.repeat(40),
            reference: "main".into(),
            subdirectory: None,
            described_version: described.parse().unwrap(),
        };
        let mut record = store.owned_record(&release).unwrap();
        record.version = unreleased.mark(&"1.0.dev0".parse().unwrap());
        record.unreleased = Some(unreleased);
        store.add(record.sealed()).unwrap();
    }
    let page = crate::report::formats::html::render(&store.conclusions(None, &[]), &|summary| {
        store.owned_record(summary)
    })
    .unwrap();
    let rows = [
        "1.0<",
        "1.1<",
        "1.0.dev0+git.gbbb",
        "1.0.dev0+git.gaaa",
        "1.2<",
    ];
    assert!(rows.is_sorted_by_key(|row| page.find(&format!("\"row\">{row}")).unwrap()));
}
