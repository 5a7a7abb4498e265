//! `probe run` and `probe shell`.

use std::io;
use std::io::{IsTerminal, Write};

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::cli::request::{SuiteUse, subject_request};
use crate::model::privacy::credentials::masker_of;
use crate::ops::probes::shell::ShellRequest;
use crate::ops::releases::run::{PlainTrial, RunRequest};
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::terminal::searches;
use crate::sandbox::interface::{Console, OutputStream};

/// A person at a shell is in no hurry.
const SHELL_SECONDS: u64 = 8 * 3600;

/// The command as it was typed, with no login or credential in it.
fn typed_words(variables: &[(String, String)]) -> Vec<String> {
    let masker = masker_of(variables.iter().map(|(name, value)| (name, value)));
    let mut words = vec!["probe".to_owned()];
    for word in std::env::args_os().skip(1) {
        let word = masker.text(&word.to_string_lossy());
        words.push(
            match word
                .split_once("://")
                .and_then(|(start, rest)| Some((start, rest.rsplit_once('@')?.1)))
            {
                Some((start, place)) => format!("{start}://LOGIN@{place}"),
                None => word,
            },
        );
    }
    words
}

pub async fn run(app: &App, args: args::Run) -> Result<Exit> {
    let request = RunRequest {
        trials: subject_request(
            app,
            args.target,
            &args.trial,
            &args.origin,
            SuiteUse::Locked(args.arguments),
        )
        .await?,
        factors: args.vary,
        tries_hints: !app.output.json,
    };
    let session = app.open_session()?;
    let result = crate::ops::releases::run::run(session.search_parts(), &request).await?;
    let store = &session.store;
    let text = || {
        searches::run(
            &result,
            &typed_words(&request.trials.adjustments.env),
            &|summary| store.owned_record(summary),
        )
    };
    let failed = app
        .output
        .trials(store, &result.batch, &json::run(&result), text)?;
    let outcomes = result.plain.iter().map(PlainTrial::outcome);
    let otherwise = Exit::Inconclusive.when(!result.plain.iter().all(PlainTrial::is_conclusive));
    Ok(failed.max(app.output.expect(args.trial.expect, outcomes, otherwise)))
}

fn pass_on(stream: OutputStream, bytes: &[u8]) -> bool {
    let mut own: Box<dyn Write> = match stream {
        OutputStream::Stdout => Box::new(io::stdout()),
        OutputStream::Stderr => Box::new(io::stderr()),
    };
    own.write_all(bytes).is_ok() && own.flush().is_ok()
}

pub async fn shell(app: &App, mut args: args::Shell) -> Result<Exit> {
    if args.command.is_empty() {
        args.trial.limits.timeout.get_or_insert(SHELL_SECONDS);
    }
    let trial = subject_request(
        app,
        Some(args.target),
        &args.trial,
        &args.origin,
        SuiteUse::Shell,
    )
    .await?;
    let request = ShellRequest {
        trial,
        command: args.command,
    };
    let console = Console {
        is_terminal: io::stdin().is_terminal() && io::stdout().is_terminal(),
        show: &pass_on,
    };
    let session = app.open_session()?;
    let code = crate::ops::probes::shell::shell(
        &session.planner,
        &session.runner,
        &session.sandbox,
        &session.events,
        &request,
        &console,
    )
    .await?;
    Ok(Exit::Passed(code as u8))
}
