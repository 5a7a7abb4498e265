//! Evidence as one self-contained page, with no script in it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::cell::Cell;
use crate::model::evidence::commit_change::CommitChange;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::Boundary;
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Record;
use crate::model::trial::run::Output;
use crate::report::escape::{shortened, visible};
use crate::report::formats::plot;
use crate::report::load::Load;
use crate::report::wording::cause_words;
use crate::report::wording::commit_words;
use crate::report::wording::differences::{behaviour_changes, observation_changes};
use crate::report::wording::range_words;
use crate::report::wording::words;

const TEMPLATE: &str = include_str!("page.html");
const SHOWN_OUTPUT: usize = 4000;

pub fn render(all: &[Conclusion], load: Load) -> Result<String> {
    let mut probes = Vec::new();
    for conclusion in all {
        probes.push(probe(conclusion, load)?);
    }
    // The name makes the template escape every value.
    let page = Environment::new().render_named_str(
        "page.html",
        TEMPLATE,
        Serde(json!({ "probes": probes })),
    )?;
    Ok(visible(&page) + "\n")
}

fn probe(conclusion: &Conclusion, load: Load) -> Result<Value> {
    let Conclusion {
        evidence, findings, ..
    } = conclusion;
    let cells = evidence.cells();
    let pythons: BTreeSet<_> = cells.iter().map(|cell| cell.summary.python).collect();
    let mut boundaries = Vec::new();
    let (mut sentences, mut plots) = (Vec::new(), Vec::new());
    for (finding, series) in findings.iter().zip(evidence.series.values()) {
        plots.extend(plot::plots(series, load)?);
        sentences.push(
            json!({"python": finding.python, "lines": range_words::finding(finding, series)}),
        );
        for Boundary { old, new } in series
            .boundaries()
            .into_iter()
            .chain(series.output_changes())
        {
            boundaries.push(boundary(old, new, load)?);
        }
    }
    let latest = load(&evidence.latest)?;
    let mut files = Vec::new();
    for (path, file) in &latest.experiment.inputs.workload.files {
        let text = match latest.probe.files.get(path) {
            Some(Output::Text(text)) => Some(shortened(text, SHOWN_OUTPUT)),
            _ => None,
        };
        files.push(json!({"path": path, "text": text, "sha256": file.sha256}));
    }
    let mut probe = latest.probe;
    probe.prose = evidence.prose.clone();
    probe.files.clear();
    let commits = commit_cells(evidence);
    let mut details = Vec::new();
    for cell in cells
        .iter()
        .copied()
        .chain(commits.iter().map(|(_, cell)| cell))
    {
        for (brief, record) in briefs(cell).into_iter().zip(cell.shown()) {
            details.push(detail(brief, record, &load(record)?));
        }
    }
    Ok(json!({
        "package": evidence.latest.package,
        "probe": probe,
        "form": words::form(&evidence.latest.inputs.workload),
        "files": files,
        "plots": plots,
        "pythons": pythons,
        "rows": rows(&cells, &commits, findings, &pythons),
        "findings": sentences,
        "explanations": cause_words::explanations(conclusion),
        "also_tested": range_words::also_tested(evidence),
        "boundaries": boundaries,
        "details": details,
    }))
}

/// The commits that follow a release, and so have a place among them.
fn commit_cells(evidence: &Evidence) -> Vec<(&CommitChange, Cell)> {
    let placed = evidence
        .commits
        .iter()
        .filter(|found| found.change.of_releases);
    placed
        .map(|found| (&found.change, Cell::of(&[&found.record], &[], None)))
        .collect()
}

struct Row {
    release: String,
    link: Option<String>,
    cells: BTreeMap<Python, Vec<Value>>,
}

impl Row {
    fn new(release: String) -> Self {
        Self {
            release,
            link: None,
            cells: BTreeMap::new(),
        }
    }
}

