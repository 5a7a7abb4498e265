//! The releases that a comment's answer rests on, as a table.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use crate::model::evidence::answer::{Answer, cells_by_release};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::summary::Summary;
use crate::model::probe::symptom::ReadyMade;
use crate::model::trial::outcome::{Outcome, Reason};
use crate::model::trial::record::Record;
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

fn result(record: &Record) -> String {
    let error = record
        .telling_run()
        .and_then(|run| Some(run.exception()?.gist()));
    let is_about_output = |symptom: &ReadyMade| {
        matches!(
            symptom,
            ReadyMade::Prints { .. } | ReadyMade::Transcript { .. }
        )
    };
    let claims = &record.probe.claims;
    match (record.verdict.outcome, record.verdict.reason(), error) {
        (Outcome::Reproduced, ..) => symptom(record),
        (Outcome::Conditional, ..) => format!("in some runs, {}", symptom(record)),
        // With no right output given, all that is known is that it is another.
        (Outcome::NotReproduced, ..) if claims.ready_made().any(is_about_output) => {
            let unknown = if claims.should_print.is_some() {
                "works"
            } else {
                "does not show the problem"
            };
            last_printed(record).unwrap_or(unknown.into())
        }
        (Outcome::NotReproduced, ..) => "works".into(),
        (_, Some(Reason::Unresolvable | Reason::BuildFailed), _) => "cannot be installed".into(),
        (_, Some(Reason::Timeout), _) => "runs out of time".into(),
        (_, Some(Reason::OutOfMemory), _) => "runs out of memory".into(),
        (.., Some(error)) => format!("stops: {}", quoted(&error)),
        (Outcome::Observed, ..) | (_, Some(Reason::UnexpectedOutput), _) => {
            last_printed(record).unwrap_or("runs".into())
        }
        _ => "does not get through".into(),
    }
}

fn table(rows: &[&Summary], evidence: &Evidence, load: Load) -> Result<String> {
    let triaged = evidence.triaged.as_ref();
    let mut text = format!(
        "| {} | Python | result |\n|---|---|---|\n",
        markdown(&evidence.latest.package)
    );
    for summary in rows {
        let is_reported =
            triaged.is_some_and(|(triaged, own)| triaged.is_named && own.id == summary.id);
        let is_newest = triaged.is_some_and(|(triaged, _)| triaged.newest == summary.version);
        let remark = match (is_reported, is_newest) {
            (true, true) => " (reported, newest)",
            (true, false) => " (reported)",
            (false, true) => " (newest)",
            (false, false) => "",
        };
        text += &format!(
            "| {}{remark} | {} | {} |\n",
            summary.version,
            summary.python,
            result(&load(summary)?)
        );
    }
    Ok(text)
}

/// The two sides of each bound, the reporter's release and the newest.
pub fn key_releases(evidence: &Evidence, answer: &Answer, load: Load) -> Result<String> {
    let mut wanted = BTreeSet::from([&answer.subject.version, &answer.newest.version]);
    wanted.extend(answer.first_clean.iter().map(|clean| &clean.version));
    if let Some(range) = &answer.range {
        wanted.extend([&range.first_affected, &range.last_affected]);
        wanted.extend(&range.last_clean);
    }
    let (cells, mut rows) = (cells_by_release(evidence), Vec::new());
    for version in wanted {
        match cells.get(version) {
            _ if *version == answer.subject.version => rows.push(&answer.subject),
            cell => rows.extend(cell.map(|cell| &cell.summary)),
        }
    }
    table(&rows, evidence, load)
}
