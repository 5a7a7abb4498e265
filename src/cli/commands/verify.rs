//! `probe verify` and `probe sign`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::cli::{App, Exit, args};
use crate::host::{files, store};
use crate::lab::verify::{Allowance, Repeated};
use crate::model::digest;
use crate::model::failure::usage;
use crate::model::limits::MIB;
use crate::model::trial::document::{Document, damaged};
use crate::model::trial::envelope::Envelope;
use crate::model::trial::record::Record;
use crate::model::trial::resources::Limits;
use crate::model::trial::verdict::Verdict;
use crate::model::trial::{audit, record};
use crate::report::trial::{difference, labelled};
use crate::report::words;

/// A record's JSON, and the envelope if it came in one.
fn open(path: &Path) -> Result<(Value, Option<Envelope>)> {
    let json = store::read_json(path)?;
    match Envelope::in_json(&json).with_context(|| path.display().to_string())? {
        Some(envelope) => Ok((
            envelope
                .record()
                .with_context(|| path.display().to_string())?,
            Some(envelope),
        )),
        None => Ok((json, None)),
    }
}

/// A record that does not contradict itself.
pub fn read_intact(path: &Path) -> Result<Document> {
    let checked = Document::from_json(open(path)?.0).and_then(|document| {
        match audit::contradictions(&document).first() {
            Some(problem) => Err(damaged(problem)),
            None => Ok(document),
        }
    });
    checked.with_context(|| path.display().to_string())
}

fn read_key(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&files::read(path, MIB, "key")?).into_owned())
}

fn envelope_beside(record: &Path) -> PathBuf {
    record.with_extension(store::ENVELOPE_ENDING.trim_start_matches('.'))
}

pub fn sign(app: &App, args: &args::Sign) -> Result<Exit> {
    let envelope = Envelope::sign(&read_intact(&args.record)?, &read_key(&args.key)?)?;
    let text = format!("{}\n", json!(envelope));
    let path = args
        .output
        .clone()
        .unwrap_or_else(|| envelope_beside(&args.record));
    if path == Path::new("-") {
        return app.output.document(&text).map(|()| Exit::Done);
    }
    if !files::create(&path, text.as_bytes())? && std::fs::read(&path)? != text.as_bytes() {
        return Err(usage(
            format!("{} already exists", path.display()),
            "name another file with --output",
        ));
    }
    match app.output.json {
        true => app.output.object(
            [],
            json!({"path": path.display().to_string(), "envelope": envelope}),
            &[],
        )?,
        false => app.output.text(&format!("{}\n", path.display()))?,
    }
    Ok(Exit::Done)
}

/// Why the record does not count as signed by the key, if it does not.
fn signature_problem(
    args: &args::Verify,
    key: &Path,
    json: &Value,
    envelope: Option<Envelope>,
) -> Result<Option<&'static str>> {
    let beside = envelope_beside(&args.record);
    let envelope = if envelope.is_none() && beside.is_file() {
        open(&beside)?.1
    } else {
        envelope
    };
    Ok(match envelope {
        None => Some("the record is not signed"),
        Some(envelope) if !envelope.is_signed_by(&read_key(key)?)? => {
            Some("the signature is not this key's signature of this content")
        }
        Some(envelope) => (digest::of_json(&envelope.record()?) != digest::of_json(json))
            .then_some("the signature beside it is of other content"),
    })
}