/// The matrix: a row for each release, with a null for each Python that it was not tested on.
fn rows(
    cells: &[&Cell],
    commits: &[(&CommitChange, Cell)],
    findings: &[Finding],
    pythons: &BTreeSet<Python>,
) -> Vec<Value> {
    let follows = Vec::from_iter(commits.iter().map(|(change, _)| change.release_before()));
    let mut by_place = BTreeMap::new();
    for ((change, cell), release) in commits.iter().zip(&follows) {
        let Some(release) = release else { continue };
        let row = by_place.entry(((release, true), &cell.summary.version));
        let row =
            row.or_insert_with(|| Row::new(format!("commit {}", commit_words::commit(change))));
        row.link.clone_from(&change.url);
        row.cells.insert(change.python, briefs(cell));
    }
    for cell in cells {
        let summary = &cell.summary;
        let row = by_place.entry((summary.place(), &summary.version));
        let row = row.or_insert_with(|| Row::new(words::release(summary)));
        row.cells.insert(summary.python, briefs(cell));
    }
    for finding in findings {
        let up_to = if finding.gaps_are_complete {
            ""
        } else {
            "up to "
        };
        for version in &finding.untested {
            by_place
                .entry(((version, false), version))
                .or_insert_with(|| Row::new(format!("{up_to}{version}")));
        }
    }
    let ordered = Vec::from_iter(by_place.values());
    // One row stands for a run of untested releases.
    let mut rows = Vec::new();
    for stretch in ordered.chunk_by(|a, b| a.cells.is_empty() && b.cells.is_empty()) {
        let release = match stretch {
            [first, .., last] => format!("{} … {}", first.release, last.release),
            _ => stretch[0].release.clone(),
        };
        let cells: Vec<_> = pythons
            .iter()
            .map(|python| stretch[0].cells.get(python))
            .collect();
        rows.push(json!({"release": release, "link": stretch[0].link, "cells": cells}));
    }
    rows
}

/// What changed between two releases whose outcomes differ.
fn boundary(old: &Summary, new: &Summary, load: Load) -> Result<Value> {
    let before = load(old)?;
    let after = load(new)?;
    let heading = format!(
        "{} → {} on Python {}: {} → {}",
        old.version,
        new.version,
        old.python,
        old.outcome_with_reason(),
        new.outcome_with_reason()
    );
    let observation = observation_changes(
        before.verdict.observation.as_ref(),
        after.verdict.observation.as_ref(),
    );
    let differences = before.lock.differences(&after.lock);
    Ok(json!({
        "heading": heading.replace('_', " "),
        "observation": observation,
        "behaviour": behaviour_changes(&before, &after),
        "lock": Vec::from_iter(differences.iter().map(ToString::to_string)),
    }))
}

/// A link for each record that the cell shows.
fn briefs(cell: &Cell) -> Vec<Value> {
    let brief = |record: &Summary, outcome: Outcome, text: String| json!({"id": record.id, "outcome": outcome, "mark": words::mark(outcome), "words": text.replace('_', " ")});
    let mut briefs = Vec::new();
    match &cell.shown()[..] {
        [only] => briefs.push(brief(only, cell.outcome(), words::cell(cell))),
        several => {
            for record in several {
                briefs.push(brief(
                    record,
                    record.outcome,
                    format!("{}, records disagree", record.outcome),
                ));
            }
        }
    }
    briefs
}

fn detail(brief: Value, summary: &Summary, record: &Record) -> Value {
    let release = words::release(summary);
    let first_run = record.captured().next();
    json!({
        "cell": brief,
        "cautions": words::cautions(summary),
        "matched": record.matched_line(),
        "heading": format!("{} {release} on Python {}", record.package, record.python),
        "checked_at": record.checked_at.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        "environment": words::environment(record),
        "unreleased": record.unreleased.as_ref().map(words::unreleased),
        "identity": words::identity(record),
        "blocked": record.verdict.blocked,
        "control": record.verdict.control,
        "symptoms": symptoms(record),
        "workaround": words::workaround(record),
        "runs": record.runs,
        "observation": observation(record),
        "stdout": first_run.as_ref().map(|run| output(&run.stdout)),
        "stderr": first_run.as_ref().map(|run| output(&run.stderr)),
        "lock": lock(record),
    })
}

fn symptoms(record: &Record) -> Vec<String> {
    let names = record.verdict.symptoms.keys();
    names
        .map(|name| format!("{name}: {}", words::symptom(record, name)))
        .collect()
}

fn observation(record: &Record) -> Option<String> {
    let observation = record.verdict.observation.as_ref()?;
    let indented = format!("{:#}", json!(observation));
    Some(shortened(&indented, 4 * SHOWN_OUTPUT))
}

fn output(bytes: &[u8]) -> String {
    shortened(&String::from_utf8_lossy(bytes), SHOWN_OUTPUT)
}

fn lock(record: &Record) -> Vec<Value> {
    let mut packages = Vec::new();
    for locked in &record.lock.0 {
        packages.push(json!({
            "name": locked.name,
            "version": locked.version,
            "sha256": locked.sha256,
            "build_for": locked.build_for,
        }));
    }
    packages
}
