//! Releases against probes and Pythons, for the terminal.

use std::collections::BTreeMap;

use anyhow::Result;
use pep440_rs::Version;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::series::{Boundary, Series};
use crate::report::escape::{one_line, shortened};
use crate::report::load::Load;
use crate::report::wording::behaviour_words;
use crate::report::wording::cause_words;
use crate::report::wording::differences::behaviour_changes;
use crate::report::wording::range_words;
use crate::report::wording::words;

const MOST_CAUSES: usize = 5;

/// Columns padded to their widest cell.
pub fn table(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in rows {
        for (cell, width) in row.iter().zip(&mut widths) {
            *width = cell.chars().count().max(*width);
        }
    }
    let mut text = String::new();
    for row in rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line += &format!("{cell:<width$}   ");
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

fn heading(finding: &Finding) -> String {
    format!("{} on Python {}", one_line(&finding.probe), finding.python)
}

/// A row of the matrix: one tested release, or a stretch of untested ones.
struct Row<'a> {
    /// The first, if there are several.
    version: &'a Version,
    label: String,
}

/// The tested releases, with a row for each stretch of untested ones, and then the ranges in words.
pub fn render(columns: &[(&Finding, &Series)], load: Load) -> Result<String> {
    let Some((first, _)) = columns.first() else {
        return Ok("there is nothing to test\n".into());
    };
    let mut header = vec![first.package.clone()];
    let is_one_probe = columns.len() > 1
        && columns
            .iter()
            .all(|(finding, _)| finding.probe == first.probe);
    for (finding, _) in columns {
        header.push(match is_one_probe {
            true => format!("Python {}", finding.python),
            false => heading(finding),
        });
    }
    let mut grid = vec![header];
    for row in rows(columns, first.gaps_are_complete) {
        let mut cells = vec![row.label];
        for (finding, series) in columns {
            let mut cell = outcome_on(series, row.version);
            cell.extend(
                behaviour_words::of_release(finding, row.version).map(|label| format!(", {label}")),
            );
            cells.push(cell);
        }
        grid.push(cells);
    }

    let mut text = table(&grid);
    for (finding, series) in columns {
        text += &format!("\n{}\n", heading(finding));
        for line in lines_under(finding, series, load)? {
            text += &format!("  {line}\n");
        }
    }
    Ok(text)
}

fn lines_under(finding: &Finding, series: &Series, load: Load) -> Result<Vec<String>> {
    let mut lines = range_words::finding(finding, series);
    for Boundary { old, new } in series.output_changes() {
        lines.push(format!("from {} to {}:", old.version, new.version));
        for line in behaviour_changes(&load(old)?, &load(new)?) {
            lines.push(format!("  {line}"));
        }
        if old.runs == 1 || new.runs == 1 {
            lines.push("  one run cannot show whether that varies by itself".into());
        }
        if !old.has_surroundings_of(new) {
            let differences = words::brief_list(old.surroundings_against(new));
            lines.push(format!(
                "  the dependencies differ too, and may be the cause ({differences})"
            ));
        }
    }
    lines.extend(finding.crossings.iter().map(cause_words::crossing));
    lines.extend(blockers(series));
    Ok(lines)
}

fn rows<'a>(columns: &[(&'a Finding, &'a Series)], gaps_are_complete: bool) -> Vec<Row<'a>> {
    // A release has a label only if some column tested it.
    let mut labels = BTreeMap::new();
    for (finding, series) in columns {
        for version in &finding.untested {
            labels.entry(version).or_insert(None);
        }
        for (version, cell) in &series.cells {
            labels.insert(version, Some(words::release(&cell.summary)));
        }
    }
    let releases: Vec<_> = labels.into_iter().collect();
    let mut rows = Vec::new();
    for stretch in releases.chunk_by(|(_, a), (_, b)| a.is_none() && b.is_none()) {
        let (version, _) = stretch[0];
        let label = match stretch {
            [(_, Some(label))] => label.clone(),
            [_, .., (last, _)] => format!("{version} … {last}"),
            _ if gaps_are_complete => version.to_string(),
            _ => format!("up to {version}"),
        };
        rows.push(Row { version, label });
    }
    rows
}

fn outcome_on(series: &Series, version: &Version) -> String {
    match series.cells.get(version) {
        Some(cell) => format!("{} {}", words::mark(cell.outcome()), words::cell(cell)),
        None => "· untested".into(),
    }
}

/// Why releases were blocked, a line for each of the latest causes.
fn blockers(series: &Series) -> Vec<String> {
    let mut causes: Vec<(String, Vec<&Version>)> = Vec::new();
    for (version, cell) in &series.cells {
        let Some(blocked) = &cell.summary.blocked else {
            continue;
        };
        let cause = shortened(&one_line(&blocked.detail), 160);
        match causes.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, versions)) => versions.push(version),
            None => causes.push((cause, vec![version])),
        }
    }
    let first_shown = causes.len().saturating_sub(MOST_CAUSES);
    causes[first_shown..]
        .iter()
        .map(|(cause, versions)| format!("blocked {}: {cause}", words::brief_list(versions)))
        .collect()
}

pub fn of_conclusion(conclusion: &Conclusion, load: Load) -> Result<String> {
    let Conclusion {
        evidence, findings, ..
    } = conclusion;
    let mut text = String::new();
    if let Some(title) = &evidence.prose.title {
        text += &format!("{}\n\n", one_line(title));
    }
    if !findings.is_empty() {
        let columns: Vec<_> = findings.iter().zip(evidence.series.values()).collect();
        text += &render(&columns, load)?;
    }
    for remark in remarks(conclusion) {
        text += &format!("  {}\n", one_line(&remark));
    }
    Ok(text)
}

/// What the evidence holds that has no place in the matrix.
fn remarks(conclusion: &Conclusion) -> Vec<String> {
    let evidence = &conclusion.evidence;
    let mut lines = Vec::new();
    for cell in evidence.cells() {
        let summary = &cell.summary;
        if summary.unreleased.is_some() {
            lines.push(format!(
                "{} {} on Python {}: {}",
                summary.package,
                words::release(summary),
                summary.python,
                words::cell(cell)
            ));
        }
    }
    lines.extend(range_words::remarks(&evidence.unreleased));
    lines.extend(cause_words::blames(conclusion));
    lines.extend(conclusion.variations.iter().map(words::variation));
    lines.extend(range_words::also_tested(evidence));
    if evidence.set_aside > 0 {
        let records = words::count(evidence.set_aside, "record");
        lines.push(format!("{records} of other code or claims left out"));
    }
    lines
}
