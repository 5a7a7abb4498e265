//! Reads the source of a release as it is installed, from inside its sandbox.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::model::failure::usage;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::header;
use crate::model::trial::record::{Operation, Record};
use crate::python::guest::READ_SOURCE;
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceRequest {
    /// A file or a folder below site-packages. With none, all the package's own files.
    pub path: Option<String>,
    pub pattern: Option<String>,
    /// From 1.
    pub start: usize,
    pub count: usize,
}

impl Default for SourceRequest {
    fn default() -> Self {
        Self {
            path: None,
            pattern: None,
            start: 1,
            count: 200,
        }
    }
}

impl SourceRequest {
    pub fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|why| {
            usage(
                format!("that is no question: {why}"),
                "write one JSON object on each line",
            )
        })
    }
}

/// A probe that prints what `request` asks for.
pub fn source_reader(package: &str, request: &SourceRequest) -> Result<ProbeFile> {
    let mut asked = json!(request);
    (asked["package"], asked["start"]) = (json!(package), json!(request.start.max(1)));
    let mut file = header::parse("read-source", "", READ_SOURCE.as_bytes())?;
    file.attach("request.json".into(), asked.to_string().as_bytes(), false);
    Ok(file)
}

/// What read_source.py printed, with the `version`.
pub fn page_in(record: Record) -> Result<Map<String, Value>> {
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

/// `release` needs no probe.
pub async fn read_source(
    planner: &Planner,
    runner: &Runner,
    release: &TrialRequest,
    request: &SourceRequest,
) -> Result<Map<String, Value>> {
    let reading = TrialRequest {
        files: vec![source_reader(&release.target.package, request)?],
        runs: 1,
        ..release.clone()
    };
    let trial = planner.only_trial(&reading, Operation::Shell).await?;
    page_in(runner.run_unrecorded(trial).await?)
}
