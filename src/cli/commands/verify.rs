//! `probe verify` and `probe sign`.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::cli::app::App;
use crate::cli::args;
use crate::cli::flags::parse_variables;
use crate::host::files;
use crate::host::record_files::envelope_beside;
use crate::model::evidence::summary::Summary;
use crate::model::failure::usage;
use crate::model::privacy::credentials::without_credentials;
use crate::model::probe::download::require_consent;
use crate::model::trial::document::Document;
use crate::model::trial::record::Record;
use crate::ops::records::audit::{AuditRequest, AuditResult, SignRequest};
use crate::ops::records::verify::VerifyRequest;
use crate::report::exit::Exit;
use crate::report::json;
use crate::report::terminal;

pub fn sign(app: &App, args: &args::Sign) -> Result<Exit> {
    let envelope = crate::ops::records::audit::sign(&SignRequest {
        record: args.record.clone(),
        key: args.key.clone(),
    })?;
    let text = serde_json::to_value(&envelope)?.to_string() + "\n";
    let path = args
        .output
        .clone()
        .unwrap_or_else(|| envelope_beside(&args.record));
    if path == Path::new("-") {
        app.output.document(&text)?;
        return Ok(Exit::Done);
    }
    if !files::create(&path, text.as_bytes())? && fs::read(&path)? != text.as_bytes() {
        return Err(usage(
            format!("{} already exists", path.display()),
            "name another file with --output",
        ));
    }
    app.output.result(
        &json::sign(&path, &envelope),
        &format!("{}\n", path.display()),
    )?;
    Ok(Exit::Done)
}

pub async fn verify(app: &App, args: args::Verify) -> Result<Exit> {
    let request = AuditRequest {
        record: args.record.clone(),
        key: args.key.clone(),
    };
    match crate::ops::records::audit::audit(&app.events, &request)? {
        AuditResult::Tampered(problems) => {
            let text = terminal::verify::tampered(&args.record, &problems);
            app.output.result(&json::tampered(&problems), &text)?;
            Ok(Exit::Unexpected)
        }
        AuditResult::Intact(document) if args.no_run => show_intact(app, &args, &document),
        AuditResult::Intact(document) => repeat(app, &args, document.record).await,
    }
}

fn show_intact(app: &App, args: &args::Verify, document: &Document) -> Result<Exit> {
    if app.output.json {
        let summary = Summary::of(&document.record, args.record.clone());
        app.output
            .object(&json::intact(&summary), &|_| Ok(document.json.clone()))?;
    } else {
        app.output.text(&terminal::verify::intact(
            &without_credentials(&document.record),
            args.key.as_deref(),
        ))?;
    }
    Ok(Exit::Done)
}

async fn repeat(app: &App, args: &args::Verify, record: Record) -> Result<Exit> {
    require_consent(&record.experiment.inputs.workload.downloads, &args.download)?;
    let request = VerifyRequest {
        record,
        base: app.base_was_named.then(|| app.settings.base.clone()),
        origin: args.origin.origin(&app.own_folders())?,
        ceiling: args.limits.ceiling()?,
        runs: args.limits.runs,
        variables: parse_variables(&args.env)?,
    };
    let session = app.open_session()?;
    let result = crate::ops::records::verify::verify(session.verify_parts(), &request).await?;
    if app.output.json {
        app.output.object(&json::verify(&result), &|summary| {
            session.store.json(summary)
        })?;
    } else {
        app.output.text(&terminal::verify::repeated(
            &without_credentials(&request.record),
            args.key.as_deref(),
            &result,
        ))?;
    }
    Ok(Exit::of_comparison(result.comparison))
}
