//! `probe sweep`, `probe bisect` and `probe diff`.

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::cli::flags::{OriginFlags, TrialFlags};
use crate::cli::request::trial_request;
use crate::model::failure::usage;
use crate::model::hint::Reader;
use crate::model::search::shard::Shard;
use crate::ops::cluster::sweep;
use crate::ops::cluster::sweep::ClusterRequest;
use crate::ops::releases::bisect::BisectRequest;
use crate::ops::releases::sweep::SweepRequest;
use crate::ops::session::Session;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::terminal;
use crate::report::terminal::manifests;
use crate::report::terminal::searches;
use crate::trial::series_builder::TestedColumn;

fn advise(app: &App, columns: &[TestedColumn], flags: &TrialFlags) {
    for column in columns {
        for note in searches::advice(column, flags.as_of.is_some()) {
            app.output.note(&note);
        }
    }
}

/// As a flag, where kubectl would take it, and not through its variable.
fn is_namespace_typed() -> bool {
    let mut words = std::env::args_os();
    words.any(|word| word.to_string_lossy().split('=').next() == Some("--namespace"))
}

async fn print_plan(
    app: &App,
    session: &Session,
    request: &SweepRequest,
    cluster: Option<&ClusterRequest>,
) -> Result<()> {
    let Some(cluster) = cluster else {
        let cells = crate::ops::releases::sweep::plan(session.search_parts(), request).await?;
        return app
            .output
            .result(&json::plan(&cells, &[]), &searches::plan(&cells));
    };
    let plan = sweep::plan(session, &app.settings, request, cluster).await?;
    if app.output.json {
        app.output
            .result(&json::plan(&plan.cells, &plan.manifests), "")
    } else {
        app.output.document(&manifests::render(&plan)?)
    }
}

pub async fn sweep(app: &App, args: args::Sweep) -> Result<Exit> {
    let request = SweepRequest {
        trials: trial_request(app, Some(args.target), &args.trial, &OriginFlags::default()).await?,
        pre: args.pre,
        sample: args.sample,
        shard: args.shard.unwrap_or(Shard::WHOLE),
    };
    let session = app.open_session()?;
    let cluster = args.cluster.request();
    if cluster
        .as_ref()
        .is_some_and(|cluster| cluster.namespace.is_none())
        && is_namespace_typed()
    {
        return Err(usage(
            "--namespace names this machine's images, and is not the cluster's namespace",
            "write --kube-namespace",
        ));
    }
    if args.plan {
        print_plan(app, &session, &request, cluster.as_ref()).await?;
        return Ok(Exit::Done);
    }
    let result = match &cluster {
        Some(cluster) => sweep::sweep(&session, &app.settings, &request, cluster).await?,
        None => crate::ops::releases::sweep::sweep(session.search_parts(), &request).await?,
    };
    let store = &session.store;
    let object = json::searched(&result.batch, &result.columns, None, &|summary| {
        store.json(summary)
    })?;
    let text = || searches::sweep(&result, &|summary| store.owned_record(summary));
    let failed = app.output.trials(store, &result.batch, &object, text)?;
    advise(app, &result.columns, &args.trial);
    let outcomes = result
        .batch
        .trials
        .iter()
        .map(|trial| trial.summary.outcome);
    Ok(failed.max(app.output.expect(args.trial.expect, outcomes, Exit::Done)))
}

pub async fn bisect(app: &App, args: args::Bisect) -> Result<Exit> {
    let origin = OriginFlags {
        git: args.git,
        ..OriginFlags::default()
    };
    let request = BisectRequest {
        oldest: None,
        trials: trial_request(app, Some(args.target), &args.trial, &origin).await?,
        commits: args.commits.request()?,
        pre: args.pre,
    };
    let session = app.open_session()?;
    let result = crate::ops::releases::bisect::bisect(session.search_parts(), &request).await?;
    let store = &session.store;
    let object = json::searched(
        &result.batch,
        &result.columns,
        Some(&result.commits),
        &|summary| store.json(summary),
    )?;
    let text = || searches::bisect(&result, &|summary| store.owned_record(summary));
    let failed = app.output.trials(store, &result.batch, &object, text)?;
    advise(app, &result.columns, &args.trial);
    let newest = result.newest_outcomes();
    let has_bounds = result
        .columns
        .iter()
        .all(|column| result.is_answered(column));
    let is_answered =
        (has_bounds || !result.commits.commits.is_empty()) && result.commits.unanswered.is_empty();
    let otherwise = Exit::Inconclusive.when(!is_answered);
    Ok(failed.max(app.output.expect(args.trial.expect, newest, otherwise)))
}

pub async fn diff(app: &App, args: args::Diff) -> Result<Exit> {
    let request =
        trial_request(app, Some(args.target), &args.trial, &OriginFlags::default()).await?;
    let session = app.open_session()?;
    let result = crate::ops::releases::diff::diff(session.search_parts(), &request).await?;
    let text = || Ok(terminal::diff::render(&result, Reader::Terminal));
    let failed = app
        .output
        .trials(&session.store, &result.batch, &json::diff(&result), text)?;
    let outcomes = result
        .batch
        .trials
        .iter()
        .map(|trial| trial.summary.outcome);
    let own = result
        .pairs
        .iter()
        .map(|pair| Exit::of_diff(pair.answer))
        .max()
        .unwrap_or(Exit::Done);
    Ok(failed.max(app.output.expect(args.trial.expect, outcomes, own)))
}
