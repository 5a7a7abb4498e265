//! The tool `check`, for the one project that the server was started with.

use anyhow::Result;
use serde_json::{Value, json};

use crate::mcp::abridged::within_the_limit;
use crate::mcp::arguments::Check;
use crate::mcp::bounds::Bounds;
use crate::mcp::requests::{checked, example_of, parsed, project_of, thread_of};
use crate::mcp::saved_probes::saved_probe;
use crate::model::failure::usage;
use crate::model::trial::experiment::Adjustments;
use crate::ops::check::operation::{CheckRequest, CheckWith};
use crate::ops::check::sides::CheckSettings;
use crate::ops::session::Session;
use crate::ops::triage::request::TriageRequest;
use crate::report::json::CheckKeys;

pub async fn check(arguments: Check, session: &Session, bounds: &Bounds) -> Result<Value> {
    let project = project_of(&arguments.groups, session, bounds)?;
    let with = arguments.with.iter().map(|text| parsed("with", text));
    let mut settings = CheckSettings {
        python: checked("python", &arguments.python, str::parse)?,
        adjustments: Adjustments {
            with: with.collect::<Result<_>>()?,
            sandbox: bounds.suite_limits.clone(),
            ..Adjustments::default()
        },
        ..CheckSettings::default()
    };
    let example = example_of(&arguments.example, &arguments.files)?;
    let with = match (&arguments.report, &arguments.name, example) {
        (Some(report), None, example) => {
            let asked = example.as_ref().map(|given| given.file.sandbox.clone());
            bounds.limits(&asked.unwrap_or_default())?;
            CheckWith::Report(Box::new(TriageRequest {
                example,
                python: settings.python,
                with: settings.adjustments.with.clone(),
                limits: settings.adjustments.sandbox.clone(),
                ..TriageRequest::about(thread_of(report)?)
            }))
        }
        (None, Some(name), None) => {
            let mut file = saved_probe(
                (&project.name, name),
                &session.store,
                &bounds.probe_folders,
                &session.events,
            )?
            .file;
            bounds.limits(&file.sandbox)?;
            if arguments.write_test && !file.probe.files.is_empty() {
                return Err(usage(
                    "a test would show that probe's files, which may be private",
                    "give the report and an `example` instead",
                ));
            }
            file.held.clear();
            CheckWith::Probes(vec![file])
        }
        (None, None, None) => CheckWith::OwnTests(Vec::new()),
        _ => {
            return Err(usage(
                "an `example` goes with a `report`, and a `name` with neither",
                "leave one out",
            ));
        }
    };
    let runs = bounds.runs(None)?;
    settings.runs = (bounds.runs == runs).then_some(runs);
    let request = CheckRequest {
        base_ref: arguments.base_ref.unwrap_or("HEAD".into()),
        test_path: arguments.write_test.then(|| "/test_regression.py".into()),
        budget: bounds.budget(arguments.budget)?,
        project,
        with,
        settings,
    };
    let result =
        crate::ops::check::operation::check(session.search_parts(), &session.cache, &request)
            .await?;
    let mut keys = json!(CheckKeys::of(&result));
    if let Some(own) = keys["check"].as_object_mut() {
        own.remove("comment");
    }
    Ok(within_the_limit(&keys).0)
}
