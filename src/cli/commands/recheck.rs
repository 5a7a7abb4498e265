//! `probe recheck`, once or on a watch.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::cli::{App, Exit, args};
use crate::lab::recheck::{Rechecked, Scope};
use crate::model::evidence::changes::Change;
use crate::model::failure::{Failure, Fault};
use crate::report::words;

pub async fn recheck(app: &App, args: args::Recheck) -> Result<Exit> {
    let scope = Scope {
        package: args.package,
        probes: args.probe,
        all: args.all,
        deps: args.deps,
        runs: args.runs,
    };
    let Some(seconds) = args.watch else {
        return round(app, &scope, args.on_change.as_deref()).await;
    };
    loop {
        match round(app, &scope, args.on_change.as_deref())
            .await
            .map_err(|error| Failure::of(&error))
        {
            Err(failure) if failure.fault == Fault::Usage => return Err(failure.into()),
            Err(outage) => drop(app.output.error(&outage)),
            Ok(_) => {}
        }
        // A new lab sees the index afresh and finds an engine that has come back.
        app.close_lab().await;
        app.output.end_progress();
        app.output.start_over();
        tokio::time::sleep(Duration::from_secs(seconds.max(1))).await;
    }
}

async fn round(app: &App, scope: &Scope, on_change: Option<&str>) -> Result<Exit> {
    let Rechecked {
        batch,
        changes,
        probes,
    } = app.lab()?.recheck(scope).await?;
    let text = || {
        Ok(changes
            .iter()
            .map(|change| words::change(change) + "\n")
            .collect())
    };
    let failed = app.output.trials(
        &batch.done,
        &batch.failures,
        json!({"changes": changes}),
        text,
    )?;
    if probes == 0 {
        app.output.note(&format!(
            "{} holds no evidence to recheck; `probe run` makes some",
            app.settings.store.display()
        ));
    } else if changes.is_empty() && failed == Exit::Done {
        app.output.note(&format!(
            "no change in {}, after {}",
            words::count(probes, "probe"),
            words::count(batch.done.len(), "new trial")
        ));
    }
    if let Some(command) = on_change.filter(|_| !changes.is_empty())
        && let Err(error) = announce(command, &changes).await
    {
        app.output.warn(&format!("--on-change failed: {error}"));
    }
    Ok(failed.max(Exit::Unexpected.when(!changes.is_empty())))
}

async fn announce(command: &str, changes: &[Change]) -> Result<()> {
    let mut shell = tokio::process::Command::new("sh");
    // Its output goes to stderr, so that stdout stays one JSON object.
    let mut child = shell
        .args(["-c", command])
        .stdin(Stdio::piped())
        .stdout(std::io::stderr())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // A command is free not to read it.
        let _ = stdin
            .write_all(format!("{}\n", json!({"changes": changes})).as_bytes())
            .await;
    }
    let status = child.wait().await?;
    anyhow::ensure!(status.success(), "{status}");
    Ok(())
}
