//! Findings as sentences, shared by every format so that none claims more than another.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::model::evidence::cell::Cell;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::probe::symptom::{ReadyMade, Symptom};
use crate::model::probe::workload::{Form, Workload};
use crate::model::trial::caution::Caution;
use crate::model::trial::outcome::{Outcome, WorkaroundStatus};
use crate::model::trial::record::{Record, Unreleased};
use crate::report::escape::one_line;

pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let texts: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

/// A list that drops its middle when it is long.
pub fn brief_list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().collect();
    match items.as_slice() {
        all @ [first, second, .., last] if all.len() > 8 => {
            format!("{first}, {second}, … {last} ({} in all)", all.len())
        }
        all => list(all),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Distinct without colour.
pub fn mark(outcome: Outcome) -> char {
    match outcome {
        Outcome::Reproduced => '●',
        Outcome::NotReproduced => '○',
        Outcome::Conditional => '◐',
        Outcome::Observed => '◇',
        Outcome::Blocked => '×',
    }
}

pub fn release(summary: &Summary) -> String {
    let remark = if summary.unreleased.is_some() {
        " (unreleased)"
    } else if summary.yanked {
        " (yanked)"
    } else {
        ""
    };
    format!("{}{remark}", summary.version)
}

pub fn cell(cell: &Cell) -> String {
    let summary = &cell.summary;
    let mut text = cell.outcome_with_reason().to_string();
    if cell.shown().len() > 1 {
        text += ", records disagree";
    } else if summary.identical == Some(false) && summary.blocked.is_none() {
        text += ", runs differ";
    }
    if summary.outcome_today.is_some() {
        text += ", by an older rule";
    }
    if summary.blocked.is_none() && cell.newest.blocked.is_some() {
        text += ", later blocked";
    }
    if !summary.cautions.is_empty() {
        text += ", with a caution";
    }
    text
}

/// What a reader of this record's outcome has to know.
pub fn cautions(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::from_iter(summary.cautions.iter().map(caution));
    if let Some(today) = summary.outcome_today {
        lines.push(format!(
            "judged by an older rule of --fails-with; today's gives {today}, so it sets no bound"
        ));
    }
    lines
}

pub fn caution(caution: &Caution) -> String {
    format!(
        "{} ({})",
        caution.detail.trim_end_matches('.'),
        caution.kind
    )
}

pub fn unreleased(unreleased: &Unreleased) -> String {
    match unreleased {
        Unreleased::Wheel { file, sha256 } => format!("the wheel {file} with SHA-256 {sha256}"),
        Unreleased::Folder { sha256, .. } => format!("a working tree with SHA-256 {sha256}"),
        Unreleased::Git {
            commit, reference, ..
        } => {
            if commit.starts_with(reference) {
                format!("commit {commit}")
            } else {
                format!("commit {commit} ({reference})")
            }
        }
    }
}

pub fn identity(record: &Record) -> String {
    let total = record.runs.len();
    match record.verdict.identical {
        Some(true) => format!("{total} of {total} identical"),
        Some(false) => {
            let results: BTreeSet<_> = record.runs.iter().map(|run| run.identity()).collect();
            format!(
                "NOT IDENTICAL: {} in {total} runs",
                count(results.len(), "different result")
            )
        }
        None => {
            let finished = record
                .runs
                .iter()
                .filter(|run| run.stopped.is_none())
                .count();
            format!(
                "{finished} of {} finished, so none were compared",
                record.runs_requested
            )
        }
    }
}

pub fn symptom(record: &Record, name: &str) -> String {
    let seen = record.verdict.symptom_runs.get(name).copied().unwrap_or(0);
    let runs = count(record.runs.len(), "run");
    let symptom = record
        .probe
        .claims
        .bug
        .get(name)
        .and_then(Symptom::ready_made);
    // This one symptom is the want of something, so "seen" would read backwards.
    match (seen, matches!(symptom, Some(ReadyMade::ShouldPrint { .. }))) {
        (0, false) => "not seen".into(),
        (0, true) => "never missing".into(),
        (_, false) => format!("seen in {seen} of {runs}"),
        (_, true) => format!("missing in {seen} of {runs}"),
    }
}

pub fn workaround(record: &Record) -> Option<String> {
    let note = record.probe.prose.workaround_note.as_ref();
    let Some(workaround) = &record.verdict.workaround else {
        return note.map(|note| format!("not tested: {note}"));
    };
    let status = match workaround.status {
        WorkaroundStatus::NotNeeded => return Some("not needed".into()),
        WorkaroundStatus::Error => {
            let detail = workaround.detail.as_deref().unwrap_or_default();
            format!("could not be checked ({detail})")
        }
        status => status.to_string(),
    };
    match note {
        Some(note) => Some(format!("{status}: {note}")),
        None => Some(status),
    }
}

pub fn dependencies_date(record: &Record) -> Option<String> {
    let moment = record.as_of?.strftime("%Y-%m-%d %H:%M UTC");
    let mut text = format!("dependencies as of {moment}");
    if !record.relaxed.is_empty() {
        let relaxed = record
            .relaxed
            .iter()
            .map(|package| format!("{} {}", package.name, package.version));
        text += &format!(", but for {}, with nothing usable then", list(relaxed));
    }
    Some(text)
}

pub fn environment(record: &Record) -> String {
    let mut parts = vec![
        format!("Python {}", record.base.python_version),
        record.platform.to_string(),
        record.base.to_string(),
    ];
    if !record.lock.0.is_empty() {
        parts.push(count(record.lock.installed().count(), "package"));
    }
    if !record.system.installed.is_empty() {
        parts.push(count(record.system.installed.len(), "system package"));
    }
    if let Some(date) = dependencies_date(record) {
        parts.push(date);
    }
    list(parts)
}

/// How a probe is started, unless it is a plain script.
pub fn form(workload: &Workload) -> Option<String> {
    Some(match workload.form {
        Form::Script => return None,
        Form::Tests => "tests, under pytest".into(),
        Form::Transcript => "a transcript, typed at a Python prompt".into(),
        Form::Session => "a session, typed at a shell's prompt".into(),
        Form::Shell => "a shell script".into(),
        Form::Suite if workload.command.is_none() => "the project's tests, under pytest".into(),
        Form::Command | Form::Suite => {
            format!("the command `{}`", one_line(workload.command.as_deref()?))
        }
    })
}

pub fn variation(variation: &Variation) -> String {
    let factor = variation.factor.in_words();
    let version = &variation.version;
    let mut sides = Vec::new();
    for (outcome, values) in [
        ("reproduced", &variation.reproduced),
        ("not reproduced", &variation.not_reproduced),
        ("no verdict", &variation.undecided),
    ] {
        if !values.is_empty() {
            sides.push(format!("{outcome} with {}", list(values)));
        }
    }
    let verb = if variation.flips() && variation.dependencies_differ {
        "flips the outcome, or the dependencies that differ with it do"
    } else if variation.flips() {
        "flips the outcome"
    } else if !variation.conditional.is_empty() {
        "explains nothing, since runs differ with it held"
    } else if variation.seems_to_flip() {
        "may matter, but had too few runs to rule out chance"
    } else {
        "flipped nothing"
    };
    let python = variation
        .python
        .map(|python| format!(" (Python {python})"))
        .unwrap_or_default();
    format!("on {version}{python} {factor} {verb}: {}", sides.join("; "))
}
