//! `probe sweep` and `probe bisect`.

use anyhow::Result;
use serde_json::{Value, json};

use crate::cli::commands::judge;
use crate::cli::flags::OriginFlags;
use crate::cli::{App, Exit, args};
use crate::lab::bisect::Bisected;
use crate::lab::plan::Wish;
use crate::lab::sweep::Scope;
use crate::model::evidence::ranges::ReleaseState;
use crate::model::evidence::series::Series;
use crate::model::trial::outcome::Reason;
use crate::report::{matrix, words};

/// What to try about a matrix's blocked and conditional cells.
fn advise<'a>(app: &App, wish: &Wish, columns: impl Iterator<Item = &'a Series>) {
    for cell in columns.flat_map(|series| series.cells.values()) {
        let may_be_dated = cell.summary.blocked.as_ref().is_some_and(|it| {
            matches!(
                it.reason,
                Reason::Crashed | Reason::Unresolvable | Reason::BuildFailed
            )
        });
        if may_be_dated && wish.adjustments.as_of.is_none() {
            app.output.note(
                "blocked releases may run with the dependencies of their day: try --as-of release",
            );
        }
        if cell.state == ReleaseState::Conditional || cell.summary.identical == Some(false) {
            app.output
                .note("some runs differed; `probe run --vary hashseed,timezone,locale,python` looks for the condition");
        }
    }
}

pub async fn sweep(app: &App, args: args::Sweep) -> Result<Exit> {
    let wish = app.wish(Some(args.target), &args.trial, &OriginFlags::default())?;
    let scope = Scope {
        pre: args.pre,
        sample: args.sample,
        shard: args.shard,
    };
    if args.plan {
        return plan(app, &wish, scope).await;
    }
    let swept = app.lab()?.sweep(&wish, scope).await?;
    let columns: Vec<_> = swept
        .columns
        .iter()
        .map(|(finding, series)| (finding, series))
        .collect();
    let findings: Vec<_> = columns.iter().map(|(finding, _)| finding).collect();
    let failed = app.output.trials(
        &swept.batch.done,
        &swept.batch.failures,
        json!({"findings": findings}),
        || Ok(matrix::render(&columns)),
    )?;
    advise(app, &wish, columns.iter().map(|(_, series)| *series));
    Ok(failed.max(judge(
        app,
        args.trial.expect,
        swept.batch.done.iter().map(|it| it.summary.outcome),
        Exit::Done,
    )))
}

async fn plan(app: &App, wish: &Wish, scope: Scope) -> Result<Exit> {
    let cells = app.lab()?.plan(wish, scope).await?;
    if app.output.json {
        let cell = |(it, yanked): &(crate::model::event::TrialName, bool)| json!({"package": it.package, "version": it.version, "python": it.python, "probe": it.probe, "yanked": yanked});
        app.output.object(
            [],
            json!({"cells": Value::from_iter(cells.iter().map(cell))}),
            &[],
        )?;
    } else {
        let rows = cells.iter().map(|(it, yanked)| {
            let release = format!(
                "{} {}{}",
                it.package,
                it.version,
                if *yanked { " (yanked)" } else { "" }
            );
            vec![release, format!("Python {}", it.python), it.probe.clone()]
        });
        app.output.text(&matrix::table(&Vec::from_iter(rows)))?;
    }
    Ok(Exit::Done)
}

fn has_answer(bisected: &Bisected) -> bool {
    bisected
        .finding
        .affected
        .iter()
        .any(|range| range.introduced.is_some() || range.fixed.is_some())
}

fn describe(bisected: &Bisected) -> String {
    let Bisected {
        finding,
        series,
        crossings,
        ..
    } = bisected;
    let mut lines: Vec<_> = crossings
        .iter()
        .map(|(crossing, _)| words::crossing(crossing))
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
        lines.extend(
            (!releases.is_empty()).then(|| format!("{label}: {}", words::brief_list(releases))),
        );
    }
    if !has_answer(bisected) {
        let remedy = if finding.affected.is_empty() {
            "start from a release that is affected"
        } else {
            "widen the range"
        };
        lines.push(format!(
            "no boundary found; {remedy}, or test each release with `probe sweep`"
        ));
    }
    matrix::render(&[(finding, series)])
        + &lines
            .iter()
            .map(|line| format!("  {line}\n"))
            .collect::<String>()
}

pub async fn bisect(app: &App, args: args::Bisect) -> Result<Exit> {
    let wish = app.wish(Some(args.target), &args.trial, &OriginFlags::default())?;
    let all = app.lab()?.bisect(&wish, args.pre).await?;
    let mut crossings = Vec::new();
    for (crossing, trials) in all.iter().flat_map(|it| &it.crossings) {
        let mut described = json!(crossing);
        described["records"] = trials.iter().map(|it| it.json()).collect::<Result<_>>()?;
        crossings.push(described);
    }
    let fields = json!({"findings": Vec::from_iter(all.iter().map(|it| &it.finding)), "crossings": crossings});
    let failures: Vec<_> = all
        .iter()
        .flat_map(|it| it.batch.failures.clone())
        .collect();
    let text = || Ok(all.iter().map(describe).collect::<Vec<_>>().join("\n"));
    let failed = app.output.trials(
        all.iter().flat_map(|it| &it.batch.done),
        &failures,
        fields,
        text,
    )?;
    advise(app, &wish, all.iter().map(|it| &it.series));
    let newest = all
        .iter()
        .filter_map(|it| it.series.cells.values().next_back())
        .map(|cell| cell.outcome());
    Ok(failed.max(judge(
        app,
        args.trial.expect,
        newest,
        Exit::Inconclusive.when(!all.iter().all(has_answer)),
    )))
}
