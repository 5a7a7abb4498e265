//! Whether a record agrees with itself.

use crate::model::digest;
use crate::model::probe::script;
use crate::model::trial::document::Document;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::Record;
use crate::model::trial::verdict::Verdict;

pub const WRONG_ID: &str = "the id is not the hash of the record's content";

/// Every way in which a record contradicts itself.
pub fn contradictions(document: &Document) -> Vec<&'static str> {
    let record = &document.record;
    let experiment = &record.experiment.inputs;
    let hashes = record
        .runs
        .iter()
        .flat_map(|run| [&run.stdout_sha256, &run.stderr_sha256]);
    let checks = [
        (document.id_matches(), WRONG_ID),
        (
            hashes
                .into_iter()
                .all(|hash| record.outputs.contains_key(hash)),
            "a run's output is missing",
        ),
        (
            record.outputs.iter().all(|(hash, output)| {
                output
                    .bytes()
                    .is_some_and(|it| digest::of_bytes(it) == *hash)
            }),
            "stored output does not match its hash",
        ),
        (
            digest::of_bytes(&record.probe.script) == record.probe.sha256,
            "the script does not match its hash",
        ),
        (
            experiment.hash() == record.experiment.sha256,
            "the experiment does not match its hash",
        ),
        (
            experiment.code_sha256 == digest::of_bytes(script::code(&record.probe.script))
                && (&experiment.claims, &experiment.package)
                    == (&record.probe.claims, &record.package)
                && (experiment.python, &experiment.base) == (record.python, &record.base.family())
                && record
                    .base
                    .python_version
                    .release()
                    .starts_with(&[3, record.python.minor.into()]),
            "the experiment is not that of this script, package, Python and base",
        ),
        (
            record.runs.is_empty() || locks_its_subject(record),
            "the lock does not hold the release that the record names",
        ),
        (
            verdict_follows(record),
            "the verdict does not follow from the stored output",
        ),
    ];
    checks
        .into_iter()
        .filter(|(holds, _)| !holds)
        .map(|(_, problem)| problem)
        .collect()
}

fn locks_its_subject(record: &Record) -> bool {
    let mut subjects = record
        .lock
        .installed()
        .filter(|entry| entry.name == record.package);
    let (Some(entry), None) = (subjects.next(), subjects.next()) else {
        return false;
    };
    match &record.unreleased {
        Some(unreleased) => unreleased.mark(&entry.version) == record.version,
        None => {
            crate::model::package::project::version_in(&entry.name, &entry.file).as_ref()
                == Some(&record.version)
                && entry.version == record.version
        }
    }
}

fn verdict_follows(record: &Record) -> bool {
    let stored = &record.verdict;
    let derived = match &stored.blocked {
        Some(blocked)
            if matches!(blocked.reason, Reason::Unresolvable | Reason::BuildFailed)
                && record.runs.is_empty() =>
        {
            Verdict::blocked(blocked.clone())
        }
        None if record.runs.len() != record.runs_requested as usize => return false,
        _ if record.runs.is_empty() => return false,
        _ => Verdict::of(&record.probe.claims, &record.runs, &record.outputs),
    };
    // Details are wording, which a later release may improve.
    let facts = |it: &Verdict| {
        digest::of_json(&(&it.observation, it.identical, &it.symptom_runs, it.control))
    };
    derived.agrees_with(stored) && facts(&derived) == facts(stored)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::model::trial::record::id_of;

    fn fixture() -> Value {
        serde_json::from_str(include_str!(
            "../../../tests/fixtures/schema-1/reproduced.json"
        ))
        .unwrap()
    }

    fn pointers(value: &Value, path: String) -> Vec<String> {
        match value {
            Value::Object(map) if !map.is_empty() => map
                .iter()
                .flat_map(|(key, it)| pointers(it, format!("{path}/{key}")))
                .collect(),
            Value::Array(items) if !items.is_empty() => items
                .iter()
                .enumerate()
                .flat_map(|(at, it)| pointers(it, format!("{path}/{at}")))
                .collect(),
            _ => vec![path],
        }
    }

    fn is_accepted(json: Value) -> bool {
        Document::from_json(json).is_ok_and(|document| contradictions(&document).is_empty())
    }

    fn resealed(pointer: &str, value: Value) -> Value {
        let mut json = fixture();
        *json.pointer_mut(pointer).unwrap() = value;
        json["id"] = id_of(&json).into();
        json
    }

    #[test]
    fn a_change_to_any_field_is_noticed() {
        assert!(is_accepted(fixture()));
        for pointer in pointers(&fixture(), String::new()) {
            let mut json = fixture();
            let field = json.pointer_mut(&pointer).unwrap();
            *field = match &*field {
                Value::String(text) => json!(format!("{text}0")),
                Value::Bool(flag) => json!(!flag),
                Value::Number(number) => json!(number.as_f64().unwrap() as u64 + 1),
                _ => json!("0"),
            };
            assert!(!is_accepted(json), "{pointer}");
        }
    }

    #[test]
    fn a_fresh_id_does_not_cover_a_lie() {
        assert!(is_accepted(resealed("/probe/title", json!("reworded"))));
        let lies = [
            ("/outcome", json!("not_reproduced")),
            ("/identical", json!(false)),
            ("/observation", json!({})),
            ("/version", json!("9.9")),
            ("/runs", json!([])),
            ("/runs_requested", json!(20)),
            ("/probe/claims/control", json!("true")),
            ("/lock/0/file", json!("../../x.whl")),
            ("/lock/0/name", json!("x\n--index-url y")),
            ("/base/pins/0/file", json!("../other/linux-64/x.conda")),
            (
                "/experiment/requirements",
                json!(["x @ https://example.org/x.zip"]),
            ),
            ("/experiment/sandbox/memory", json!(0)),
        ];
        for (pointer, value) in lies {
            assert!(!is_accepted(resealed(pointer, value)), "{pointer}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn any_value_in_any_field_is_refused_or_harmless(
            pointer in proptest::sample::select(pointers(&fixture(), String::new())),
            value in prop_oneof![any::<String>().prop_map(Value::from), any::<i64>().prop_map(Value::from), Just(json!([]))],
        ) {
            if let Ok(document) = Document::from_json(resealed(&pointer, value)) {
                let (record, original) = (&document.record, Document::from_json(fixture()).unwrap().record);
                prop_assert!(!contradictions(&document).is_empty() || record.verdict.agrees_with(&original.verdict));
                prop_assert!(record.lock.0.iter().all(|entry| !entry.file.contains(['/', '\n', ' '])));
            }
        }
    }
}
