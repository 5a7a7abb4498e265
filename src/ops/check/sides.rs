//! Runs a probe on a project without its change and with it, beside the same dependencies.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;

use crate::host::cache::Cache;
use crate::host::folder::project::UserProject;
use crate::model::event::Events;
use crate::model::folder::suite_run::SuiteRun;
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::package::target::Target;
use crate::model::probe::file::ProbeFile;
use crate::model::trial::experiment::Adjustments;
use crate::model::trial::record::{Operation, Record};
use crate::ops::parts::SearchParts;
use crate::ops::probes::complete::{Additions, complete};
use crate::ops::project::request::{of_project, suite_probe};
use crate::trial::locked::LockedTrial;
use crate::trial::planner::TrialRequest;
use crate::trial::runner::FinishedTrial;

/// What the user asks of every run.
#[derive(Default)]
pub struct CheckSettings {
    pub python: Option<Python>,
    pub adjustments: Adjustments,
    pub additions: Additions,
    pub runs: Option<u32>,
}

pub struct Sides<'a> {
    pub parts: SearchParts<'a>,
    pub cache: &'a Cache,
    /// The working tree.
    pub project: &'a UserProject,
    pub settings: &'a CheckSettings,
    pub trials: RefCell<Vec<FinishedTrial>>,
}

pub fn suite_runs(record: &Record) -> Vec<SuiteRun> {
    record.captured().map(|run| SuiteRun::of(&run)).collect()
}

impl Sides<'_> {
    /// The project's folder from the top of its checkout, with a slash at its end unless it is that.
    pub fn prefix(&self) -> String {
        let inside = self
            .project
            .folder
            .strip_prefix(&self.project.files.boundary);
        let parts = inside.into_iter().flatten();
        parts.map(|part| format!("{}/", part.display())).collect()
    }

    pub fn suite(&self, arguments: Vec<String>) -> Result<ProbeFile> {
        let mut file = suite_probe(None, arguments)?;
        complete(
            &mut file,
            &self.project.name,
            &self.settings.additions,
            self.parts.events,
        )?;
        Ok(file)
    }

    /// With the dependencies of `like`, whatever the tree's own bounds say.
    pub async fn lock(
        &self,
        file: &ProbeFile,
        tree: &UserProject,
        like: Option<&LockedTrial>,
    ) -> Result<LockedTrial> {
        let mut request = TrialRequest {
            pythons: Vec::from_iter(self.settings.python),
            ..TrialRequest::of(
                Target::bare(&tree.name),
                file.clone(),
                self.settings.adjustments.clone(),
            )
        };
        of_project(&mut request, tree.clone(), true, &Events::to(drop));
        let mut trial = self
            .parts
            .planner
            .only_trial(&request, Operation::Check)
            .await?;
        if let Some(like) = like.filter(|like| like.blocked.is_none()) {
            let mut versions = like.environment.lock.versions();
            versions.retain(|name, _| !self.project.packages.contains_key(name));
            let pins = versions.iter().map(|(name, it)| Requirement::pin(name, it));
            trial.setup.experiment.constraints = pins.collect();
            if let Some(folder) = trial
                .code
                .as_mut()
                .and_then(|it| Rc::make_mut(it).folder.as_mut())
            {
                folder.loosened = BTreeSet::from_iter(versions.into_keys());
            }
        }
        self.parts.runner.lock_preferring(trial, Vec::new()).await
    }

    /// Both, in the order given, which is before and after.
    pub async fn lock_both(
        &self,
        file: &ProbeFile,
        [before, after]: [&UserProject; 2],
    ) -> Result<[LockedTrial; 2]> {
        let after = self.lock(file, after, None).await?;
        Ok([self.lock(file, before, Some(&after)).await?, after])
    }

    pub async fn run(&self, locked: &LockedTrial, runs: u32) -> Result<FinishedTrial> {
        let mut locked = locked.clone();
        locked.trial.setup.runs = runs;
        let finished = Box::pin(self.parts.runner.run_locked(locked)).await?;
        self.trials.borrow_mut().push(finished.clone());
        Ok(finished)
    }

    pub async fn run_both(
        &self,
        [before, after]: &[LockedTrial; 2],
        runs: u32,
    ) -> Result<[Record; 2]> {
        let (before, after) = tokio::try_join!(self.run(before, runs), self.run(after, runs))?;
        let store = self.parts.store;
        Ok([
            store.owned_record(&before.summary)?,
            store.owned_record(&after.summary)?,
        ])
    }
}
