//! `probe sweep` and `probe bisect`.

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::cli::flags::{OriginFlags, TrialFlags};
use crate::cli::request::trial_request;
use crate::model::evidence::series::Series;
use crate::model::search::shard::Shard;
use crate::ops;
use crate::ops::bisect::{BisectRequest, BisectedColumn};
use crate::ops::sweep::SweepRequest;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::terminal::searches;

fn advise(app: &App, series: &Series, flags: &TrialFlags) {
    for note in searches::advice(series, flags.as_of.is_some()) {
        app.output.note(note);
    }
}

pub async fn sweep(app: &App, args: args::Sweep) -> Result<Exit> {
    let request = SweepRequest {
        trials: trial_request(app, Some(args.target), &args.trial, &OriginFlags::default())?,
        pre: args.pre,
        sample: args.sample,
        shard: args.shard.unwrap_or(Shard::WHOLE),
    };
    let session = app.open_session()?;
    if args.plan {
        let cells = ops::sweep::plan(&session.planner, &request).await?;
        app.output
            .result(&json::plan(&cells), &searches::plan(&cells))?;
        return Ok(Exit::Done);
    }
    let result = ops::sweep::sweep(&session.planner, &session.runner, &request).await?;
    let text = || Ok(searches::sweep(&result));
    let failed = app.output.trials(
        &session.runner.store,
        &result.batch,
        &json::sweep(&result),
        text,
    )?;
    for column in &result.columns {
        advise(app, &column.series, &args.trial);
    }
    let outcomes = result
        .batch
        .trials
        .iter()
        .map(|trial| trial.summary.outcome);
    Ok(failed.max(app.output.expect(args.trial.expect, outcomes, Exit::Done)))
}

pub async fn bisect(app: &App, args: args::Bisect) -> Result<Exit> {
    let request = BisectRequest {
        trials: trial_request(app, Some(args.target), &args.trial, &OriginFlags::default())?,
        pre: args.pre,
    };
    let session = app.open_session()?;
    let result = ops::bisect::bisect(&session.planner, &session.runner, &request).await?;
    let store = &session.runner.store;
    let object = json::bisect(&result, &|summary| store.json(summary))?;
    let failed = app.output.trials(store, &result.batch, &object, || {
        Ok(searches::bisect(&result))
    })?;
    for column in &result.columns {
        advise(app, &column.series, &args.trial);
    }
    let newest = result
        .columns
        .iter()
        .filter_map(BisectedColumn::newest_outcome);
    let otherwise = Exit::Inconclusive.when(!result.columns.iter().all(BisectedColumn::has_answer));
    Ok(failed.max(app.output.expect(args.trial.expect, newest, otherwise)))
}
