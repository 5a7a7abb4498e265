//! Evidence as one self-contained page, with no script in it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Finding;
use crate::model::evidence::series::Cell;
use crate::model::evidence::summary::Summary;
use crate::model::package::python::Python;
use crate::model::trial::record::Record;
use crate::report::escape::{shortened, visible};
use crate::report::load::Load;
use crate::report::words;

const TEMPLATE: &str = include_str!("page.html");
const SHOWN_OUTPUT: usize = 4000;

pub fn render(all: &[Evidence], load: Load) -> Result<String> {
    let mut probes = Vec::new();
    for evidence in all {
        probes.push(probe(evidence, load)?);
    }
    // The name makes the template escape every value.
    let page = Environment::new().render_named_str(
        "page.html",
        TEMPLATE,
        Serde(json!({ "probes": probes })),
    )?;
    Ok(visible(&page) + "\n")
}

fn probe(evidence: &Evidence, load: Load) -> Result<Value> {
    let cells = evidence.cells();
    let findings = evidence.findings();
    let pythons: BTreeSet<_> = cells.iter().map(|cell| cell.summary.python).collect();
    let mut boundaries = Vec::new();
    for series in evidence.series.values() {
        for (old, new) in series.boundaries() {
            boundaries.push(boundary(old, new, load)?);
        }
    }
    let latest = load(&evidence.latest)?;
    let mut details = Vec::new();
    for cell in &cells {
        details.push(detail(cell, &load(&cell.summary)?));
    }
    Ok(json!({
        "package": latest.package,
        "probe": latest.probe,
        "pythons": pythons,
        "rows": rows(&cells, &findings, &pythons),
        "findings": Vec::from_iter(findings.iter().map(finding)),
        "explanations": words::explanations(evidence),
        "boundaries": boundaries,
        "details": details,
    }))
}

struct Row {
    release: String,
    cells: BTreeMap<Python, Value>,
}

impl Row {
    fn new(release: String) -> Self {
        Self {
            release,
            cells: BTreeMap::new(),
        }
    }
}

/// The matrix: a row for each release, with a null for each Python that it was not tested on.
fn rows(cells: &[Cell], findings: &[Finding], pythons: &BTreeSet<Python>) -> Vec<Value> {
    let mut by_version = BTreeMap::new();
    for cell in cells {
        let row = by_version
            .entry(&cell.summary.version)
            .or_insert_with(|| Row::new(words::release(&cell.summary)));
        row.cells.insert(cell.summary.python, brief(cell));
    }
    for version in findings.iter().flat_map(|finding| &finding.untested) {
        by_version
            .entry(version)
            .or_insert_with(|| Row::new(format!("up to {version}")));
    }
    let mut rows = Vec::new();
    for row in by_version.values() {
        let cells: Vec<_> = pythons.iter().map(|python| row.cells.get(python)).collect();
        rows.push(json!({"release": row.release, "cells": cells}));
    }
    rows
}

fn finding(finding: &Finding) -> Value {
    json!({"python": finding.python, "lines": words::finding(finding)})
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
    let observation = words::observation_changes(
        before.verdict.observation.as_ref(),
        after.verdict.observation.as_ref(),
    );
    let differences = before.lock.differences(&after.lock);
    Ok(json!({
        "heading": heading.replace('_', " "),
        "observation": observation,
        "lock": Vec::from_iter(differences.iter().map(ToString::to_string)),
    }))
}

fn brief(cell: &Cell) -> Value {
    json!({
        "id": cell.summary.id,
        "outcome": cell.outcome(),
        "mark": words::mark(cell.outcome()),
        "words": words::cell(cell).replace('_', " "),
    })
}

fn detail(cell: &Cell, record: &Record) -> Value {
    let release = words::release(&cell.summary);
    let first_run = record.captured().next();
    json!({
        "cell": brief(cell),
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
