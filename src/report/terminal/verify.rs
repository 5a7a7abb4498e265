//! The results of `verify`.

use std::path::Path;

use crate::model::trial::record::Record;
use crate::model::trial::verdict::Verdict;
use crate::ops::records::verify::{Comparison, VerifyResult};
use crate::report::terminal::trial::{cautions, difference, labelled};
use crate::report::wording::words;

/// `key` is the file of the key that the record's signature was checked with.
fn checked_lines(key: Option<&Path>) -> String {
    let mut text = labelled(
        "file",
        ["the id and hashes match, and the verdict follows from the stored output"],
    );
    if let Some(key) = key {
        text += &labelled(
            "signature",
            [format!("made with the key in {}", key.display())],
        );
    }
    text
}

fn heading(record: &Record) -> String {
    format!(
        "{} {}, {}",
        record.package, record.version, record.probe.name
    )
}

fn summarise(verdict: &Verdict) -> String {
    let mut details = Vec::from_iter(verdict.reason().map(|reason| reason.to_string()));
    for (name, seen) in &verdict.symptoms {
        if *seen && verdict.symptoms.len() > 1 {
            details.push(format!("symptom {name}"));
        }
    }
    if let Some(status) = verdict.workaround_status() {
        details.push(format!("workaround {status}"));
    }
    if details.is_empty() {
        return verdict.outcome.to_string();
    }
    format!("{} ({})", verdict.outcome, details.join(", "))
}

fn outcome_today(record: &Record) -> String {
    let today = record.past.outcome_today.map(|outcome| {
        format!(
            "{outcome}: the record rests on an older rule for --fails-with, \
             which took any text on stderr"
        )
    });
    labelled("today", today)
}

pub fn tampered(path: &Path, problems: &[&str]) -> String {
    format!(
        "not verified: {}\n{}",
        path.display(),
        labelled("because", problems)
    )
}

pub fn intact(record: &Record, key: Option<&Path>) -> String {
    let says = format!(
        "{}; nothing was run to confirm it",
        summarise(&record.verdict)
    );
    format!(
        "intact: {}\n{}{}{}",
        heading(record),
        checked_lines(key),
        labelled("says", [says]),
        labelled("matched", record.matched_line()) + &outcome_today(record) + &cautions(record)
    )
}

pub fn output_difference(result: &VerifyResult) -> Option<Vec<String>> {
    let (recorded, now) = result.differing_runs.as_ref()?;
    Some(difference(("recorded", recorded), ("now", now)))
}

pub fn repeated(original: &Record, key: Option<&Path>, result: &VerifyResult) -> String {
    let comparison = match result.comparison {
        Comparison::SameBytes => "same bytes",
        Comparison::SameVerdict => "same verdict with different bytes",
        Comparison::NothingToRun => "same verdict, with nothing to run",
        Comparison::DifferentVerdict => "different verdict",
        Comparison::HitLoweredLimit => "inconclusive under lower limits",
    };
    let again = &result.again;
    let mut text = format!(
        "{comparison}: {}\n{}",
        heading(original),
        checked_lines(key)
    );
    text += &labelled("recorded", [summarise(&original.verdict)]);
    text += &labelled(
        "now",
        [format!(
            "{}, {}",
            summarise(&again.verdict),
            words::identity(again)
        )],
    );
    if let Some(lines) = output_difference(result) {
        text += &labelled("stdout", lines);
    } else if let Some(run) = again.runs.first() {
        text += &labelled("stdout", [format!("sha256:{}", run.stdout_sha256)]);
    }
    text += &labelled("matched", again.matched_line());
    text += &outcome_today(original);
    text += &cautions(again);
    text += &labelled("differs", &result.differences);
    text + &labelled("record", result.finished.summary.saved_at())
}
