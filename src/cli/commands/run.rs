//! `probe run` and `probe shell`.

use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};

use anyhow::Result;
use serde_json::json;

use crate::cli::commands::judge;
use crate::cli::wish::wish_for;
use crate::cli::{App, Exit, args};
use crate::lab::plan::Wish;
use crate::lab::trial::Done;
use crate::model::evidence::variation::Variation;
use crate::model::probe::header;
use crate::model::trial::outcome::Outcome;
use crate::report::trial;

/// A person at a shell is in no hurry.
const SHELL_SECONDS: u64 = 8 * 3600;

fn describe(done: &Done, variations: &[Variation]) -> Result<String> {
    let (record, path) = (done.record()?, done.summary.path.display().to_string());
    let saved_at = done.is_saved().then_some(path.as_str());
    Ok(match variations {
        [] => trial::render(&record, saved_at),
        _ => trial::varied(&record, saved_at, variations),
    })
}

pub async fn run(app: &App, args: args::Run) -> Result<Exit> {
    let wish = Wish {
        reuse: false,
        ..app.wish(args.target, &args.trial, &args.origin)?
    };
    let mut factors = args.vary;
    factors.sort();
    factors.dedup();
    let lab = app.lab()?;
    let (batch, variations) = match factors.is_empty() {
        true => (lab.run(&wish).await?, Vec::new()),
        false => lab.vary(&wish, &factors, !args.trial.fresh).await?,
    };
    let varied = |at: usize| variations.get(at).map(Vec::as_slice).unwrap_or_default();
    let flips = |at: usize| varied(at).iter().any(Variation::flips);
    let ordinary: Vec<_> = batch
        .done
        .iter()
        .filter(|it| it.summary.side_trial.is_none())
        .enumerate()
        .collect();
    let flipping: BTreeSet<_> = variations
        .iter()
        .flatten()
        .filter(|it| it.flips())
        .map(|it| it.factor)
        .collect();
    let fields = if factors.is_empty() {
        json!({})
    } else {
        json!({"factors": flipping, "variations": variations.concat()})
    };
    let text = || {
        let described = ordinary
            .iter()
            .map(|(at, done)| describe(done, varied(*at)));
        Ok(described.collect::<Result<Vec<_>>>()?.join("\n"))
    };
    let failed = app
        .output
        .trials(&batch.done, &batch.failures, fields, text)?;
    let outcomes = ordinary.iter().map(|(at, done)| {
        if flips(*at) {
            Outcome::Conditional
        } else {
            done.summary.outcome
        }
    });
    let is_settled = ordinary
        .iter()
        .all(|(at, done)| flips(*at) || done.summary.is_conclusive());
    Ok(failed.max(judge(
        app,
        args.trial.expect,
        outcomes,
        Exit::Inconclusive.when(!is_settled),
    )))
}

pub async fn shell(app: &App, mut args: args::Shell) -> Result<Exit> {
    if args.command.is_empty() {
        args.trial.limits.timeout.get_or_insert(SHELL_SECONDS);
    }
    let wish = match args.trial.script.is_some() || !args.trial.probe.is_empty() {
        true => app.wish(Some(args.target), &args.trial, &args.origin)?,
        false => wish_for(
            args.target,
            vec![header::parse("shell", "", b"")?],
            &args.trial,
            &args.origin,
        )?,
    };
    let terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let show = |is_stderr: bool, bytes: &[u8]| {
        let mut stream: Box<dyn Write> = if is_stderr {
            Box::new(std::io::stderr())
        } else {
            Box::new(std::io::stdout())
        };
        stream
            .write_all(bytes)
            .and_then(|()| stream.flush())
            .is_ok()
    };
    let code = app
        .lab()?
        .shell(
            &wish,
            args.command,
            terminal,
            || app.output.end_progress(),
            show,
        )
        .await?;
    Ok(Exit::Passed(code as u8))
}
