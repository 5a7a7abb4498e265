//! The evidence record: the public, self-contained format of one trial.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    base::{Arch, Base},
    digest,
    experiment::Experiment,
    failure::usage,
    limits::RECORD_BYTES,
    lock::{Lock, Relaxed},
    probe::Probe,
    python::Python,
    run::{Captured, Outputs, Run},
    sandbox::{InForce, show_size},
    study::Study,
    verdict::Verdict,
};

pub const SCHEMA: u64 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub schema: u64,
    pub id: String,
    pub checked_at: Timestamp,
    pub tool: Tool,
    pub package: String,
    pub version: Version,
    pub previous_release: Option<Version>,
    pub yanked: bool,
    pub unreleased: Option<Unreleased>,
    pub python: Python,
    pub platform: Arch,
    #[serde(flatten)]
    pub verdict: Verdict,
    pub probe: Probe,
    pub experiment: HashedExperiment,
    pub study: Option<Study>,
    /// The id of the record that this one repeats.
    pub verifies: Option<String>,
    pub base: Base,
    pub image: Option<String>,
    /// The moment up to which dependencies were taken.
    pub as_of: Option<Timestamp>,
    pub relaxed: Vec<Relaxed>,
    pub lock: Lock,
    pub sandbox: Option<InForce>,
    pub runs_requested: u32,
    /// Runs that timed out beside other work, and were replaced by a run alone.
    pub runs_repeated_alone: u32,
    pub runs: Vec<Run>,
    pub outputs: Outputs,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub probe: String,
    /// `null` where a lock was repeated rather than resolved.
    pub uv: Option<String>,
    pub engine: String,
    /// The subcommand that ran the trial.
    pub command: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HashedExperiment {
    pub sha256: String,
    #[serde(flatten)]
    pub inputs: Experiment,
}

/// Code that is not a release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Unreleased {
    Wheel {
        file: String,
        sha256: String,
    },
    Git {
        commit: String,
        reference: String,
        subdirectory: Option<String>,
        /// Told to build backends that take their version from git, which the sandbox lacks.
        described_version: Version,
    },
}

/// A record as read, with the exact JSON that its id and signatures cover.
#[derive(Clone)]
pub struct Document {
    pub record: Record,
    pub json: Value,
}

impl Unreleased {
    /// A version that no program can mistake for the release that the code calls itself.
    pub fn mark(&self, version: &Version) -> Version {
        let label = match self {
            Self::Wheel { sha256, .. } => format!("wheel.h{}", digest::short(sha256)),
            Self::Git { commit, .. } => format!("git.g{}", digest::short(commit)),
        };
        format!("{}+{label}", version.clone().without_local())
            .parse()
            .expect("a hash is a valid local version")
    }

    pub fn subdirectory(&self) -> Option<&str> {
        match self {
            Self::Git { subdirectory, .. } => subdirectory.as_deref(),
            Self::Wheel { .. } => None,
        }
    }

    /// The variables through which the usual backends accept a version in place of asking git.
    pub fn build_env(&self) -> Vec<(String, String)> {
        let Self::Git {
            described_version, ..
        } = self
        else {
            return Vec::new();
        };
        let names = [
            "SETUPTOOLS_SCM_PRETEND_VERSION",
            "PDM_BUILD_SCM_VERSION",
            "UV_DYNAMIC_VERSIONING_BYPASS",
            "POETRY_DYNAMIC_VERSIONING_BYPASS",
        ];
        names
            .map(|name| (name.to_owned(), described_version.to_string()))
            .into()
    }
}

/// The id that a record's JSON must carry: the hash of everything else in it.
pub fn id_of(json: &Value) -> String {
    let rest = json
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "id");
    digest::of_json(&rest.collect::<BTreeMap<_, _>>())
}

impl Record {
    pub fn sealed(mut self) -> Self {
        self.id = id_of(&serde_json::json!(self));
        self
    }

    pub fn captured(&self) -> impl Iterator<Item = Captured> {
        self.runs.iter().map(|run| run.restored(&self.outputs))
    }

    /// What has to match, beside the experiment, for a trial to be the same trial.
    pub fn environment(&self) -> String {
        environment(&self.base, self.platform, &self.lock)
    }
}

pub fn environment(base: &Base, platform: Arch, lock: &Lock) -> String {
    digest::of_json(&(&base.digest, platform, lock.fingerprint()))
}

impl Document {
    /// Reads a record, without judging whether it is intact.
    pub fn from_json(json: Value) -> Result<Self> {
        match json["schema"].as_u64() {
            Some(SCHEMA) => {}
            Some(newer) if newer > SCHEMA => {
                return Err(usage(
                    format!("it has schema {newer}, and this probe reads up to schema {SCHEMA}"),
                    "upgrade probe to read it",
                ));
            }
            _ => return Err(damaged("it has no schema number")),
        }
        let record = Record::deserialize(&json).map_err(|error| damaged(&error.to_string()))?;
        super::audit::check_names(&record).map_err(|why| damaged(&why))?;
        Ok(Self { record, json })
    }

    pub fn id_matches(&self) -> bool {
        self.record.id == id_of(&self.json)
    }
}

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes as u64 > RECORD_BYTES {
        return Err(usage(
            format!("the record would be over {}", show_size(RECORD_BYTES)),
            "print less, or ask for fewer --runs",
        ));
    }
    Ok(())
}

pub fn damaged(why: &str) -> anyhow::Error {
    usage(
        format!("it is not an intact record: {why}"),
        "get a fresh copy of the file, or run the trial again",
    )
}
