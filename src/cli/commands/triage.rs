//! `probe triage`.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::cli::app::App;
use crate::cli::args;
use crate::host::github::IssueAddress;
use crate::host::{catalogue, files};
use crate::model::failure::usage;
use crate::model::limits::REPORT_BYTES;
use crate::model::probe::script;
use crate::model::units::show_size;
use crate::ops::session::Session;
use crate::ops::triage::case::TriageRequest;
use crate::ops::triage::whole;
use crate::report::comment::body::of_triage;
use crate::report::escape::visible;
use crate::report::exit::Exit;
use crate::report::{commit_words, json, terminal};

fn read_stdin() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = std::io::stdin().take(REPORT_BYTES + 1);
    limited
        .read_to_end(&mut bytes)
        .context("cannot read the report")?;
    if bytes.len() as u64 > REPORT_BYTES {
        return Err(usage(
            format!(
                "the report is over the limit of {}",
                show_size(REPORT_BYTES)
            ),
            "cut its longest log down to the traceback",
        ));
    }
    Ok(bytes)
}

/// A report is worth reading even if a log in it has stray bytes.
fn text_of(bytes: &[u8], source: &str) -> Result<String> {
    let text =
        script::decode(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
    match () {
        () if text.contains('\0') => Err(usage(
            format!("{source} is not text"),
            "give the report as Markdown or plain text",
        )),
        () if text.trim().is_empty() => Err(usage(
            format!("{source} is empty"),
            "paste the report into it, and check that it was saved",
        )),
        () => Ok(text),
    }
}

async fn read_report(source: &str, session: &Session) -> Result<TriageRequest> {
    let mut request = TriageRequest::default();
    if source.starts_with("https://") || source.starts_with("http://") {
        let address = IssueAddress::parse(source)?;
        let issue = address.fetch(&*session.clients.http.get().await?).await?;
        request.text = format!("# {}\n\n{}", issue.title, issue.body.unwrap_or_default());
        request.date = issue.created_at;
        request.name = address
            .page
            .path()
            .rsplit('/')
            .next()
            .map(|number| format!("issue-{number}"));
        (request.source_url, request.repository) =
            (Some(address.page.into()), Some(address.repository));
    } else if source == "-" {
        let bytes = tokio::task::spawn_blocking(read_stdin).await??;
        request.text = text_of(&bytes, "standard input")?;
    } else {
        request.text = text_of(
            &files::read(Path::new(source), REPORT_BYTES, "report")?,
            source,
        )?;
    }
    Ok(request)
}

pub async fn triage(app: &App, args: args::Triage) -> Result<Exit> {
    let (limits, commits) = (args.limits.overrides()?, args.commits.request()?);
    let session = app.open_session()?;
    let store = &session.runner.store;
    let read = read_report(&args.report, &session).await?;
    let folder = app
        .probe_dirs
        .first()
        .cloned()
        .unwrap_or(catalogue::DEFAULT_FOLDER.into());
    let request = TriageRequest {
        target: args.package,
        date: args.date.or(read.date),
        python: args.python,
        with: args.with,
        limits,
        runs: args.limits.runs,
        quick: args.quick,
        commits,
        budget: Some(Duration::from_secs(args.budget)),
        name: args.name.or(read.name),
        folder: store.saves.then_some(folder),
        ..read
    };
    let result = match args.plan {
        true => whole::plan(&session.planner, &session.runner, &request).await?,
        false => whole::triage(&session.planner, &session.runner, &request).await?,
    };
    let plan = terminal::triage::plan(&result);
    let comment = match plan {
        Some(_) => None,
        None => Some(of_triage(&result, &|summary| store.owned_record(summary))?),
    };
    match plan.as_ref().or(comment.as_ref()) {
        Some(text) if !app.output.json => app.output.document(&visible(text))?,
        _ => app
            .output
            .object(&json::triage(&result, comment.as_deref()), &|summary| {
                store.json(summary)
            })?,
    }
    for unanswered in &result.unanswered {
        app.output.note(&commit_words::unanswered(unanswered));
    }
    if result.package.is_none() {
        app.output
            .note("the report does not say which package it is about; name it with --package");
    }
    if let Some(path) = &result.path {
        app.output.note(&format!("the probe is {}", path.display()));
    }
    let is_open = result
        .status()
        .is_some_and(|status| !status.is_conclusive());
    Ok(app
        .output
        .errors(&result.batch.failures)
        .max(Exit::Inconclusive.when(is_open)))
}
