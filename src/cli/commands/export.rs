//! `probe export`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::cli::commands::verify::read_intact;
use crate::cli::{App, Exit, args};
use crate::model::failure::usage;
use crate::model::package::base::BaseKind;
use crate::report::escape::shell;
use crate::report::kit;

pub async fn export(app: &App, args: args::Export) -> Result<Exit> {
    let record = read_intact(&args.record)?.record;
    let is_local = record.base.kind == BaseKind::Local;
    let brings_base = is_local && !args.official_base;
    kit::render(&record, brings_base)?;
    if args.dir.exists()
        && fs::read_dir(&args.dir).map_or(true, |mut entries| entries.next().is_some())
    {
        return Err(usage(
            format!("{} is not an empty folder", args.dir.display()),
            "name a new one; nothing is overwritten",
        ));
    }
    // Staged, so that a failure leaves no half kit.
    fs::create_dir_all(&args.dir).with_context(|| format!("cannot make {}", args.dir.display()))?;
    let staging = tempfile::tempdir_in(&args.dir)?;
    let staged = |name: &str| staging.path().join(name);
    fs::create_dir(staged(kit::FILES_FOLDER))?;
    // Git and zip drop an empty folder, and the Dockerfile copies this one.
    fs::write(staged(kit::FILES_FOLDER).join(".keep"), "")?;
    let lab = app.lab()?;
    let record = lab
        .export_sources(
            &record,
            args.origin.origin()?.as_ref(),
            &staged(kit::FILES_FOLDER),
        )
        .await?;
    if brings_base {
        lab.export_base(&record, &staged(kit::BASE_FILE)).await?;
    } else if is_local {
        app.output
            .note("the kit names the official image as a substitute for the record's base, so its output may differ");
    }
    for (name, text) in kit::render(&record, brings_base)? {
        fs::write(staged(&name), text)?;
    }
    fs::set_permissions(staged(kit::RUN_SCRIPT), fs::Permissions::from_mode(0o755))?;
    for entry in fs::read_dir(&staging)? {
        let name = entry?.file_name();
        fs::rename(staging.path().join(&name), args.dir.join(Path::new(&name)))?;
    }
    let script = args.dir.join(kit::RUN_SCRIPT).display().to_string();
    match app.output.json {
        true => app.output.object([], json!({"run_script": script}), &[])?,
        false => app.output.text(&format!(
            "wrote the kit; run it with: sh {}\n",
            shell(&script)
        ))?,
    }
    Ok(Exit::Done)
}
