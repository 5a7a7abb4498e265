//! A whole triage within its budget, and its plan.

use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;

use crate::model::conclusion::conclude::Conclusion;
use crate::model::conclusion::status::Status;
use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Missing;
use crate::model::failure::Failure;
use crate::model::intake::trying::imports::{Answers, with_imports_restored};
use crate::model::intake::trying::missing::missing_with_nothing_run;
use crate::model::package::python::Python;
use crate::ops::causes::commits::Unanswered;
use crate::ops::parts::SearchParts;
use crate::ops::triage::request::{
    DEFAULT_BUDGET, ParsedReport, TriageRequest, missing_with_no_package,
};
use crate::ops::triage::saving::name_from;
use crate::ops::triage::steps::FoundSoFar;
use crate::ops::triage::trials::Triage;
use crate::trial::batch::Batch;
use crate::trial::runner::FinishedTrial;

#[derive(Default)]
pub struct TriageResult {
    pub package: Option<String>,
    /// The reporter's, or the one taken for it.
    pub version: Option<Version>,
    pub python: Option<Python>,
    /// The probe's name, its text, and where it was saved.
    pub name: Option<String>,
    pub script: Option<String>,
    pub path: Option<PathBuf>,
    pub assumed: Vec<Assumption>,
    pub missing: Vec<Missing>,
    /// `None` if nothing was recorded.
    pub conclusion: Option<Conclusion>,
    pub batch: Batch,
    /// The searches of commits that found none.
    pub unanswered: Vec<Unanswered>,
    pub ran_out_of_time: bool,
    /// For a plan: the releases that would be tried, in order, and how many ways.
    pub planned: Option<(Vec<Version>, usize)>,
}

impl TriageResult {
    /// `None` for a plan that has something to run.
    pub fn status(&self) -> Option<Status> {
        match &self.conclusion {
            Some(conclusion) => Some(conclusion.status),
            None if self.planned.is_some() => None,
            None if self.ran_out_of_time => Some(Status::Inconclusive),
            None => Some(Status::NeedsInfo),
        }
    }

    /// Whether the comment gives an answer, or asks for something that would let one be found.
    pub fn is_worth_posting(&self) -> bool {
        let would_help = |asked: &Missing| {
            matches!(
                asked,
                Missing::Definitions { .. } | Missing::Files | Missing::OfflineReproduction
            )
        };
        match self.status() {
            None | Some(Status::NeedsInfo) => false,
            Some(Status::Inconclusive) => self.missing.iter().any(would_help),

            Some(_) => true,
        }
    }

    fn with_nothing_run(parsed: Option<&ParsedReport>, request: &TriageRequest) -> Self {
        let Some(parsed) = parsed else {
            return Self {
                missing: missing_with_no_package(&request.thread),
                ..Self::default()
            };
        };
        let first = &parsed.starts.all[0];
        Self {
            package: Some(parsed.project.name.clone()),
            version: first.is_named.then(|| first.version.clone()),
            assumed: parsed.assumed.clone(),
            missing: missing_with_nothing_run(&parsed.report, &parsed.project.name),
            ..Self::default()
        }
    }
}

/// What would be tried first. It needs the index, and no engine.
pub async fn plan(parts: SearchParts<'_>, request: &TriageRequest) -> Result<TriageResult> {
    let parsed = ParsedReport::open(parts.index, request).await?;
    let mut result = TriageResult::with_nothing_run(parsed.as_ref(), request);
    let Some(parsed) = parsed.as_ref().filter(|parsed| !parsed.readings.is_empty()) else {
        return Ok(result);
    };
    let (triage, first) = (
        Triage {
            parts,
            request,
            parsed,
        },
        &parsed.starts.all[0],
    );
    let (reading, answers) = (&parsed.readings[0], Answers::default());
    let restored = with_imports_restored(reading, &parsed.project.name, &answers);
    let draft = triage
        .draft(restored.as_ref().unwrap_or(reading), &answers)
        .await?;
    let name = request
        .name
        .clone()
        .unwrap_or(name_from(parsed.heading.title.as_deref()));
    result.assumed.extend(parsed.assumption_of(first));
    result.assumed.extend(draft.reading.assumed.iter().cloned());
    if !draft.undefined.is_empty() {
        let names = draft.undefined.clone();
        result.assumed.push(Assumption::NamesToLookUp { names });
    }
    let releases = parsed.starts.all.iter().map(|start| start.version.clone());
    Ok(TriageResult {
        version: Some(first.version.clone()),
        python: triage.reporters_python(&first.version),
        script: Some(draft.text(&parsed.heading, &name)),
        name: Some(name),
        missing: Vec::new(),
        planned: Some((releases.collect(), parsed.readings.len())),
        ..result
    })
}

/// Reads the answer from the store, so that `report` gives the same.
fn gather(
    triage: &Triage,
    progress: FoundSoFar,
    mut result: TriageResult,
    began: Timestamp,
) -> Result<TriageResult> {
    result.batch.failures.extend(progress.failures);
    result.unanswered = progress.unanswered;
    let Some(probe) = progress.probe else {
        return Ok(result);
    };
    let store = triage.parts.store;
    if let Some(mut triaged) = progress.triaged {
        if result.ran_out_of_time {
            (triaged.at, triaged.ran_out_of_time) = (triage.parts.runner.now(), true);
            triage.leave_note(&probe.name, &triaged)?;
        }
        let history = store.published_history(&triage.parsed.project.name, &probe.name)?;
        if let Some(conclusion) = Conclusion::of(&history) {
            let subject = &conclusion.subject;
            for summary in history.of_question(&subject.identity.question) {
                result.batch.trials.push(FinishedTrial {
                    summary: summary.clone(),
                    reused: summary.checked_at < began,
                });
            }
            result
                .batch
                .trials
                .sort_by_key(|trial| trial.summary.id != triaged.record);
            (result.version, result.python) = (Some(subject.version.clone()), Some(subject.python));
            result.assumed = triaged.assumed;
            result.missing = conclusion.missing.clone();
            result.conclusion = Some(conclusion);
        }
    }
    (result.name, result.script, result.path) = (Some(probe.name), Some(probe.text), probe.path);
    Ok(result)
}

pub async fn triage(parts: SearchParts<'_>, request: &TriageRequest) -> Result<TriageResult> {
    let began = parts.runner.now();
    let deadline = tokio::time::Instant::now() + request.budget.unwrap_or(DEFAULT_BUDGET);
    let Ok(parsed) =
        tokio::time::timeout_at(deadline, ParsedReport::open(parts.index, request)).await
    else {
        return Ok(TriageResult {
            ran_out_of_time: true,
            ..TriageResult::default()
        });
    };
    let parsed = parsed?;
    let mut result = TriageResult::with_nothing_run(parsed.as_ref(), request);
    let Some(parsed) = parsed.as_ref().filter(|parsed| !parsed.readings.is_empty()) else {
        return Ok(result);
    };
    parts.store.check_writable(&parsed.project.name, "")?;
    let (triage, mut progress) = (
        Triage {
            parts,
            request,
            parsed,
        },
        FoundSoFar::default(),
    );
    let ended = tokio::time::timeout_at(deadline, Box::pin(triage.run_steps(&mut progress))).await;
    match ended {
        Ok(Ok(())) => {}
        // What was seen before a fault is worth giving.
        Ok(Err(error)) if progress.triaged.is_some() => progress.failures.push(Failure::of(&error)),
        Ok(Err(error)) => return Err(error),
        Err(_) => (result.ran_out_of_time, result.missing) = (true, Vec::new()),
    }
    gather(&triage, progress, result, began)
}