pub async fn verify(app: &App, args: args::Verify) -> Result<Exit> {
    let (json, envelope) = open(&args.record)?;
    let mut problems = Vec::new();
    match &args.key {
        Some(key) => problems.extend(signature_problem(&args, key, &json, envelope)?),
        None if envelope.is_some() => app
            .output
            .warn("the signature was not checked; pass the signer's public key with --key"),
        None => {}
    }
    // A change that also breaks the record's shape is still tampering.
    let was_altered = json["schema"] == record::SCHEMA
        && json["id"].is_string()
        && json["id"] != record::id_of(&json);
    let document = match Document::from_json(json) {
        Err(_) if was_altered => None,
        document => Some(document.with_context(|| args.record.display().to_string())?),
    };
    problems.extend(
        document
            .as_ref()
            .map_or(vec![audit::WRONG_ID], audit::contradictions),
    );
    let Some(Document { record, json }) = document.filter(|_| problems.is_empty()) else {
        let text = format!(
            "not verified: {}\n{}",
            args.record.display(),
            labelled("because", &problems)
        );
        app.output.trials(
            [],
            &[],
            json!({"result": "tampered", "problems": problems}),
            || Ok(text),
        )?;
        return Ok(Exit::Unexpected);
    };
    let heading = format!(
        "{} {}, {}",
        record.package, record.version, record.probe.name
    );
    let mut checked = labelled(
        "file",
        ["the id and hashes match, and the verdict follows from the stored output"],
    );
    checked += &labelled(
        "signature",
        args.key
            .iter()
            .map(|key| format!("made with the key in {}", key.display())),
    );
    if args.no_run {
        match app.output.json {
            true => {
                app.output
                    .object([Ok(json)], json!({"result": "intact", "problems": []}), &[])?
            }
            false => app.output.text(&format!(
                "intact: {heading}\n{checked}{}",
                labelled(
                    "says",
                    [format!(
                        "{}; nothing was run to confirm it",
                        summarise(&record.verdict)
                    )]
                )
            ))?,
        }
        return Ok(Exit::Done);
    }
    let allowance = Allowance {
        base: app.base_was_named.then(|| app.settings.base.clone()),
        origin: args.origin.origin()?,
        ceiling: Limits::default().with(&args.limits.overrides()?),
        runs: args.limits.runs,
    };
    let repeated = app.lab()?.verify(&record, &allowance).await?;
    report(app, &record, &repeated, &heading, &checked)
}

fn summarise(verdict: &Verdict) -> String {
    let reason = verdict.reason().map(|it| it.to_string());
    let seen = verdict
        .symptoms
        .iter()
        .filter(|(_, seen)| **seen && verdict.symptoms.len() > 1)
        .map(|(name, _)| format!("symptom {name}"));
    let details: Vec<_> = reason
        .into_iter()
        .chain(seen)
        .chain(
            verdict
                .workaround_status()
                .map(|it| format!("workaround {it}")),
        )
        .collect();
    if details.is_empty() {
        verdict.outcome.to_string()
    } else {
        format!("{} ({})", verdict.outcome, details.join(", "))
    }
}

fn report(
    app: &App,
    original: &Record,
    repeated: &Repeated,
    heading: &str,
    checked: &str,
) -> Result<Exit> {
    let again = repeated.done.record()?;
    let mut pairs = original
        .runs
        .iter()
        .flat_map(|before| again.runs.iter().map(move |now| (before, now)));
    let differing = pairs.find(|(before, now)| before.identity() != now.identity());
    let hit_cap = repeated.was_capped
        && again
            .verdict
            .reason()
            .is_some_and(|it| it.is_resource_limit());
    let (result, words, exit) = match again.verdict.agrees_with(&original.verdict) {
        _ if hit_cap => (
            "inconclusive",
            "inconclusive under lower limits",
            Exit::Inconclusive,
        ),
        true if again.runs.is_empty() => (
            "same_verdict",
            "same verdict, with nothing to run",
            Exit::Done,
        ),
        true if differing.is_none() => ("same_bytes", "same bytes", Exit::Done),
        true => (
            "same_verdict",
            "same verdict with different bytes",
            Exit::Done,
        ),
        false => ("different_verdict", "different verdict", Exit::Unexpected),
    };
    let bytes = differing.map(|(before, now)| {
        difference(
            ("recorded", &before.restored(&original.outputs)),
            ("now", &now.restored(&again.outputs)),
        )
    });
    let text = || {
        let mut text = format!("{words}: {heading}\n{checked}");
        text += &labelled("recorded", [summarise(&original.verdict)]);
        text += &labelled(
            "now",
            [format!(
                "{}, {}",
                summarise(&again.verdict),
                words::identity(&again)
            )],
        );
        text += &labelled(
            "stdout",
            bytes.clone().unwrap_or_else(|| {
                again
                    .runs
                    .iter()
                    .take(1)
                    .map(|run| format!("sha256:{}", run.stdout_sha256))
                    .collect()
            }),
        );
        text += &labelled("differs", &repeated.differences);
        let path = repeated
            .done
            .is_saved()
            .then(|| repeated.done.summary.path.display().to_string());
        Ok(text + &labelled("record", path))
    };
    let fields = json!({"result": result, "problems": [], "differences": repeated.differences, "output_difference": bytes});
    app.output
        .trials([&repeated.done], &[], fields, text)
        .map(|_| exit)
}
