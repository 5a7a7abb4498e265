//! Tries a report's attempts, once each, to find one that shows its symptom and a release to show it on.

use std::collections::HashMap;

use anyhow::Result;
use pep440_rs::Version;
use serde_json::{Value, json};

use crate::model::evidence::assumption::Assumption;
use crate::model::evidence::triaged::Doubt;
use crate::model::failure::{Failure, Fault};
use crate::model::intake::attempt::{Attempt, ReportedSymptom};
use crate::model::intake::attempt_result::{AttemptResult, doubt_of_what_is_caught, judge_attempt};
use crate::model::intake::draft::{Answers, Draft, Questions};
use crate::model::intake::rewrite::raising_again;
use crate::model::intake::starts::Start;
use crate::model::package::python::Python;
use crate::model::package::requirement::Requirement;
use crate::model::probe::file::ProbeFile;
use crate::model::probe::header;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::experiment::AsOf;
use crate::model::trial::record::Record;
use crate::ops::triage::trials::{Conditions, Triage};
use crate::python::guest::FIND_NAMES;

/// How many different programs are run in one environment.
const MOST_RUNS: usize = 10;
const NAME: &str = "report";

/// One attempt in one environment.
#[derive(Clone)]
pub struct TriedAttempt {
    pub start: Start,
    pub environment: AttemptEnvironment,
    pub draft: Draft,
    pub result: AttemptResult,
    pub record: Record,
}

#[derive(Clone)]
pub struct AttemptEnvironment {
    pub conditions: Conditions,
    /// Whether it is as near to the reporter's as it can be made.
    pub is_the_reporters: bool,
    pub assumed: Vec<Assumption>,
}

pub struct Screened {
    /// The one that shows the symptom, or else the one that says most about the reporter's release.
    pub best: TriedAttempt,
    /// Where another release shows the symptom, the reporter's own, which does not.
    pub clean_as_reported: Option<TriedAttempt>,
    /// The other releases that were tried in vain.
    pub also_tried: Vec<Version>,
}

