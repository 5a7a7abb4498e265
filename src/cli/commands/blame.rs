//! `probe blame`.

use std::path::Path;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::cli::flags::parse_variables;
use crate::cli::request::{SuiteUse, subject_request};
use crate::cli::subject::Subject;
use crate::host::record_files::read_intact;
use crate::model::failure::usage;
use crate::model::probe::download::require_consent;
use crate::model::trial::experiment::AsOf;
use crate::ops::causes::blame::BlameRequest;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::terminal::searches;

fn names_record(text: &str) -> bool {
    Path::new(text).is_file() || text.ends_with(".json")
}

fn moment(text: &str) -> Result<AsOf> {
    text.parse()
        .map_err(|why| usage(why, "give two dates, or two records"))
}

fn of_records(app: &App, old: &str, new: &str, args: &args::Blame) -> Result<BlameRequest> {
    let read = |path: &str| {
        let record = read_intact(Path::new(path))?.record;
        require_consent(
            &record.experiment.inputs.workload.downloads,
            &args.trial.workload.download,
        )?;
        anyhow::Ok(Box::new(record))
    };
    Ok(BlameRequest::Records {
        old: read(old)?,
        new: read(new)?,
        origin: args.origin.origin(&app.own_folders())?,
        variables: parse_variables(&args.trial.env)?,
        ceiling: args.trial.limits.ceiling()?,
    })
}

async fn of_dates(app: &App, target: &str, args: &args::Blame) -> Result<BlameRequest> {
    let target = target
        .parse()
        .map_err(|why| usage(format!("`{target}` is not a target"), why))?;
    let from = args.from.as_deref().map(moment).transpose()?;
    let is_a_folder = matches!(target, Subject::Folder(..));
    if from.is_none() && (is_a_folder || args.origin.origin(&app.own_folders())?.is_some()) {
        return Err(usage(
            "unreleased code has no release day",
            "give the date at which all was well, with --from",
        ));
    }
    let to = match args.to.as_deref() {
        None | Some("today") => None,
        Some(date) => Some(moment(date)?),
    };
    let suite = SuiteUse::Unlocked;
    let trial = subject_request(app, Some(target), &args.trial, &args.origin, suite).await?;
    Ok(BlameRequest::Dates {
        trial: Box::new(trial),
        from,
        to,
    })
}

async fn request(app: &App, args: &args::Blame) -> Result<BlameRequest> {
    match (&args.subject[..], &args.from, &args.to) {
        ([old, new], None, None) => of_records(app, old, new, args),
        ([] | [_], Some(old), Some(new)) if names_record(old) && names_record(new) => {
            of_records(app, old, new, args)
        }
        ([target], _, _) if args.trial.as_of.is_none() => of_dates(app, target, args).await,
        _ => Err(usage(
            "blame takes one release, or two records",
            "write `probe blame name@1.2.0`, with any dates in --from and --to",
        )),
    }
}

pub async fn blame(app: &App, args: args::Blame) -> Result<Exit> {
    let request = request(app, &args).await?;
    let session = app.open_session()?;
    let result = crate::ops::causes::blame::blame(session.search_parts(), &request).await?;
    let text = || Ok(searches::blame(&result));
    app.output
        .trials(&session.store, &result.batch, &json::blame(&result), text)?;
    let otherwise = Exit::Inconclusive.when(result.inconclusive.is_some());
    Ok(app
        .output
        .expect(args.trial.expect, [result.blame.after.outcome], otherwise))
}
