//! `probe doctor` and `probe gc`.

use std::time::Duration;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::ops::machine::doctor::{Check, DoctorRequest};
use crate::ops::machine::gc::GcRequest;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::terminal::upkeep;

pub async fn doctor(app: &App) -> Result<Exit> {
    let session = app.open_session()?;
    let request = DoctorRequest {
        base: app.settings.base.clone(),
        cache: session.cache.root().into(),
        store: session.store.root().into(),
    };
    let checks =
        crate::ops::machine::doctor::doctor(&session.sandbox, &session.clients, &request).await;
    app.output
        .result(&json::doctor(&checks), &upkeep::doctor(&checks))?;
    Ok(Exit::Outside.when(checks.iter().any(Check::is_broken)))
}

pub async fn gc(app: &App, args: args::Gc) -> Result<Exit> {
    let request = GcRequest {
        dry_run: args.dry_run,
        older_than: args.older_than.map(Duration::from_secs),
        max_size: args.max_size,
    };
    let session = app.open_session()?;
    let result =
        crate::ops::machine::gc::gc(&session.sandbox, &session.cache, &app.events, request).await?;
    app.output
        .result(&json::gc(&result), &upkeep::gc(&result))?;
    Ok(Exit::Done)
}
