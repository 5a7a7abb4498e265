//! Whether a record agrees with itself.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::model::digest;
use crate::model::package::project::version_in;
use crate::model::probe::script;
use crate::model::trial::caution::{Caution, CautionKind};
use crate::model::trial::document::Document;
use crate::model::trial::older;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::{HashedExperiment, Record};
use crate::model::trial::run::Output;
use crate::model::trial::verdict::Verdict;

pub const WRONG_ID: &str = "the id is not the hash of the record's content";

/// Every way in which a record contradicts itself.
pub fn contradictions(document: &Document) -> Vec<&'static str> {
    let record = &document.record;
    let mut problems = Vec::new();
    if !document.id_matches() {
        problems.push(WRONG_ID);
    }
    if !has_every_output(record) {
        problems.push("a run's output is missing");
    }
    if !outputs_match_their_hashes(record) {
        problems.push("stored output does not match its hash");
    }
    if digest::of_bytes(&record.probe.script) != record.probe.sha256 {
        problems.push("the script does not match its hash");
    }
    if !files_match_their_hashes(record) {
        problems.push("a file does not match its hash");
    }
    if !experiment_matches_its_hash(document) {
        problems.push("the experiment does not match its hash");
    }
    if !experiment_is_its_own(record) {
        problems.push("the experiment is not that of this script, package, Python and base");
    }
    if !record.runs.is_empty() && !locks_its_subject(record) {
        problems.push("the lock does not hold the release that the record names");
    }
    if !verdict_follows(record) {
        problems.push("the verdict does not follow from the stored output");
    }
    if !cautions_follow(record) {
        problems.push("the cautions do not follow from the stored runs");
    }
    problems
}

/// As it was stored.
fn experiment_matches_its_hash(document: &Document) -> bool {
    HashedExperiment::deserialize(&document.json["experiment"])
        .is_ok_and(|stored| stored.inputs.hash() == stored.sha256)
}

/// By their kinds alone: the details are wording.
fn cautions_follow(record: &Record) -> bool {
    let kinds =
        |cautions: &[Caution]| BTreeSet::from_iter(cautions.iter().map(|caution| caution.kind));
    let mut stored = kinds(&record.cautions);
    let hides_substitute = older::has_cautions(record)
        && !record.relaxed.is_empty()
        && !stored.contains(&CautionKind::DependencySubstituted);
    stored.retain(|kind| kind.follows_from_runs());
    !hides_substitute && stored == kinds(&record.cautions_of_runs())
}

fn has_every_output(record: &Record) -> bool {
    let controls = record.controls.iter().map(|control| &control.run);
    record.runs.iter().chain(controls).all(|run| {
        record.outputs.contains_key(&run.stdout_sha256)
            && record.outputs.contains_key(&run.stderr_sha256)
    })
}

fn outputs_match_their_hashes(record: &Record) -> bool {
    record
        .outputs
        .iter()
        .all(|(hash, output)| output.bytes().map(digest::of_bytes).as_ref() == Some(hash))
}

fn files_match_their_hashes(record: &Record) -> bool {
    let mut listed = record.experiment.inputs.workload.files.iter();
    listed.all(|(path, attached)| {
        let content = record.probe.files.get(path).and_then(Output::bytes);
        content.is_some_and(|bytes| digest::of_bytes(bytes) == attached.sha256)
    })
}

fn experiment_is_its_own(record: &Record) -> bool {
    let experiment = &record.experiment.inputs;
    let base_python = record.base.python_version.release();
    experiment.code_sha256 == digest::of_bytes(script::code(&record.probe.script))
        && experiment.claims == record.probe.claims
        && record
            .runs
            .iter()
            .flat_map(|run| &run.facts)
            .all(|facts| facts.form == experiment.workload.form)
        && experiment.package == record.package
        && experiment.python == record.python
        && experiment.base == record.base.family()
        && base_python.starts_with(&[3, record.python.minor.into()])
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
            version_in(&entry.name, &entry.file).as_ref() == Some(&record.version)
                && entry.version == record.version
        }
    }
}

fn verdict_follows(record: &Record) -> bool {
    let Some(derived) = derive_verdict(record) else {
        return false;
    };
    derived.agrees_with(&record.verdict)
        && hash_of_facts(&derived) == hash_of_facts(&record.verdict)
}

/// The verdict that the stored runs give. `None` where their number does not fit the record.
fn derive_verdict(record: &Record) -> Option<Verdict> {
    if record.runs.is_empty() {
        // Only a trial whose environment could not be made has no runs.
        let blocked = record.verdict.blocked.as_ref()?;
        return match blocked.reason {
            Reason::Unresolvable | Reason::BuildFailed => Some(Verdict::blocked(blocked.clone())),
            _ => None,
        };
    }
    if record.verdict.blocked.is_none() && record.runs.len() != record.runs_requested as usize {
        return None;
    }
    Some(older::verdict_as_judged(record, record))
}

/// Leaves out the details: they are wording, which a later release may improve.
fn hash_of_facts(verdict: &Verdict) -> String {
    digest::of_json(&(
        &verdict.observation,
        verdict.identical,
        &verdict.symptom_runs,
        verdict.control,
    ))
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
                .flat_map(|(key, child)| pointers(child, format!("{path}/{key}")))
                .collect(),
            Value::Array(items) if !items.is_empty() => items
                .iter()
                .enumerate()
                .flat_map(|(at, child)| pointers(child, format!("{path}/{at}")))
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
            value in prop_oneof![
                any::<String>().prop_map(Value::from),
                any::<i64>().prop_map(Value::from),
                Just(json!([])),
            ],
        ) {
            if let Ok(document) = Document::from_json(resealed(&pointer, value)) {
                let record = &document.record;
                let original = Document::from_json(fixture()).unwrap().record;
                if contradictions(&document).is_empty() {
                    prop_assert!(record.verdict.agrees_with(&original.verdict));
                }
                for entry in &record.lock.0 {
                    prop_assert!(!entry.file.contains(['/', '\n', ' ']));
                }
            }
        }
    }
}
