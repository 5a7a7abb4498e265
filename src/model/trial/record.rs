//! The evidence record: the public, self-contained format of one trial.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::digest;
use crate::model::failure::usage;
use crate::model::hint::hint;
use crate::model::limits::RECORD_BYTES;
use crate::model::package::base::{Arch, Base};
use crate::model::package::lock::{Lock, Relaxed};
use crate::model::package::python::Python;
use crate::model::package::system::SystemLock;
use crate::model::probe::claims::Claims;
use crate::model::probe::file::Probe;
use crate::model::setting::Setting;
use crate::model::trial::caution::Caution;
use crate::model::trial::controls::ControlRun;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::outcome::OutcomeWithReason;
use crate::model::trial::resources::InForce;
use crate::model::trial::run::{Captured, Outputs, Run};
use crate::model::trial::side_trial::SideTrial;
use crate::model::trial::verdict::Verdict;
use crate::model::units::show_size;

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
    #[serde(default)]
    pub cautions: Vec<Caution>,
    pub probe: Probe,
    pub experiment: HashedExperiment,
    #[serde(rename = "study")]
    pub side_trial: Option<SideTrial>,
    /// The id of the record that this one repeats.
    pub verifies: Option<String>,
    pub base: Base,
    pub image: Option<String>,
    /// The moment up to which dependencies were taken.
    pub as_of: Option<Timestamp>,
    pub relaxed: Vec<Relaxed>,
    pub lock: Lock,
    #[serde(flatten)]
    pub system: SystemLock,
    pub sandbox: Option<InForce>,
    pub runs_requested: u32,
    /// Runs that timed out beside other work, and were replaced by a run alone.
    pub runs_repeated_alone: u32,
    pub runs: Vec<Run>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controls: Vec<ControlRun>,
    pub outputs: Outputs,
    #[serde(skip)]
    pub past: Past,
}

/// What a record keeps of its past, once it is brought up to date or made fit for publishing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Past {
    /// Those that it was judged by, where they are no longer its own.
    pub claims: Option<Claims>,
    /// The line that those matched.
    pub matched: Option<String>,
    /// What today's claims make of its runs, where that is another outcome.
    pub outcome_today: Option<OutcomeWithReason>,
    /// Whether modules whose compiling gives a warning had been compiled beforehand.
    pub hid_compile_warnings: bool,
    pub predates_traces: bool,
    /// Whether requirements are left out that may be why nothing could be installed.
    pub lacks_requirements: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub probe: String,
    /// `null` where a lock was repeated rather than resolved.
    pub uv: Option<String>,
    pub engine: String,

    pub command: Operation,
}

/// The operation that made a trial.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Run,
    Sweep,
    Bisect,
    Recheck,
    Blame,
    Verify,
    /// `run --vary`.
    Vary,
    Shell,
    Diff,
    Triage,
    Upgrade,
    Check,
    Reduce,
    /// One that a later release added.
    #[serde(untagged)]
    Other(String),
}

crate::model::json_name::display_as_json!(Operation);

impl Operation {
    /// Whether its trials explain or check what is known, and so never extend a range.
    pub fn only_explains(&self) -> bool {
        matches!(
            self,
            Self::Blame | Self::Vary | Self::Verify | Self::Upgrade | Self::Check
        )
    }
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
    /// The user's working tree. A record has only its hash.
    Folder {
        sha256: String,
        /// Where the project is in its workspace.
        subdirectory: Option<String>,
        packages: BTreeMap<String, SourceTree>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceTree {
    pub subdirectory: Option<String>,
    pub described_version: Version,
}

impl Unreleased {
    /// A version that no program can mistake for the release that the code calls itself.
    pub fn mark(&self, version: &Version) -> Version {
        let label = match self {
            Self::Wheel { sha256, .. } => format!("wheel.h{}", digest::short(sha256)),
            Self::Git { commit, .. } => format!("git.g{}", digest::short(commit)),
            Self::Folder { sha256, .. } => format!("folder.h{}", digest::short(sha256)),
        };
        format!("{}+{label}", version.clone().without_local())
            .parse()
            .expect("a hash is a valid local version")
    }

    /// How the package `name` is built, if it is built from a tree of this code.
    pub fn tree_of(&self, name: &str) -> Option<SourceTree> {
        match self {
            Self::Wheel { .. } => None,
            Self::Git {
                subdirectory,
                described_version,
                ..
            } => Some(SourceTree {
                subdirectory: subdirectory.clone(),
                described_version: described_version.clone(),
            }),
            Self::Folder { packages, .. } => packages.get(name).cloned(),
        }
    }
}

impl SourceTree {
    /// The variables through which the usual backends accept a version in place of asking git.
    pub fn build_env(&self) -> Vec<(String, String)> {
        let names = [
            "SETUPTOOLS_SCM_PRETEND_VERSION",
            "PDM_BUILD_SCM_VERSION",
            "PBR_VERSION",
            "UV_DYNAMIC_VERSIONING_BYPASS",
            "POETRY_DYNAMIC_VERSIONING_BYPASS",
        ];
        names
            .map(|name| (name.to_owned(), self.described_version.to_string()))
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
        environment(&self.base, self.platform, &self.lock, &self.system)
    }
}

pub fn environment(base: &Base, platform: Arch, lock: &Lock, system: &SystemLock) -> String {
    let files = lock.fingerprint() + &system.fingerprint().unwrap_or_default();
    digest::of_json(&(&base.digest, platform, files))
}

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes as u64 > RECORD_BYTES {
        return Err(usage(
            format!("the record would be over {}", show_size(RECORD_BYTES)),
            hint!["print less, or ask for fewer ", Setting::Runs],
        ));
    }
    Ok(())
}
