//! Releases against probes and Pythons, for the terminal.

use std::collections::BTreeMap;

use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Finding;
use crate::model::evidence::series::Series;
use crate::report::escape::one_line;
use crate::report::words;

/// Columns padded to their widest cell.
pub fn table(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |at: usize| {
        rows.iter()
            .filter_map(|row| row.get(at))
            .map(|it| it.chars().count())
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<_> = (0..columns).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<_> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:<width$}"))
            .collect();
        format!("{}\n", cells.join("   ").trim_end())
    };
    rows.iter().map(line).collect()
}

fn heading(finding: &Finding) -> String {
    format!("{} on Python {}", one_line(&finding.probe), finding.python)
}

/// The tested releases, with a row for each stretch of untested ones, and then the ranges in words.
pub fn render(columns: &[(&Finding, &Series)]) -> String {
    let Some((first, _)) = columns.first() else {
        return "there is nothing to test\n".into();
    };
    let mut releases = BTreeMap::new();
    for (finding, series) in columns {
        for version in &finding.untested {
            releases.entry(version).or_insert(None);
        }
        releases.extend(
            series
                .cells
                .iter()
                .map(|(version, cell)| (version, Some(words::release(&cell.summary)))),
        );
    }
    let releases: Vec<_> = releases.into_iter().collect();
    let mut rows = vec![
        [first.package.clone()]
            .into_iter()
            .chain(columns.iter().map(|(finding, _)| heading(finding)))
            .collect(),
    ];
    for stretch in releases.chunk_by(|a, b| a.1.is_none() && b.1.is_none()) {
        let (version, label) = &stretch[0];
        let label = match stretch {
            [_, .., (last, _)] => format!("{version} … {last}"),
            _ if label.is_none() && !first.gaps_are_complete => format!("up to {version}"),
            _ => label.clone().unwrap_or_else(|| version.to_string()),
        };
        let cells = columns.iter().map(|(_, series)| {
            series
                .cells
                .get(version)
                .map_or("· untested".into(), |cell| {
                    format!("{} {}", words::mark(cell.outcome()), words::cell(cell))
                })
        });
        rows.push([label].into_iter().chain(cells).collect());
    }
    let mut text = table(&rows);
    for (finding, series) in columns {
        text += &format!("\n{}\n", heading(finding));
        text.extend(
            words::finding(finding)
                .iter()
                .chain(&blockers(series))
                .map(|line| format!("  {line}\n")),
        );
    }
    text
}

/// Why releases were blocked, a line for each cause.
fn blockers(series: &Series) -> Vec<String> {
    let mut causes: Vec<(String, Vec<_>)> = Vec::new();
    for (version, blocked) in series
        .cells
        .iter()
        .filter_map(|(version, cell)| Some((version, cell.summary.blocked.as_ref()?)))
    {
        let cause = crate::report::escape::shortened(&one_line(&blocked.detail), 160);
        match causes.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, versions)) => versions.push(version),
            None => causes.push((cause, vec![version])),
        }
    }
    causes
        .iter()
        .rev()
        .take(5)
        .rev()
        .map(|(cause, versions)| format!("blocked {}: {cause}", words::brief_list(versions)))
        .collect()
}

pub fn of_evidence(evidence: &Evidence) -> String {
    let findings = evidence.findings();
    let mut text: String = evidence
        .latest
        .title
        .iter()
        .map(|title| format!("{}\n\n", one_line(title)))
        .collect();
    if !findings.is_empty() {
        text += &render(
            &findings
                .iter()
                .zip(evidence.series.values())
                .collect::<Vec<_>>(),
        );
    }
    let unreleased = evidence.unreleased.iter().map(|it| {
        format!(
            "{} {} on Python {}: {}",
            it.package,
            words::release(it),
            it.python,
            it.outcome_with_reason()
        )
    });
    let set_aside = (evidence.set_aside > 0).then(|| {
        format!(
            "{} of other experiments left out",
            words::count(evidence.set_aside, "record")
        )
    });
    text.extend(
        unreleased
            .chain(words::explanations(evidence))
            .chain(set_aside)
            .map(|line| format!("  {}\n", one_line(&line))),
    );
    text
}
