//! `probe export`.

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::host::new_folder::{require_new_or_empty, write_folder};
use crate::host::record_files::read_intact;
use crate::model::probe::download::require_consent;
use crate::ops::records::export::ExportRequest;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::kit::files;
use crate::report::terminal::upkeep;

pub async fn export(app: &App, args: args::Export) -> Result<Exit> {
    let request = ExportRequest {
        record: read_intact(&args.record)?.record,
        origin: args.origin.origin(&app.own_folders())?,
        official_base: args.official_base,
    };
    require_consent(
        &request.record.experiment.inputs.workload.downloads,
        &args.download,
    )?;
    require_new_or_empty(&args.dir)?;
    let session = app.open_session()?;
    let result =
        crate::ops::records::export::export(&session.fetcher, &session.clients, &request).await?;
    write_folder(&args.dir, &files::files(&result)?)?;
    let script = args.dir.join(files::RUN_SCRIPT);
    app.output
        .result(&json::export(&script), &upkeep::export(&script))?;
    Ok(Exit::Done)
}
