//! How two records differ in what the script did.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::{ChangeTag, DiffTag, TextDiff};

use crate::model::evidence::steady_output::{SteadyLines, SteadyOutput, error_words};
use crate::model::trial::facts::Exception;
use crate::model::trial::observation::Observation;
use crate::model::trial::record::Record;
use crate::report::escape::shortened;

const LONGEST_LINE: usize = 160;
const MOST_DIFF_LINES: usize = 40;
const VARIES: &str = "(a line that differs between runs of one release)";

/// One thing in which two releases differ, and the lines that show it.
#[derive(Serialize)]
pub struct Aspect {
    pub name: &'static str,
    pub lines: Vec<String>,
}

fn steady_lines<'a>(
    text: &'a str,
    own: &SteadyLines,
    other: &SteadyLines,
    is_aligned: bool,
) -> Vec<&'a str> {
    let varies = |at| own.varies_at(at) || (is_aligned && other.varies_at(at));
    text.lines()
        .enumerate()
        .map(|(at, line)| if varies(at) { VARIES } else { line })
        .collect()
}

/// Long lines are cut to where they first differ.
fn around_difference(old: &str, new: &str) -> usize {
    let common = old
        .bytes()
        .zip(new.bytes())
        .take_while(|(a, b)| a == b)
        .count();
    if old.len().max(new.len()) <= LONGEST_LINE {
        0
    } else {
        old.floor_char_boundary(common.saturating_sub(40))
    }
}

fn diff_line(sign: char, line: &str, start: usize) -> String {
    let (ellipsis, rest) = line
        .get(start..)
        .filter(|_| start > 0)
        .map_or(("", line), |rest| ("…", rest));
    format!("{sign} {ellipsis}{}", shortened(rest, LONGEST_LINE))
}

/// As a unified diff, with a line of context.
fn line_changes(
    (old, old_steady): (&str, &SteadyLines),
    (new, new_steady): (&str, &SteadyLines),
) -> Vec<String> {
    if !old_steady.differs_from(new_steady) {
        return Vec::new();
    }
    let is_aligned = old.lines().count() == new.lines().count();
    let before = steady_lines(old, old_steady, new_steady, is_aligned);
    let after = steady_lines(new, new_steady, old_steady, is_aligned);
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_slices(&before, &after);
    let mut lines = Vec::new();
    for group in diff.grouped_ops(1) {
        let changed = group
            .iter()
            .find(|step| step.tag() != DiffTag::Equal)
            .unwrap_or(&group[0]);
        let place = if lines.is_empty() {
            "first differs"
        } else {
            "and"
        };
        lines.push(format!(
            "{place} at line {}:",
            changed.old_range().start + 1
        ));
        for step in &group {
            let first = before
                .get(step.old_range().start)
                .zip(after.get(step.new_range().start));
            let start = first
                .filter(|_| step.tag() == DiffTag::Replace)
                .map_or(0, |(old, new)| around_difference(old, new));
            for change in diff.iter_changes(step) {
                let sign = match change.tag() {
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                    ChangeTag::Equal => ' ',
                };
                lines.push(diff_line(sign, change.value(), start));
            }
        }
    }
    if lines.is_empty() {
        lines.push("only line ends, or bytes that are not text, differ".into());
    }
    if lines.len() > MOST_DIFF_LINES {
        lines.truncate(MOST_DIFF_LINES);
        lines.push("… the records have the rest".into());
    }
    lines
}

/// The steady differences in exit code, exception and output.
pub fn aspects(
    (old, before): (&Record, &SteadyOutput),
    (new, after): (&Record, &SteadyOutput),
) -> Vec<Aspect> {
    let (Some(old_run), Some(new_run)) = (old.captured().next(), new.captured().next()) else {
        return Vec::new();
    };
    let mut aspects = Vec::new();
    let mut add = |name, lines: Vec<String>| {
        aspects.extend((!lines.is_empty()).then_some(Aspect { name, lines }))
    };
    if let (Some(from), Some(to)) = (before.exit_code, after.exit_code)
        && from != to
    {
        add("exit code", vec![format!("{from} → {to}")]);
    }
    let (old_words, new_words) = (error_words(&old_run), error_words(&new_run));
    let mut of_stderr = line_changes((&old_words, &before.stderr), (&new_words, &after.stderr));
    let raised = [&old_run, &new_run].map(|run| run.exception().map(Exception::headline));
    if raised[0] != raised[1] && !of_stderr.is_empty() {
        let each = raised.iter().zip(['-', '+']);
        add(
            "exception",
            each.map(|(raised, sign)| format!("{sign} {}", raised.as_deref().unwrap_or("none")))
                .collect(),
        );
        if [&old_words, &new_words]
            .iter()
            .zip(&raised)
            .all(|(words, raised)| words.as_str() == raised.as_deref().unwrap_or_default())
        {
            of_stderr.clear();
        }
    }
    let (old_stdout, new_stdout) = (
        String::from_utf8_lossy(&old_run.stdout),
        String::from_utf8_lossy(&new_run.stdout),
    );
    add(
        "stdout",
        line_changes((&old_stdout, &before.stdout), (&new_stdout, &after.stdout)),
    );
    if let (Some(from), Some(to)) = (&old.verdict.observation, &new.verdict.observation)
        && before.is_steady()
        && after.is_steady()
    {
        add("values", observation_changes(Some(from), Some(to)));
    }
    add("stderr", of_stderr);
    aspects
}

/// The same, as lines, from the two records alone.
pub fn behaviour_changes(old: &Record, new: &Record) -> Vec<String> {
    let (Some(before), Some(after)) = (SteadyOutput::of(old), SteadyOutput::of(new)) else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    for Aspect { name, lines: own } in aspects((old, &before), (new, &after)) {
        match &own[..] {
            [only] => lines.push(format!("{name}: {only}")),
            _ => {
                lines.push(format!("{name}:"));
                lines.extend(own.iter().map(|line| format!("  {line}")));
            }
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
