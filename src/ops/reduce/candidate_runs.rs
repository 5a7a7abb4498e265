//! Runs candidates on one release, each in a fresh sandbox, with no lock made twice.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::Result;

use crate::model::digest;
use crate::model::evidence::summary::Summary;
use crate::model::package::requirement::Requirement;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::workload::Form;
use crate::model::probe::{form, script};
use crate::model::reduce::reproduction::Reproduction;
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::run::Output;
use crate::ops::parts::SearchParts;
use crate::trial::locked::LockedTrial;
use crate::trial::planner::{Column, TrialRequest};
use crate::trial::setup::Trial;

pub struct CandidateRuns<'a> {
    parts: SearchParts<'a>,
    /// Of the whole reproduction.
    request: TrialRequest,
    pub first: LockedTrial,
    /// By what they install.
    locks: RefCell<BTreeMap<String, LockedTrial>>,
}

/// With `has_own_files`, its files may be cut too.
pub fn reproduction_of(file: &ProbeFile, has_own_files: bool) -> Reproduction {
    let text = |content: &Output| match content {
        Output::Text(text) => Some(text.clone()),
        _ => None,
    };
    let files = file.probe.files.iter().filter(|_| has_own_files);
    Reproduction {
        code: script::code(&file.probe.script),
        is_python: matches!(file.workload.form, Form::Script | Form::Tests),
        files: files
            .map(|(path, content)| (path.clone(), text(content)))
            .collect(),
        dependencies: file.dependencies.iter().map(ToString::to_string).collect(),
    }
}

/// `None` for a transcript that no longer ends as the first does.
pub fn probe_of(
    first: &ProbeFile,
    whole: &Reproduction,
    candidate: &Reproduction,
    script: String,
) -> Option<ProbeFile> {
    let mut file = first.clone();
    (file.probe.sha256, file.probe.script) = (digest::of_bytes(&script), script);
    file.dependencies
        .retain(|it| candidate.dependencies.contains(&it.to_string()));
    for path in whole
        .files
        .keys()
        .filter(|path| candidate.files.get(*path) != whole.files.get(*path))
    {
        file.probe.files.remove(path);
        file.probe.ignored_files.remove(path);
        let executable = file.workload.files.remove(path)?.executable;
        if let Some(Some(text)) = candidate.files.get(path) {
            file.attach(path.clone(), text.as_bytes(), executable);
        }
    }
    if let Some(shown) = first.probe.claims.transcript() {
        file.probe.claims.bug.clear();
        form::settle(&mut file).ok()?;
        if file.probe.claims.transcript()?.last()?.text != shown.last()?.text {
            return None;
        }
    }
    Some(file)
}

pub fn summary_of(record: &Record) -> Summary {
    Summary::of(record, Default::default())
}

fn installs(trial: &Trial) -> String {
    let experiment = &trial.setup.experiment;
    digest::of_json(&(
        &experiment.requirements,
        &experiment.extras,
        &experiment.system,
    ))
}

impl<'a> CandidateRuns<'a> {
    pub async fn open(parts: SearchParts<'a>, request: TrialRequest) -> Result<Self> {
        let trial = parts
            .planner
            .only_trial(&request, Operation::Reduce)
            .await?;
        let first = parts.runner.lock_preferring(trial, Vec::new()).await?;
        let locks = RefCell::new([(installs(&first.trial), first.clone())].into());
        Ok(Self {
            parts,
            request,
            first,
            locks,
        })
    }

    /// Whatever it still installs keeps its version.
    pub async fn lock(&self, file: &ProbeFile) -> Result<LockedTrial> {
        let (first, own) = (&self.first, &self.request.files[0]);
        let file = ProbeFile {
            held: own.held.clone(),
            ..file.clone()
        };
        let column = Column {
            file: &file,
            python: first.trial.setup.experiment.python,
            span: 0..1,
        };
        let base = &first.environment.runtime.base;
        let setup = self
            .parts
            .planner
            .setup(&self.request, &column, base, Operation::Reduce);
        let trial = Trial {
            setup,
            ..first.trial.clone()
        };
        let key = installs(&trial);
        if let Some(known) = self.locks.borrow().get(&key) {
            return Ok(LockedTrial {
                trial,
                ..known.clone()
            });
        }
        let versions = first
            .environment
            .lock
            .dependency_versions(&self.request.target.package);
        let pins = versions.iter().map(|(name, it)| Requirement::pin(name, it));
        let locked = self
            .parts
            .runner
            .lock_preferring(trial, pins.collect())
            .await?;
        self.locks.borrow_mut().insert(key, locked.clone());
        Ok(locked)
    }

    /// It leaves no record.
    pub async fn run_once(&self, file: &ProbeFile, most_seconds: u64) -> Result<Record> {
        let mut locked = self.lock(file).await?;
        let setup = &mut locked.trial.setup;
        setup.runs = 1;
        setup.experiment.sandbox.timeout = setup.experiment.sandbox.timeout.min(most_seconds);
        Box::pin(self.parts.runner.run_locked_unrecorded(locked)).await
    }
}
