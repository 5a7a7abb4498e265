//! The results of `run`, `sweep`, `bisect` and `blame`.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::evidence::ranges::ReleaseState;
use crate::model::evidence::summary::SummaryFields;
use crate::model::hint::Reader;
use crate::model::setting::Setting;
use crate::model::trial::outcome::{Blocked, Reason};
use crate::model::trial::refusal;
use crate::ops::causes::blame::BlameResult;
use crate::ops::releases::bisect::BisectResult;
use crate::ops::releases::run::{PlainTrial, RunResult};
use crate::ops::releases::sweep::{PlannedCell, SweepResult};
use crate::report::hints::after_trial;
use crate::report::load::Load;
use crate::report::terminal::matrix;
use crate::report::terminal::trial;
use crate::report::terminal::trial::labelled;
use crate::report::wording::cause_words;
use crate::report::wording::commit_words;
use crate::report::wording::range_words;
use crate::report::wording::words;
use crate::trial::series_builder::TestedColumn;

/// `typed` are the words of the command, for a hint that repeats it.
pub fn run(result: &RunResult, typed: &[String], load: Load) -> Result<String> {
    let mut texts = Vec::new();
    for PlainTrial {
        summary,
        variations,
        known,
        own_day,
    } in &result.plain
    {
        let (record, saved_at) = (load(summary)?, summary.saved_at());
        let mut text = match &variations[..] {
            [] => trial::with_hints(
                &record,
                saved_at.as_deref(),
                after_trial::after_trying(&record, *own_day, typed),
            ),
            _ => trial::varied(&record, saved_at.as_deref(), variations),
        };
        if let Some(cell) = known
            && variations.is_empty()
        {
            let mut lines = vec![format!(
                "with the store's other trials, {} is {}",
                summary.version,
                cell.outcome()
            )];
            lines.extend(range_words::remarks([cell]));
            text += &labelled("caution", lines);
        }
        texts.push(text);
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

pub fn sweep(result: &SweepResult, load: Load) -> Result<String> {
    let columns = result
        .columns
        .iter()
        .map(|column| (&column.finding, &column.series));
    matrix::render(&Vec::from_iter(columns), load)
}

/// What to try about the blocked and conditional releases that a command tested.
pub fn advice(column: &TestedColumn, is_dated: bool) -> Vec<String> {
    let (mut notes, mut modules) = (Vec::new(), Vec::new());
    for version in &column.tested {
        let cell = &column.series.cells[version];
        let module = cell
            .newest
            .blocked
            .as_ref()
            .and_then(|blocked| after_trial::missing_module(&blocked.detail));
        modules.extend(module.map(|module| {
            format!(
                "try {}",
                after_trial::for_a_missing_module(module).words(Reader::Terminal)
            )
        }));
        if !is_dated && cell.newest.blocked.as_ref().is_some_and(may_be_dated) {
            notes.push(
                "blocked releases may run with the dependencies of their day: try --as-of release",
            );
        }
        let has_claim = !cell.summary.inputs.claims.bug.is_empty();
        notes.extend(cell.newest.blocked.as_ref().and_then(about_a_limit));
        if cell.state == ReleaseState::Conditional && cell.summary.rests_on_limit {
            notes.push("only some runs met a limit; try one that is well above or below what the script needs");
        } else if has_claim && cell.state == ReleaseState::Conditional {
            notes.push(
                "some runs differed; `probe run --vary hashseed,timezone,locale,python` \
                 looks for the condition",
            );
        }
    }
    modules
        .into_iter()
        .chain(notes.into_iter().map(String::from))
        .collect()
}

fn about_a_limit(blocked: &Blocked) -> Option<&'static str> {
    match (blocked.reason, refusal::limit_in(&blocked.detail)) {
        (Reason::Timeout, _) => {
            Some("some releases timed out: raise --timeout, or add --hangs if that is the bug")
        }
        (Reason::OutOfMemory, _) => Some(
            "some releases ran out of memory: raise --memory, or add --exhausts-memory if that is the bug",
        ),
        (Reason::Crashed, Some(Setting::Tmp)) => Some("some releases filled /tmp: raise --tmp"),
        (Reason::Crashed, Some(Setting::Pids)) => {
            Some("some releases may have run out of processes or threads: raise --pids")
        }
        _ => None,
    }
}

/// Whether later dependencies are a likely cause: nothing installs, or an import fails.
fn may_be_dated(blocked: &Blocked) -> bool {
    const OF_CHANGED_LIBRARIES: [&str; 4] = [
        "cannot import name",
        "No module named",
        "has no attribute",
        "unexpected keyword",
    ];
    match blocked.reason {
        Reason::Unresolvable | Reason::BuildFailed => true,
        Reason::Crashed => OF_CHANGED_LIBRARIES
            .iter()
            .any(|sign| blocked.detail.contains(sign)),
        _ => false,
    }
}

pub fn bisect(result: &BisectResult, load: Load) -> Result<String> {
    let mut texts = Vec::new();
    for column in &result.columns {
        let mut text = matrix::render(&[(&column.finding, &column.series)], load)?;
        for line in search_lines(column, result) {
            text += &format!("  {line}\n");
        }
        texts.push(text);
    }
    texts.push(commit_words::findings(&result.commits));
    texts.retain(|text| !text.is_empty());
    Ok(texts.join("\n"))
}

/// What the search tested, and what it took for granted.
fn search_lines(column: &TestedColumn, result: &BisectResult) -> Vec<String> {
    let TestedColumn { series, tested, .. } = column;
    let mut lines = vec![format!(
        "tested {} of {}: {}",
        tested.len(),
        words::count(result.searched.len(), "release"),
        words::list(tested)
    )];
    let has_claim = column.finding.behaviours.is_empty();
    let (inferred, unknown) = series.timeline().inferred_and_unknown();
    for (label, releases) in [
        ("inferred from the releases on each side", inferred),
        ("not tested or inferred", unknown),
    ] {
        if !releases.is_empty() {
            lines.push(format!("{label}: {}", words::brief_list(releases)));
        }
    }
    if !result.is_answered(column) {
        let any_affected = tested
            .iter()
            .any(|version| series.cells[version].state.is_affected());
        let remedy = if any_affected || !has_claim {
            "widen the range"
        } else {
            "start from a release that is affected"
        };
        lines.push(format!(
            "no boundary found by this search; {remedy}, or test each release with `probe sweep`"
        ));
    }
    lines
}

pub fn blame(result: &BlameResult) -> String {
    let BlameResult {
        batch,
        blame,
        inconclusive,
    } = result;
    let SummaryFields {
        package,
        version,
        probe,
        python,
        ..
    } = &*batch.trials[0].summary;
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
    text += &labelled(label, cause_words::culprits(blame));
    let ends = batch.trials.iter().take(2);
    text += &labelled(
        "caution",
        BTreeSet::from_iter(ends.flat_map(|trial| words::cautions(&trial.summary))),
    );
    text += &labelled("trials", [batch.trials.len().to_string()]);
    if let Some(why) = inconclusive {
        return text
            + &labelled(
                "no answer",
                [cause_words::no_culprit(*why).words(Reader::Terminal)],
            );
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
