//! How two records differ in what the script did.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::trial::observation::Observation;
use crate::model::trial::record::Record;
use crate::model::trial::run::last_lines;
use crate::report::escape::shortened;
use crate::report::trial::difference;

/// The exit code, the end of a failure, and where stdout first differs.
pub fn behaviour_changes(old: &Record, new: &Record) -> Vec<String> {
    let (Some(before), Some(after)) = (old.captured().next(), new.captured().next()) else {
        return Vec::new();
    };
    let names = [old, new].map(|record| record.version.to_string());
    let mut lines = difference((&names[0], &before), (&names[1], &after));
    let endings = [&before, &after].map(|run| match run.exit_code {
        0 => None,
        _ => last_lines(&run.stderr, 1).pop(),
    });
    if endings[0] != endings[1] {
        for (name, ending) in names.iter().zip(&endings) {
            lines.extend(
                ending
                    .as_ref()
                    .map(|line| format!("{name} ends with: {line}")),
            );
        }
    }
    lines
}

/// The values that differ between two observations, as `path: old → new`.
pub fn observation_changes(old: Option<&Observation>, new: Option<&Observation>) -> Vec<String> {
    let old = Value::Object(old.cloned().unwrap_or_default());
    let new = Value::Object(new.cloned().unwrap_or_default());
    value_changes("", Some(&old), Some(&new))
}

fn value_changes(path: &str, old: Option<&Value>, new: Option<&Value>) -> Vec<String> {
    if old == new {
        return Vec::new();
    }
    let mut changes = Vec::new();
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            let dot = if path.is_empty() { "" } else { "." };
            for key in keys {
                let path = format!("{path}{dot}{key}");
                changes.extend(value_changes(&path, old.get(key), new.get(key)));
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            for index in 0..old.len() {
                let path = format!("{path}[{index}]");
                changes.extend(value_changes(&path, old.get(index), new.get(index)));
            }
        }
        _ => changes.push(format!("{path}: {} → {}", value(old), value(new))),
    }
    changes
}

fn value(value: Option<&Value>) -> String {
    match value {
        Some(value) => shortened(&value.to_string(), 200),
        None => "absent".into(),
    }
}
