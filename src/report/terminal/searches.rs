//! The results of `run`, `sweep`, `bisect`, `recheck` and `blame`.

use anyhow::Result;

use crate::model::evidence::ranges::ReleaseState;
use crate::model::evidence::series::Series;
use crate::model::evidence::summary::Summary;
use crate::model::trial::outcome::Reason;
use crate::ops::bisect::{BisectResult, BisectedColumn};
use crate::ops::blame::BlameResult;
use crate::ops::recheck::RecheckResult;
use crate::ops::run::{PlainTrial, RunResult};
use crate::ops::sweep::{PlannedCell, SweepResult};
use crate::report::load::Load;
use crate::report::trial::labelled;
use crate::report::{matrix, trial, words};

pub fn run(result: &RunResult, load: Load) -> Result<String> {
    let mut texts = Vec::new();
    for PlainTrial {
        summary,
        variations,
    } in &result.plain
    {
        let (record, saved_at) = (load(summary)?, summary.saved_at());
        texts.push(match &variations[..] {
            [] => trial::render(&record, saved_at.as_deref()),
            _ => trial::varied(&record, saved_at.as_deref(), variations),
        });
    }
    Ok(texts.join("\n"))
}

pub fn plan(cells: &[PlannedCell]) -> String {
    let mut rows = Vec::new();
    for cell in cells {
        let yanked = if cell.yanked { " (yanked)" } else { "" };
        rows.push(vec![
            format!("{} {}{yanked}", cell.package, cell.version),
            format!("Python {}", cell.python),
            cell.probe.clone(),
        ]);
    }
    matrix::table(&rows)
}

pub fn sweep(result: &SweepResult) -> String {
    let columns = result
        .columns
        .iter()
        .map(|column| (&column.finding, &column.series));
    matrix::render(&Vec::from_iter(columns))
}

/// What to try about a matrix's blocked and conditional cells.
pub fn advice(series: &Series, is_dated: bool) -> Vec<&'static str> {
    let mut notes = Vec::new();
    for cell in series.cells.values() {
        let reason = cell.summary.outcome_with_reason().reason;
        if !is_dated
            && matches!(
                reason,
                Some(Reason::Crashed | Reason::Unresolvable | Reason::BuildFailed)
            )
        {
            notes.push(
                "blocked releases may run with the dependencies of their day: try --as-of release",
            );
        }
        if cell.state == ReleaseState::Conditional || cell.summary.identical == Some(false) {
            notes.push(
                "some runs differed; `probe run --vary hashseed,timezone,locale,python` \
                 looks for the condition",
            );
        }
    }
    notes
}

pub fn bisect(result: &BisectResult) -> String {
    Vec::from_iter(result.columns.iter().map(bisected_column)).join("\n")
}

fn bisected_column(column: &BisectedColumn) -> String {
    let BisectedColumn {
        finding,
        series,
        crossings,
    } = column;
    let mut lines: Vec<_> = crossings
        .iter()
        .map(|tested| words::crossing(&tested.crossing))
        .collect();
    lines.push(format!(
        "tested {} of {}: {}",
        series.cells.len(),
        words::count(series.skipped.len(), "release"),
        words::list(series.cells.keys())
    ));
    let (inferred, unknown) = series.timeline().inferred_and_unknown();
    for (label, releases) in [
        ("inferred from the releases on each side", inferred),
        ("not tested or inferred", unknown),
    ] {
        if !releases.is_empty() {
            lines.push(format!("{label}: {}", words::brief_list(releases)));
        }
    }
    if !column.has_answer() {
        let remedy = if finding.affected.is_empty() {
            "start from a release that is affected"
        } else {
            "widen the range"
        };
        lines.push(format!(
            "no boundary found; {remedy}, or test each release with `probe sweep`"
        ));
    }
    let mut text = matrix::render(&[(finding, series)]);
    for line in lines {
        text += &format!("  {line}\n");
    }
    text
}

pub fn recheck(result: &RecheckResult) -> String {
    result
        .changes
        .iter()
        .map(|change| words::change(change) + "\n")
        .collect()
}

pub fn blame(result: &BlameResult) -> String {
    let BlameResult {
        batch,
        blame,
        inconclusive,
    } = result;
    let Summary {
        package,
        version,
        probe,
        python,
        ..
    } = &batch.trials[0].summary;
    let mut text = format!("{package} {version}, {probe} on Python {python}\n");
    text += &labelled(
        "before",
        [format!("{}, with the old dependencies", blame.before)],
    );
    text += &labelled("after", [format!("{}, with the new", blame.after)]);
    let label = if blame.culprits.len() > 1 {
        "culprits"
    } else {
        "culprit"
    };
    text += &labelled(label, words::culprits(blame));
    text += &labelled("trials", [batch.trials.len().to_string()]);
    if let Some(why) = inconclusive {
        return text + &labelled("no answer", [words::no_culprit(*why)]);
    }
    let constraints = blame.constraints.join(" ");
    text + &labelled(
        "constraint",
        [format!(
            "{constraints}: a run with it was {} again",
            blame.before
        )],
    )
}