impl Triage<'_> {
    /// The reporter's Python, if the release can be had on it.
    pub fn reporters_python(&self, version: &Version) -> Option<Python> {
        let named = self.parsed.report.versions.python;
        let mut offered = Python::offered();
        let python = offered.find(|python| named == Some((3, u64::from(python.minor))));
        self.request
            .python
            .or(python.filter(|python| self.parsed.project.supports(version, *python)))
    }

    /// The reporter's versions of what the example needs, where they have wheels for its Python.
    async fn hold_to_the_report(
        &self,
        environment: &mut AttemptEnvironment,
        file: &ProbeFile,
        version: &Version,
    ) -> Result<()> {
        let listed = self
            .parsed
            .report
            .versions
            .installed_beside(&self.parsed.project.name);
        if listed.keys().all(|name| name.starts_with("python")) {
            return Ok(());
        }
        let trial = self.trial(file, version, &environment.conditions).await?;
        let python = trial.setup.experiment.python;
        let locked = self.parts.runner.lock_preferring(trial, Vec::new()).await?;
        let (index, mut left_out) = (self.parts.index.get().await?, Vec::new());
        for entry in locked
            .environment
            .lock
            .dependencies_of(&self.parsed.project.name)
        {
            if let Some(wanted) = listed.get(&entry.name) {
                let project = index.project(&entry.name).await?;
                match project.is_some_and(|project| project.supports(wanted, python)) {
                    true => environment
                        .conditions
                        .held
                        .push(Requirement::pin(&entry.name, wanted)),
                    false => left_out.push(format!("{} {wanted}", entry.name)),
                }
            }
        }
        if !environment.conditions.held.is_empty() {
            environment.conditions.python = Some(python);
        }
        if !left_out.is_empty() {
            environment.is_the_reporters = false;
            environment.assumed.push(Assumption::OtherVersions {
                listed: left_out,
                python,
            });
        }
        Ok(())
    }

    async fn reporters_environment(
        &self,
        start: &Start,
        attempt: &Attempt,
    ) -> Result<AttemptEnvironment> {
        let mut environment = AttemptEnvironment {
            conditions: Conditions {
                python: self.reporters_python(&start.version),
                as_of: self.parsed.date.map(AsOf::Moment),
                held: Vec::new(),
            },
            is_the_reporters: true,
            assumed: Vec::new(),
        };
        if self.parsed.project.release(&start.version)?.uploaded > self.parsed.date
            && self.parsed.date.is_some()
        {
            environment.conditions.as_of = Some(AsOf::Release);
        }
        let answers = Answers::default();
        let mut draft = self.draft(attempt, &answers).await?;
        // Until the package is asked, an unknown import may be its own.
        if !Questions::of(std::slice::from_ref(attempt), &self.parsed.project.name)
            .modules
            .is_empty()
        {
            let listed = self
                .parsed
                .report
                .versions
                .installed_beside(&self.parsed.project.name);
            draft.dependencies.retain(|name| listed.contains_key(name));
        }
        if let Ok(file) = self.file_of(&draft, NAME) {
            self.hold_to_the_report(&mut environment, &file, &start.version)
                .await?;
        }
        Ok(environment)
    }

    /// The package's code runs in the sandbox, and only names come back.
    async fn ask_the_package(
        &self,
        attempts: &[&Attempt],
        version: &Version,
        conditions: &Conditions,
    ) -> Result<Answers> {
        let package = &self.parsed.project.name;
        let questions = Questions::of(&Vec::from_iter(attempts.iter().copied().cloned()), package);
        if questions.is_empty() {
            return Ok(Answers::default());
        }
        let mut asked = json!(questions);
        asked["package"] = json!(package);
        let mut file = header::parse(NAME, "", FIND_NAMES.as_bytes())?;
        file.attach("questions.json".into(), asked.to_string().as_bytes(), false);
        let observation = self
            .run_once(&file, version, conditions)
            .await?
            .verdict
            .observation;
        let answers =
            observation.and_then(|found| serde_json::from_value(Value::Object(found)).ok());
        Ok(answers.map(Answers::with_plain_names).unwrap_or_default())
    }

    /// With only those of its dependencies that the index has.
    pub async fn draft(&self, attempt: &Attempt, answers: &Answers) -> Result<Draft> {
        let mut draft = Draft::of(attempt, &self.parsed.project.name, answers);
        let index = self.parts.index.get().await?;
        for wanted in draft.dependencies.clone() {
            let name = wanted
                .parse::<Requirement>()
                .map(|wanted| wanted.name().to_owned());
            let project = match &name {
                Ok(name) => index.project(name).await?,
                Err(_) => None,
            };
            if project.is_none_or(|project| project.files.is_empty()) {
                draft.dependencies.remove(&wanted);
            }
        }
        Ok(draft)
    }

    /// `None` for a probe that cannot be run as it is, such as one whose file would hide the package.
    async fn run_draft(
        &self,
        draft: &Draft,
        version: &Version,
        conditions: &Conditions,
        known: &mut HashMap<String, Record>,
    ) -> Result<Option<Record>> {
        let Ok(file) = self.file_of(draft, NAME) else {
            return Ok(None);
        };
        let Attempt {
            code,
            files,
            symptom,
            ..
        } = &draft.attempt;
        let key = json!([code, files, *symptom == ReportedSymptom::Hang]).to_string();
        if !known.contains_key(&key) && known.len() < MOST_RUNS {
            match self.run_once(&file, version, conditions).await {
                Ok(record) => drop(known.insert(key.clone(), record)),
                Err(error) if Failure::of(&error).fault == Fault::Usage && !files.is_empty() => {}
                Err(error) => return Err(error),
            }
        }
        let Some(record) = known.get(&key) else {
            return Ok(None);
        };
        let judged = record.judged_by(&file.probe.claims);
        // Its controls were chosen for another claim.
        match judged.has_symptom() && record.probe.claims != file.probe.claims {
            true => Ok(Some(self.run_once(&file, version, conditions).await?)),
            false => Ok(Some(judged)),
        }
    }

    /// What is printed in a handler says nothing of why the exception was raised.
    pub async fn doubt_of_handlers(
        &self,
        draft: &Draft,
        version: &Version,
        conditions: &Conditions,
    ) -> Result<Option<Doubt>> {
        let is_about_output = matches!(
            draft.attempt.symptom,
            ReportedSymptom::Output(_) | ReportedSymptom::Assertion { .. }
        );
        let Some(code) = raising_again(&draft.attempt.code).filter(|_| is_about_output) else {
            return Ok(None);
        };
        let mut raising = draft.clone();
        raising.attempt.code = code;
        let record = self
            .run_draft(&raising, version, conditions, &mut HashMap::new())
            .await?;
        Ok(record.as_ref().and_then(doubt_of_what_is_caught))
    }

    /// The most telling of the attempts in one environment.
    async fn try_attempts(
        &self,
        attempts: &[&Attempt],
        start: &Start,
        environment: &AttemptEnvironment,
    ) -> Result<Option<TriedAttempt>> {
        let (version, conditions) = (&start.version, &environment.conditions);
        let answers = self.ask_the_package(attempts, version, conditions).await?;
        let (mut best, mut known): (Option<TriedAttempt>, _) = (None, HashMap::new());
        for attempt in attempts {
            let mut draft = self.draft(attempt, &answers).await?;
            let Some(record) = self
                .run_draft(&draft, version, conditions, &mut known)
                .await?
            else {
                continue;
            };
            if record.has_symptom()
                && let Some(doubt) = self.doubt_of_handlers(&draft, version, conditions).await?
            {
                draft.attempt.doubt = Some(doubt);
            }
            // On a release that the report does not name, the check may fail because the bug is gone.
            let is_unexplained = draft.attempt.symptom
                == ReportedSymptom::Assertion {
                    is_said_to_fail: false,
                };
            if is_unexplained && !start.is_named && self.parsed.date.is_none() {
                draft.attempt.doubt = Some(Doubt::MayAssertTheBug);
            }
            let result = match judge_attempt(&draft.attempt, &record) {
                AttemptResult::Incomplete if answers.is_broken => AttemptResult::NeverRan,
                result => result,
            };
            let cannot_be_installed = record.runs.is_empty();
            if best.as_ref().is_none_or(|best| best.result < result) {
                best = Some(TriedAttempt {
                    start: start.clone(),
                    environment: environment.clone(),
                    draft,
                    result,
                    record,
                });
            }
            if result == AttemptResult::Seen || cannot_be_installed {
                break;
            }
        }
        Ok(best)
    }

    /// In the reporter's environment, and if the example does not run there, in the release's own.
    async fn try_on(&self, attempts: &[&Attempt], start: &Start) -> Result<Option<TriedAttempt>> {
        let package = &self.parsed.project.name;
        self.parts.events.preparing(format!(
            "trying the report's example on {package} {}",
            start.version
        ));
        let own_day = AttemptEnvironment {
            conditions: self.own_day(),
            is_the_reporters: false,
            assumed: Vec::new(),
        };
        if !start.existed {
            return self.try_attempts(attempts, start, &own_day).await;
        }
        let reporters = self.reporters_environment(start, attempts[0]).await?;
        let Some(first) = self.try_attempts(attempts, start, &reporters).await? else {
            return Ok(None);
        };
        let may_be_the_environment = matches!(
            first.result,
            AttemptResult::NeverRan | AttemptResult::Otherwise
        );
        if !may_be_the_environment || is_final(&first) || own_day.conditions == reporters.conditions
        {
            return Ok(Some(first));
        }
        let second = self.try_attempts(attempts, start, &own_day).await?;
        Ok(second
            .filter(|second| second.result > first.result)
            .or(Some(first)))
    }

    /// `None` if no attempt can be run at all.
    pub async fn screen(&self) -> Result<Option<Screened>> {
        let mut all_tried: Vec<TriedAttempt> = Vec::new();
        for start in &self.parsed.starts.all {
            let has_run = all_tried
                .iter()
                .any(|tried| tried.result > AttemptResult::Otherwise);
            let can_tell = |attempt: &&Attempt| {
                attempt.symptom.is_surely_a_fault()
                    || (start.existed && !has_run)
                    || all_tried.is_empty()
            };
            let attempts = Vec::from_iter(self.parsed.attempts.iter().filter(can_tell));
            if attempts.is_empty() {
                continue;
            }
            let Some(tried) = self.try_on(&attempts, start).await? else {
                break;
            };
            if tried.result.may_count() {
                let is_clean = |tried: &TriedAttempt| {
                    matches!(
                        tried.result,
                        AttemptResult::Clean | AttemptResult::AsExpected
                    )
                };
                return Ok(Some(Screened {
                    best: tried,
                    also_tried: Vec::new(),
                    clean_as_reported: all_tried
                        .into_iter()
                        .find(|tried| tried.start.is_named && is_clean(tried)),
                }));
            }
            let is_last = is_final(&tried);
            all_tried.push(tried);
            if is_last {
                break;
            }
        }
        // A later release that behaves well says nothing against the report.
        let merit = |tried: &TriedAttempt| {
            (
                tried.start.existed && tried.result > AttemptResult::Otherwise,
                tried.result > AttemptResult::NeverRan,
            )
        };
        let best = all_tried
            .iter()
            .rev()
            .max_by_key(|tried| merit(tried))
            .cloned();
        let tried = all_tried.into_iter().map(|tried| tried.start.version);
        Ok(best.map(|best| Screened {
            also_tried: tried
                .filter(|version| *version != best.start.version)
                .collect(),
            best,
            clean_as_reported: None,
        }))
    }
}

/// Whether no other release or environment could go better.
fn is_final(tried: &TriedAttempt) -> bool {
    let was_refused = tried
        .record
        .cautions
        .iter()
        .any(|caution| caution.kind == CautionKind::SandboxRefused);
    let has_nothing_to_look_for = tried.draft.attempt.symptom == ReportedSymptom::Unknown
        && tried.result > AttemptResult::NeverRan;
    let is_no_matter_of_release = matches!(
        tried.result,
        AttemptResult::Incomplete
            | AttemptResult::Doubted(
                Doubt::AlwaysPrinted
                    | Doubt::MadeByTheExample
                    | Doubt::PatchMayMatter
                    | Doubt::PackageNotUsed
                    | Doubt::SandboxRefused
            )
    );
    was_refused || has_nothing_to_look_for || is_no_matter_of_release
}
