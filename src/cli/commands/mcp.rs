//! `probe mcp`.

use std::time::Duration;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::mcp::bounds::Bounds;
use crate::model::evidence::flakiness::RUNS_FOR_A_BOUND;
use crate::report::exit::Exit;

pub async fn serve(app: &App, args: &args::Mcp) -> Result<Exit> {
    let server = app.open_server(Bounds {
        limits: args.limits.ceiling()?,
        runs: args.limits.runs.unwrap_or(RUNS_FOR_A_BOUND),
        budget: Duration::from_secs(args.budget),
        patience: Duration::from_secs(args.answer_within),
        project: args.project.clone(),
        suite_limits: args.limits.overrides()?,
        probe_folders: app.probe_dirs.clone(),
    });
    server.serve().await.map(|()| Exit::Done)
}
