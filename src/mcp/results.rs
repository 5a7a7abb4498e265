//! What the tools give back: small enough for an agent to read whole.

use anyhow::Result;
use pep440_rs::Version;
use serde_json::{Value, json};

use crate::host::store::Store;
use crate::model::conclusion::conclude::Conclusion;
use crate::model::digest::short;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::series::Series;
use crate::model::evidence::summary::Summary;
use crate::model::hint::Reader;
use crate::model::package::project::Project;
use crate::model::trial::failure_text::plain;
use crate::ops::causes::blame::BlameResult;
use crate::ops::releases::bisect::BisectResult;
use crate::ops::releases::diff::DiffResult;
use crate::ops::releases::run::RunResult;
use crate::ops::triage::operation::TriageResult;
use crate::report::comment::body::of_triage;
use crate::report::escape::shortened;
use crate::report::hints::after_trial;
use crate::report::hints::authors::hint_for_the_author;
use crate::report::json::TriageKeys;
use crate::report::terminal;
use crate::report::wording::cause_words;
use crate::report::wording::range_words;
use crate::report::wording::words;
use crate::trial::batch::Batch;

/// Of each stream, in bytes.
const KEPT_OUTPUT: usize = 2000;
const LONGEST_TEXT: usize = 6000;
/// For a list of trials.
const MOST_LISTED: usize = 40;
const USUAL_RELEASES: usize = 50;
const MOST_RELEASES: usize = 200;

fn end_of(output: &[u8]) -> String {
    let text = plain(output);
    match text.ceil_char_boundary(text.len().saturating_sub(KEPT_OUTPUT)) {
        0 => text.into_owned(),
        start => format!("…{}", &text[start..]),
    }
}

fn brief(summary: &Summary) -> Value {
    json!({
        "version": summary.version,
        "python": summary.python,
        "outcome": summary.outcome_with_reason(),
        "record": short(&summary.id),
    })
}

/// `own`, with the batch's trials and faults.
fn with_trials(mut own: Value, batch: &Batch) -> Value {
    let mut trials = Vec::from_iter(batch.trials.iter().map(|trial| &trial.summary));
    own["name"] = json!(trials.first().map(|trial| &trial.probe));
    trials.retain(|trial| trial.side_trial.is_none());
    trials.sort_by_key(|trial| trial.place());
    own["trials"] = trials.into_iter().take(MOST_LISTED).map(brief).collect();
    with_faults(own, batch)
}

fn with_faults(mut own: Value, batch: &Batch) -> Value {
    if !batch.failures.is_empty() {
        own["errors"] = batch
            .failures
            .iter()
            .map(|failure| format!("{}; {}", failure.message, failure.hint_for(Reader::Agent)))
            .collect();
    }
    own
}

