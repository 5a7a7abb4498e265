//! Runs a triage's probes under the conditions that it chooses.

use anyhow::Result;
use pep440_rs::Version;

use crate::model::event::Events;
use crate::model::intake::trying::draft::Draft;
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::package::target::{Selector, Target};
use crate::model::probe::file::ProbeFile;
use crate::model::trial::experiment::{Adjustments, AsOf};
use crate::model::trial::record::{Operation, Record};
use crate::ops::parts::SearchParts;
use crate::ops::probes::complete::complete;
use crate::ops::project::request::of_project;
use crate::ops::triage::request::{ParsedReport, TriageRequest};
use crate::trial::focus::note_use;
use crate::trial::planner::{DEFAULT_RUNS, TrialRequest};
use crate::trial::runner::FinishedTrial;
use crate::trial::setup::Trial;

/// Of a probe that is only tried, and leaves no record.
pub const SCREENING_NAME: &str = "report";

/// For a first look, so that one example that waits for ever does not use up the budget.
const ONE_RUN_SECONDS: u64 = 45;

/// The environment of a trial, but for its release.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    /// Used for every release that supports it.
    pub python: Option<Python>,
    pub as_of: Option<AsOf>,
    pub held: Vec<Requirement>,
}

#[derive(Clone, Copy)]
pub struct Triage<'a> {
    pub parts: SearchParts<'a>,
    pub request: &'a TriageRequest,
    pub parsed: &'a ParsedReport,
}

impl Triage<'_> {
    /// Each release with the Python and the dependencies of its own day, if the index has days.
    pub fn own_day(&self) -> Conditions {
        let line = self.parsed.project.line(true);
        let has_days = line.iter().all(|release| release.uploaded.is_some());
        Conditions {
            python: self.request.python,
            as_of: has_days.then_some(AsOf::Release),
            held: Vec::new(),
        }
    }

    pub fn file_of(&self, draft: &Draft, name: &str) -> Result<ProbeFile> {
        let mut file = draft.file(&self.parsed.heading, name)?;
        let (package, unheard) = (&self.parsed.project.name, Events::to(drop));
        complete(&mut file, package, &self.request.additions, &unheard)?;
        Ok(file)
    }

    pub fn trials(
        &self,
        file: &ProbeFile,
        version: &Version,
        conditions: &Conditions,
    ) -> TrialRequest {
        let extras = self
            .request
            .target
            .iter()
            .flat_map(|target| target.extras.clone());
        let target = Target {
            package: self.parsed.project.name.clone(),
            extras: extras.collect(),
            selector: Selector::List(vec![version.clone()]),
        };
        let mut request = TrialRequest {
            files: vec![ProbeFile {
                python: conditions.python,
                held: conditions.held.clone(),
                ..file.clone()
            }],
            adjustments: Adjustments {
                extras: target.extras.clone(),
                with: self.request.with.clone(),
                as_of: conditions.as_of,
                env: self.request.additions.variables.clone(),
                sandbox: self.request.limits.clone(),
            },
            target,
            pythons: Vec::new(),
            origin: None,
            runs: self.request.runs.unwrap_or(DEFAULT_RUNS),
            reuse: true,
        };
        if let Some(folder) = &self.parsed.folder {
            request.target.selector = Selector::Unspecified;
            of_project(&mut request, folder.clone(), true, &Events::to(drop));
        }
        request
    }

    pub async fn trial(
        &self,
        file: &ProbeFile,
        version: &Version,
        conditions: &Conditions,
    ) -> Result<Trial> {
        let request = self.trials(file, version, conditions);
        self.parts
            .planner
            .only_trial(&request, Operation::Triage)
            .await
    }

    /// One run, which leaves no record.
    pub async fn run_once(
        &self,
        file: &ProbeFile,
        version: &Version,
        conditions: &Conditions,
    ) -> Result<Record> {
        let mut trial = self.trial(file, version, conditions).await?;
        trial.setup.runs = 1;
        if self.request.limits.timeout.is_none() {
            let limits = &mut trial.setup.experiment.sandbox;
            limits.timeout = limits.timeout.min(ONE_RUN_SECONDS);
        }
        match self.request.remembers_runs {
            true => Box::pin(self.parts.runner.run_remembered(trial)).await,
            false => Box::pin(self.parts.runner.run_unrecorded(trial)).await,
        }
    }

    pub async fn record(
        &self,
        file: &ProbeFile,
        version: &Version,
        conditions: &Conditions,
    ) -> Result<FinishedTrial> {
        self.record_runs(file, version, conditions, DEFAULT_RUNS)
            .await
    }

    /// With so many runs, unless the user has asked for a number.
    pub async fn record_runs(
        &self,
        file: &ProbeFile,
        version: &Version,
        conditions: &Conditions,
        runs: u32,
    ) -> Result<FinishedTrial> {
        let mut trial = self.trial(file, version, conditions).await?;
        trial.setup.runs = self.request.runs.unwrap_or(runs);
        let setup = trial.setup.clone();
        let finished = Box::pin(self.parts.runner.run(trial)).await?;
        note_use(
            self.parts.runner,
            &setup,
            std::slice::from_ref(&finished.summary),
            Vec::new(),
        );
        Ok(finished)
    }
}
