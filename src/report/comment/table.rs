//! The releases that a comment's answer rests on, as a table.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::key_trials::KeyTrial;
use crate::model::digest::short;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::outcome::{Outcome, Reason};
use crate::model::trial::record::{Record, Unreleased};
use crate::model::trial::replayed::replayed_steps;
use crate::model::trial::run::last_lines;
use crate::report::escape::{code, markdown, shortened};
use crate::report::load::Load;

const LONGEST_QUOTE: usize = 90;

static EXCEPTIONS_MODULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\w+\.)+([A-Z]\w+: )").unwrap());

/// Even inside code, a bar would end the cell.
fn quoted(text: &str) -> String {
    code(&shortened(
        &EXCEPTIONS_MODULE.replace(text.trim(), "$1"),
        LONGEST_QUOTE,
    ))
    .replace('|', "\\|")
}

fn last_printed(record: &Record) -> Option<String> {
    let run = record.telling_run()?;
    let output = match run.form().is_replayed() {
        true => replayed_steps(&run).pop()?.output.into_bytes(),
        false => run.stdout,
    };
    match &last_lines(&output, 2)[..] {
        [only] => Some(format!("prints {}", quoted(only))),
        _ => None,
    }
}

fn symptom(record: &Record) -> String {
    let Some(line) = record.matched_line() else {
        return "shows the problem".into();
    };
    let has_failed =
        record
            .run_with_symptom()
            .is_some_and(|run| match replayed_steps(&run).pop() {
                Some(ending) if run.form().is_replayed() => {
                    ending.exception.is_some() || ending.exit_code != 0
                }
                _ => run.exit_code != 0,
            });
    match record.probe.claims.ready_made().next() {
        Some(ReadyMade::Hangs | ReadyMade::ExhaustsMemory | ReadyMade::DiesOf { .. }) => {
            markdown(&line)
        }
        Some(ReadyMade::Warns { .. }) => format!("warns {}", quoted(&line)),
        Some(ReadyMade::ShouldPrint { .. }) => {
            last_printed(record).unwrap_or("lacks the expected output".into())
        }
        Some(ReadyMade::Prints { text })
            if let Some(right) = &record.probe.claims.should_print
                && let Some((wrong, _)) = text
                    .lines()
                    .zip(right.lines())
                    .find(|(wrong, right)| wrong != right) =>
        {
            format!("prints {}", quoted(wrong))
        }
        _ if has_failed => format!("fails: {}", quoted(line.trim_end().trim_end_matches(':'))),
        _ if last_printed(record).is_none() => format!("prints {} and more", quoted(&line)),
        _ => format!("prints {}", quoted(&line)),
    }
}

fn result(trial: &KeyTrial, record: &Record) -> String {
    let is_an_output = |symptom: &ReadyMade| {
        matches!(
            symptom,
            ReadyMade::Prints { .. } | ReadyMade::Transcript { .. }
        )
    };
    let clean = if trial.works {
        "works"
    } else {
        "does not show the problem"
    };
    let error = &trial.summary.course.error;
    match (record.verdict.outcome, record.verdict.reason(), error) {
        (Outcome::Reproduced, ..) => symptom(record),
        (Outcome::Conditional, ..) => format!("in some runs, {}", symptom(record)),
        (Outcome::NotReproduced, ..) if record.probe.claims.ready_made().any(is_an_output) => {
            last_printed(record).unwrap_or(clean.into())
        }
        (Outcome::NotReproduced, ..) => clean.into(),
        (_, Some(Reason::Unresolvable | Reason::BuildFailed), _) => "cannot be installed".into(),
        (_, Some(Reason::NeverRan | Reason::NoTestRan), _) => {
            "ends before the problem could show".into()
        }
        (_, Some(Reason::SwallowedError), _) => "fails, and the example catches that".into(),
        (_, Some(Reason::Timeout), _) => "runs out of time".into(),
        (_, Some(Reason::OutOfMemory), _) => "runs out of memory".into(),
        (.., Some(error)) => format!("stops: {}", quoted(error)),
        (Outcome::Observed, ..) | (_, Some(Reason::UnexpectedOutput), _) => {
            last_printed(record).unwrap_or("runs".into())
        }
        _ => match &record.verdict.blocked {
            Some(blocked) => format!(
                "stops: {}",
                quoted(blocked.detail.lines().next().unwrap_or_default())
            ),
            None => "does not get through".into(),
        },
    }
}

pub fn of(conclusion: &Conclusion, load: Load) -> Result<String> {
    let package = markdown(&conclusion.subject.package);
    let mut text = format!("| {package} | Python | result |\n|---|---|---|\n");
    for trial @ KeyTrial { summary, .. } in &conclusion.key_trials {
        let what = match &summary.unreleased {
            Some(Unreleased::Git { commit, .. }) => format!("commit {}", code(short(commit))),
            Some(Unreleased::Wheel { sha256, .. }) => format!("wheel {}", code(short(sha256))),
            Some(Unreleased::Folder { sha256, .. }) => {
                format!("working tree {}", code(short(sha256)))
            }
            None => summary.version.to_string(),
        };
        let remark = match (trial.is_reported, trial.is_newest) {
            (true, true) => " (reported, newest)",
            (true, false) => " (reported)",
            (false, true) => " (newest)",
            (false, false) => "",
        };
        text += &format!(
            "| {what}{remark} | {} | {} |\n",
            summary.python,
            result(trial, &load(summary)?)
        );
    }
    Ok(text)
}