pub fn run(result: &RunResult, store: &Store) -> Result<Value> {
    let Some(only) = result.plain.first() else {
        return Ok(with_faults(json!({}), &result.batch));
    };
    let record = store.record(&only.summary)?;
    let run = record.run_with_symptom().or(record.telling_run());
    let exception = run
        .as_ref()
        .and_then(|run| run.exception())
        .map(|exception| {
            json!({
                "says": exception.headline(),
                "package": exception.package,
                "file": exception.file,
                "function": exception.function,
            })
        });
    let mut shown = json!({
        "name": record.probe.name,
        "version": record.version,
        "python": record.python,
        "outcome": only.outcome(),
        "reason": record.verdict.reason(),
        "why": record.verdict.blocked.as_ref().map(|blocked| shortened(&blocked.detail, KEPT_OUTPUT)),
        "matched": record.matched_line(),
        "identical": record.verdict.identical,
        "exit_code": run.as_ref().map(|run| run.exit_code),
        "exception": exception,
        "stdout": run.as_ref().map(|run| end_of(&run.stdout)),
        "stderr": run.as_ref().map(|run| end_of(&run.stderr)),
        "cautions": words::cautions(&only.summary),
        "hints": after_trial::words(&after_trial::for_trial(&record), Reader::Agent),
        "record": short(&record.id),
    });
    if let Value::Object(fields) = &mut shown {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(shown)
}

fn finding(finding: &Finding, series: &Series) -> Value {
    let ranges = finding.affected.iter().map(|range| {
        let mut brief = json!(range);
        brief["untested"] = json!(range.untested.len());
        brief["inferred"] = json!(range.inferred.len());
        brief
    });
    json!({
        "python": finding.python,
        "affected": Vec::from_iter(ranges),
        "changed": finding.changed,
        "says": range_words::finding(finding, series),
    })
}

/// What the store knows of a search whose time ran out.
pub fn unfinished_search(name: &str, so_far: Option<&Conclusion>) -> Value {
    let mut findings = Vec::new();
    if let Some(so_far) = so_far {
        let series = &so_far.evidence.series;
        findings.extend(
            so_far
                .findings
                .iter()
                .map(|it| finding(it, &series[&it.python])),
        );
    }
    json!({
        "name": name,
        "findings": findings,
        "ran_out_of_time": true,
        "hint": "finished trials are kept, so the search goes on if it is called again",
    })
}

/// `start` counts from 1 for the newest.
pub fn releases(
    project: &Project,
    mut versions: Vec<Version>,
    start: usize,
    count: Option<usize>,
) -> Result<Value> {
    versions.sort();
    let (skipped, mut listed) = (start.saturating_sub(1), Vec::new());
    let count = count.unwrap_or(USUAL_RELEASES).min(MOST_RELEASES);
    for version in versions.iter().rev().skip(skipped).take(count) {
        let release = project.release(version)?;
        let files = &project.files[&release.version];
        let mut line = json!({
            "version": version,
            "date": release.uploaded.map(|at| at.strftime("%Y-%m-%d").to_string()),
            "requires_python": files.iter().find_map(|file| file.requires_python.as_ref()),
        });
        if release.yanked {
            line["yanked"] = json!(true);
        }
        if files.iter().all(|file| file.tags().is_none()) {
            line["source_only"] = json!(true);
        }
        listed.push(line);
    }
    let end = skipped.saturating_add(listed.len());
    let next_start = (end < versions.len()).then(|| end + 1);
    Ok(json!({"releases": listed, "total": versions.len(), "next_start": next_start}))
}

pub fn bisect(result: &BisectResult) -> Value {
    let columns = result.columns.iter();
    let findings = Vec::from_iter(columns.map(|column| finding(&column.finding, &column.series)));
    let commits = &result.commits;
    with_trials(
        json!({"findings": findings, "commits": commits.commits, "unanswered": Vec::from_iter(commits.unanswered.iter().map(|search| json!({"from": search.from, "to": search.to, "why": search.why.words(Reader::Agent)})))}),
        &result.batch,
    )
}

pub fn blame(result: &BlameResult) -> Value {
    let is_proved = result.inconclusive.is_none();
    let own = json!({
        "before": result.blame.before,
        "after": result.blame.after,
        "culprits": result.blame.culprits,
        "constraints": if is_proved { &result.blame.constraints[..] } else { &[] },
        "inconclusive": result.inconclusive.map(|why| cause_words::no_culprit(why).words(Reader::Agent)),
    });
    with_trials(own, &result.batch)
}

pub fn diff(result: &DiffResult) -> Value {
    let pair = result.pairs.first();
    let own = json!({
        "answer": pair.map(|pair| pair.answer),
        "differences": pair.map(terminal::diff::aspects_of),
        "says": shortened(&terminal::diff::render(result, Reader::Agent), LONGEST_TEXT),
    });
    with_trials(own, &result.batch)
}

pub fn triage(result: &TriageResult, store: &Store) -> Result<Value> {
    let comment = of_triage(result, &|summary| store.published_record(summary))?;
    let keys = TriageKeys::of(result, Some(&comment));
    let mut own = json!(keys.triage);
    if let Value::Object(fields) = &mut own {
        // The comment has the script, and no file is saved and no model asked here.
        fields.retain(|key, _| !["script", "probe", "model"].contains(&&**key));
    }
    if let Some(hint) = hint_for_the_author(result, &|summary| store.owned_record(summary))? {
        own["hint"] = json!(hint.words(Reader::Agent));
    }
    (own["culprits"], own["commits"]) = (json!(keys.culprits), json!(keys.commits));
    Ok(with_trials(own, &result.batch))
}
