//! Evidence as one self-contained page, with no script in it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Value, json};

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::Cell;
use crate::model::trial::record::Record;
use crate::report::escape::{shortened, visible};
use crate::report::{Load, words};

const TEMPLATE: &str = include_str!("page.html");
const SHOWN_OUTPUT: usize = 4000;

pub fn render(all: &[Evidence], load: Load) -> Result<String> {
    let probes = all
        .iter()
        .map(|evidence| probe(evidence, load))
        .collect::<Result<Vec<_>>>()?;
    // The name makes the template escape every value.
    let page = Environment::new().render_named_str(
        "page.html",
        TEMPLATE,
        Serde(json!({ "probes": probes })),
    )?;
    Ok(visible(&page) + "\n")
}

fn probe(evidence: &Evidence, load: Load) -> Result<Value> {
    let (cells, findings) = (evidence.cells(), evidence.findings());
    let pythons: BTreeSet<_> = cells.iter().map(|cell| cell.summary.python).collect();
    let mut rows: BTreeMap<_, (String, BTreeMap<_, _>)> = BTreeMap::new();
    for cell in &cells {
        let row = rows
            .entry(&cell.summary.version)
            .or_insert_with(|| (words::release(&cell.summary), BTreeMap::new()));
        row.1.insert(cell.summary.python, brief(cell));
    }
    for version in findings.iter().flat_map(|finding| &finding.untested) {
        rows.entry(version)
            .or_insert_with(|| (format!("up to {version}"), BTreeMap::new()));
    }
    let rows = rows.into_values().map(
        |(release, found)| json!({"release": release, "cells": Vec::from_iter(pythons.iter().map(|it| found.get(it)))}),
    );
    let mut boundaries = Vec::new();
    for (old, new) in evidence
        .series
        .values()
        .flat_map(|series| series.boundaries())
    {
        let (before, after) = (load(old)?, load(new)?);
        boundaries.push(json!({
            "heading": format!("{} → {} on Python {}: {} → {}", old.version, new.version, old.python, old.outcome_with_reason(), new.outcome_with_reason()).replace('_', " "),
            "observation": words::observation_changes(before.verdict.observation.as_ref(), after.verdict.observation.as_ref()),
            "lock": Vec::from_iter(before.lock.differences(&after.lock).iter().map(ToString::to_string)),
        }));
    }
    let latest = load(&evidence.latest)?;
    Ok(json!({
        "package": latest.package,
        "probe": latest.probe,
        "pythons": pythons,
        "rows": Vec::from_iter(rows),
        "findings": Vec::from_iter(findings.iter().map(|it| json!({"python": it.python, "lines": words::finding(it)}))),
        "explanations": words::explanations(evidence),
        "boundaries": boundaries,
        "details": cells.iter().map(|cell| Ok(detail(cell, &load(&cell.summary)?))).collect::<Result<Vec<_>>>()?,
    }))
}

fn brief(cell: &Cell) -> Value {
    json!({"id": cell.summary.id, "outcome": cell.outcome(), "mark": words::mark(cell.outcome()), "words": words::cell(cell).replace('_', " ")})
}

fn detail(cell: &Cell, record: &Record) -> Value {
    let shown = |bytes: &[u8]| shortened(&String::from_utf8_lossy(bytes), SHOWN_OUTPUT);
    let first = record.captured().next();
    json!({
        "cell": brief(cell),
        "heading": format!("{} {} on Python {}", record.package, words::release(&cell.summary), record.python),
        "checked_at": record.checked_at.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        "environment": words::environment(record),
        "unreleased": record.unreleased.as_ref().map(words::unreleased),
        "identity": words::identity(record),
        "blocked": record.verdict.blocked,
        "control": record.verdict.control,
        "symptoms": Vec::from_iter(record.verdict.symptoms.keys().map(|name| format!("{name}: {}", words::symptom(record, name)))),
        "workaround": words::workaround(record),
        "runs": record.runs,
        "observation": record.verdict.observation.as_ref().map(|it| shortened(&format!("{:#}", json!(it)), 4 * SHOWN_OUTPUT)),
        "stdout": first.as_ref().map(|run| shown(&run.stdout)),
        "stderr": first.as_ref().map(|run| shown(&run.stderr)),
        "lock": Vec::from_iter(record.lock.0.iter().map(|it| json!({"name": it.name, "version": it.version, "sha256": it.sha256, "build_for": it.build_for}))),
    })
}
