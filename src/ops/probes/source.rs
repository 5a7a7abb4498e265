//! Reads the source of a release as it is installed, from inside its sandbox.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::model::failure::usage;
use crate::model::probe::header;
use crate::model::trial::record::Operation;
use crate::python::guest::READ_SOURCE;
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;

#[derive(Serialize)]
pub struct SourceRequest {
    /// A file or a folder below site-packages. With none, all the package's own files.
    pub path: Option<String>,
    pub pattern: Option<String>,
    /// From 1.
    pub start: usize,
    pub count: usize,
}

/// `release` needs no probe. Gives what read_source.py printed, with the `version`.
pub async fn read_source(
    planner: &Planner,
    runner: &Runner,
    release: &TrialRequest,
    request: &SourceRequest,
) -> Result<Map<String, Value>> {
    let mut asked = json!(request);
    asked["package"] = json!(release.target.package);
    let mut file = header::parse("read-source", "", READ_SOURCE.as_bytes())?;
    file.attach("request.json".into(), asked.to_string().as_bytes(), false);
    let reading = TrialRequest {
        files: vec![file],
        runs: 1,
        ..release.clone()
    };
    let record = runner
        .run_unrecorded(planner.only_trial(&reading, Operation::Shell).await?)
        .await?;
    if let Some(blocked) = record.verdict.blocked {
        return Err(usage(
            format!("the source cannot be read: {}", blocked.detail),
            "for an old release, take the dependencies as of `release`; for a search, simplify the pattern",
        ));
    }
    let mut page = record.verdict.observation.unwrap_or_default();
    if let Some(Value::String(why)) = page.remove("error") {
        return Err(usage(
            why,
            "a pattern is a Python regular expression, and a path one of those that a call with neither lists",
        ));
    }
    page.insert("version".into(), json!(record.version));
    Ok(page)
}
