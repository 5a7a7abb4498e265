//! `probe reduce`.

use std::cell::RefCell;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::cli::request::{SuiteUse, subject_request};
use crate::host::new_folder::{Content, require_new_or_empty, write_folder};
use crate::model::failure::usage;
use crate::model::probe::file::ProbeFile;
use crate::model::reduce::reproduction::Reproduction;
use crate::ops::reduce::operation::ReduceRequest;
use crate::ops::reduce::shrinking::Reduction;
use crate::report::escape::visible;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::wording::reduction_words::sentences;

fn save(folder: &Path, whole: &ProbeFile, best: Reproduction, script: String) -> Result<()> {
    let mut name = format!("{}.{}", whole.probe.name, whole.workload.form.extension());
    while best.files.contains_key(&name) {
        name.insert(0, '_');
    }
    let mut files = vec![(name, Content::Text(script))];
    for (path, text) in best.files {
        let bytes = text
            .map(String::into_bytes)
            .or(whole.probe.files[&path].bytes());
        let executable = whole.workload.files[&path].executable;
        files.push((path, Content::Bytes(bytes.unwrap_or_default(), executable)));
    }
    write_folder(folder, &files)
}

pub async fn reduce(app: &App, args: args::Reduce) -> Result<Exit> {
    let flags = &args.trial;
    if flags.script.is_none() && flags.probe.is_empty() && flags.workload.command.is_none() {
        return Err(usage(
            "there is nothing to make smaller",
            "name it with --script FILE or --probe NAME",
        ));
    }
    args.output
        .iter()
        .try_for_each(|folder| require_new_or_empty(folder))?;
    let request = ReduceRequest {
        trials: subject_request(
            app,
            args.target,
            flags,
            &args.origin,
            SuiteUse::Locked(Vec::new()),
        )
        .await?,
        good: args.good,
        budget: Duration::from_secs(args.budget),
    };
    let (session, reduction) = (app.open_session()?, RefCell::<Reduction>::default());
    let work = crate::ops::reduce::operation::reduce(session.search_parts(), &request, &reduction);
    let ended = app.until_interrupted(Box::pin(work)).await.transpose()?;
    let reduction = reduction.into_inner();
    let (Some(whole), Some(best), Some(script)) =
        (&reduction.file, reduction.best(), reduction.script())
    else {
        return Ok(Exit::Interrupted);
    };
    match app.output.json {
        true => app
            .output
            .object(&json::reduce(&reduction), &|it| session.store.json(it))?,
        false => app.output.document(&visible(&script))?,
    }
    sentences(&reduction)
        .iter()
        .for_each(|sentence| app.output.note(sentence));
    match &args.output {
        Some(folder) => save(folder, whole, best, script)?,
        None if best.files.is_empty() => {}
        None => app
            .output
            .note("--output DIR saves the script with what is left of its files"),
    }
    Ok(Exit::Interrupted.when(ended.is_none()))
}
