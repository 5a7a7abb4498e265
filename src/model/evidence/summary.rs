//! The part of a record that is kept in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use jiff::Timestamp;
use pep440_rs::Version;

use crate::model::digest;
use crate::model::evidence::course::Course;
use crate::model::evidence::identity::Identity;
use crate::model::evidence::steady_output::SteadyOutput;
use crate::model::package::base::Arch;
use crate::model::package::lock::{Difference, Versions};
use crate::model::package::python::Python;
use crate::model::probe::file::Prose;
use crate::model::trial::caution::Caution;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::outcome::{Blocked, Outcome, OutcomeWithReason, Reason, WorkaroundStatus};
use crate::model::trial::record::{Operation, Record, Unreleased};
use crate::model::trial::side_trial::{Purpose, SideTrial};

/// What lists, ranges and reuse need of a record, so that thousands fit in memory.
/// Cloning it copies a pointer.
#[derive(Clone, Debug)]
pub struct Summary(Rc<SummaryFields>);

#[derive(Debug)]
pub struct SummaryFields {
    pub id: String,
    /// Empty for a record that was not saved.
    pub path: PathBuf,
    pub checked_at: Timestamp,
    pub made_by: Operation,
    pub package: String,
    pub probe: String,
    pub prose: Prose,
    /// The hash of `inputs`.
    pub experiment: String,
    pub inputs: Experiment,
    pub identity: Identity,
    /// A hash of the base, the platform and every installed file.
    pub environment: String,
    /// The base's digest, the platform, and a hash of the system packages.
    pub machine: (String, Arch, String),
    pub dependencies: Versions,
    pub side_trial: Option<SideTrial>,
    pub version: Version,
    pub previous_release: Option<Version>,
    pub yanked: bool,
    pub unreleased: Option<Unreleased>,
    pub python: Python,
    pub runs: u32,
    pub outcome: Outcome,
    /// What today's rules would make of it, where they would judge it otherwise.
    pub outcome_today: Option<OutcomeWithReason>,
    /// Whether the symptom came from a resource limit, so that a higher one might end it.
    pub rests_on_limit: bool,
    pub blocked: Option<Blocked>,
    pub cautions: Vec<Caution>,
    /// How many runs showed each symptom.
    pub symptom_runs: BTreeMap<String, usize>,
    pub identical: Option<bool>,
    pub workaround: Option<WorkaroundStatus>,
    /// The exit code and the hash of stdout, of the first run.
    pub output: Option<(i64, String)>,
    /// Kept only where nothing is claimed.
    pub steady: Option<SteadyOutput>,
    pub course: Course,
}

impl std::ops::Deref for Summary {
    type Target = SummaryFields;

    fn deref(&self) -> &SummaryFields {
        &self.0
    }
}

impl Summary {
    pub fn had_no_environment(&self) -> bool {
        let reason = self.blocked.as_ref().map(|blocked| blocked.reason);
        matches!(reason, Some(Reason::Unresolvable | Reason::BuildFailed))
    }

    pub fn of(record: &Record, path: PathBuf) -> Self {
        let (verdict, inputs) = (&record.verdict, &record.experiment.inputs);
        Self(Rc::new(SummaryFields {
            course: Course::of(record),
            id: record.id.clone(),
            path,
            checked_at: record.checked_at,
            made_by: record.tool.command.clone(),
            package: record.package.clone(),
            probe: record.probe.name.clone(),
            prose: record.probe.prose.clone(),
            experiment: record.experiment.sha256.clone(),
            inputs: inputs.clone(),
            identity: Identity::of(inputs, &record.probe.script),
            environment: record.environment(),
            machine: (
                record.base.digest.clone(),
                record.platform,
                digest::of_json(&record.system.installed),
            ),
            dependencies: record.lock.dependency_versions(&record.package),
            side_trial: record.side_trial.clone(),
            version: record.version.clone(),
            previous_release: record.previous_release.clone(),
            yanked: record.yanked,
            unreleased: record.unreleased.clone(),
            python: record.python,
            runs: record.runs_requested,
            outcome: verdict.outcome,
            outcome_today: record.past.outcome_today,
            rests_on_limit: record.rests_on_limit(),
            blocked: verdict.blocked.clone(),
            cautions: record.cautions.clone(),
            symptom_runs: verdict.symptom_runs.clone(),
            identical: verdict.identical,
            workaround: verdict.workaround_status(),
            steady: inputs
                .claims
                .bug
                .is_empty()
                .then(|| SteadyOutput::of(record))
                .flatten(),
            output: record
                .runs
                .first()
                .map(|run| (run.exit_code, run.stdout_sha256.clone())),
        }))
    }

    /// For a summary that has just been made, of a copy of `other`'s record.
    pub fn with_identity_of(mut self, other: &Self) -> Self {
        let fields = Rc::get_mut(&mut self.0).expect("a new summary is not shared");
        fields.identity = other.identity.clone();
        self
    }

    /// `None` for a record that was not saved.
    pub fn saved_at(&self) -> Option<String> {
        (!self.path.as_os_str().is_empty()).then(|| self.path.display().to_string())
    }

    /// Whether the bug showed, if the trial gave a verdict on that which still stands.
    pub fn shows_bug(&self) -> Option<bool> {
        match self.outcome {
            _ if self.outcome_today.is_some() => None,
            Outcome::Reproduced | Outcome::Conditional => Some(true),
            Outcome::NotReproduced => Some(false),
            Outcome::Observed | Outcome::Blocked => None,
        }
    }

    /// Those that any run showed.
    pub fn symptoms(&self) -> impl Iterator<Item = &String> {
        let shown = self.symptom_runs.iter().filter(|(_, runs)| **runs > 0);
        shown.map(|(name, _)| name)
    }

    pub fn is_conclusive(&self) -> bool {
        !matches!(self.outcome, Outcome::Blocked | Outcome::Conditional)
            && self.identical != Some(false)
    }

    pub fn outcome_with_reason(&self) -> OutcomeWithReason {
        let reason = self.blocked.as_ref().map(|blocked| blocked.reason);
        OutcomeWithReason {
            outcome: self.outcome,
            reason,
        }
    }

    /// What it was for, if it is a side trial.
    pub fn purpose(&self) -> Option<&Purpose> {
        self.side_trial.as_ref().map(|side| &side.purpose)
    }

    /// Whether the two differ in nothing that is installed but the release and its sisters.
    pub fn has_surroundings_of(&self, other: &Self) -> bool {
        self.machine == other.machine && self.dependencies == other.dependencies
    }

    /// What differs in `newer`'s surroundings, in words.
    pub fn surroundings_against(&self, newer: &Self) -> Vec<String> {
        let differences = Difference::all_between(&self.dependencies, &newer.dependencies);
        let mut words: Vec<_> = differences.iter().map(ToString::to_string).collect();
        if self.machine != newer.machine {
            let same_system = self.machine.2 == newer.machine.2;
            words.push(
                if same_system {
                    "the base"
                } else {
                    "the system packages"
                }
                .into(),
            );
        }
        words
    }

    /// Where it stands among the releases: unreleased code comes after the one that it follows.
    /// A commit's own version, such as `2.1.dev0`, may sort before its last tag.
    pub fn place(&self) -> (&Version, bool) {
        match &self.unreleased {
            None => (&self.version, false),
            Some(Unreleased::Git {
                described_version, ..
            }) if described_version.release() != [0] => (described_version, true),
            Some(_) => (&self.version, true),
        }
    }
}
