//! Triages reports side by side. Each answer is saved as it comes, and none waits for another.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use pep440_rs::Version;
use serde_json::{Value, json};

use crate::host::backlog_sources::ListedReport;
use crate::host::http::Http;
use crate::host::lazy::Lazy;
use crate::model::digest;
use crate::model::failure::Failure;
use crate::model::intake::readings::starts::newest_release;
use crate::ops::backlog::answer::Answer;
use crate::ops::backlog::folder::BacklogFolder;
use crate::ops::parts::SearchParts;
use crate::ops::triage::operation::{TriageResult, triage};
use crate::ops::triage::request::TriageRequest;

const LONGEST_TITLE: usize = 256;

pub trait BacklogListener {
    /// The `triage` object of a single command.
    fn describe(&self, result: &TriageResult) -> Result<Value>;
    fn began(&self, name: &str);
    fn answered(&self, answer: Answer, was_tested: bool);
}

pub struct Backlog<'a> {
    pub parts: SearchParts<'a>,
    pub http: &'a Lazy<Arc<Http>>,
    /// What holds for every report.
    pub settings: &'a TriageRequest,
    pub folder: Option<&'a BacklogFolder>,
    pub listener: &'a dyn BacklogListener,
}

/// Those that could change an answer.
fn in_brief(settings: &TriageRequest) -> Value {
    let TriageRequest {
        target,
        date,
        python,
        with,
        downloads,
        limits,
        runs,
        quick,
        reduce,
        ..
    } = settings;
    let (model, commits) = (
        settings.model.as_ref().map(|it| &it.name),
        settings.commits.is_some(),
    );
    json!([
        env!("CARGO_PKG_VERSION"),
        format!("{target:?}{limits:?}"),
        date,
        python,
        with,
        downloads,
        runs,
        quick,
        reduce,
        model,
        commits
    ])
}

impl Backlog<'_> {
    async fn newest(&self, package: Option<&str>) -> Result<Option<Version>> {
        let Some(package) = package else {
            return Ok(None);
        };
        let project = self.parts.index.get().await?.project(package).await?;
        Ok(project
            .and_then(|it| newest_release(&it))
            .map(|it| it.version))
    }

    async fn test(&self, report: &ListedReport, holds_for: String) -> Result<Answer> {
        self.listener.began(&report.name);
        let TriageRequest {
            thread,
            source_url,
            repository,
            ..
        } = TriageRequest::about(report.read(self.http).await?);
        let name = Some(report.name.clone());
        let request = TriageRequest {
            thread,
            source_url,
            repository,
            name,
            ..self.settings.clone()
        };
        let result = Box::pin(triage(self.parts, &request)).await?;
        let model_failed = result.model.as_ref().is_some_and(|it| it.failure.is_some());
        let is_whole = !result.ran_out_of_time && result.batch.failures.is_empty() && !model_failed;
        let answer = Answer {
            title: request.thread.posts.first().and_then(|post| {
                let first = post.text.lines().find(|line| !line.trim().is_empty())?;
                Some(
                    first
                        .trim_start_matches(['#', ' '])
                        .chars()
                        .take(LONGEST_TITLE)
                        .collect(),
                )
            }),
            address: request.source_url,
            holds_for: if is_whole { holds_for } else { String::new() },
            newest: self.newest(result.package.as_deref()).await?,
            triage: self.listener.describe(&result)?,
            ..Answer::of(&result)
        };
        if let (Some(package), Some(probe)) = (&result.package, &result.name) {
            self.parts.store.forget(package, probe);
        }
        Ok(answer)
    }

    /// `None` if the `known` one still holds.
    async fn new_answer(
        &self,
        report: &ListedReport,
        known: Option<&Answer>,
    ) -> Result<Option<Answer>> {
        let holds_for = digest::of_json(&(report.fingerprint()?, in_brief(self.settings)));
        if let Some(known) = known.filter(|it| it.holds_for == holds_for)
            && self.newest(known.package.as_deref()).await? == known.newest
        {
            return Ok(None);
        }
        self.test(report, holds_for).await.map(Some)
    }

    /// Only an answer that cannot be saved stops the others.
    async fn answer(&self, report: &ListedReport) -> Result<()> {
        let known = self.folder.and_then(|folder| folder.answer(&report.name));
        let made = AssertUnwindSafe(self.new_answer(report, known.as_ref()))
            .catch_unwind()
            .await;
        let mut answer =
            match made.unwrap_or_else(|_| Err(anyhow!("probe itself failed on this report"))) {
                Ok(Some(answer)) => answer,
                Ok(None) => {
                    self.listener.answered(known.unwrap_or_default(), false);
                    return Ok(());
                }
                Err(error) => Answer {
                    triage: self.listener.describe(&TriageResult::default())?,
                    failures: vec![Failure::of(&error)],
                    ..Answer::default()
                },
            };
        (answer.name, answer.told) = (report.name.clone(), known.and_then(|it| it.told));
        match (answer.standing.status, self.folder) {
            (None, _) => {
                (answer.triage["status"], answer.triage["comment"]) = (Value::Null, Value::Null)
            }
            (Some(_), Some(folder)) => folder.save(&answer)?,
            (Some(_), None) => {}
        }
        self.listener.answered(answer, true);
        Ok(())
    }

    pub async fn run(&self, reports: &[ListedReport]) -> Result<()> {
        let at_once = self.parts.runner.jobs().await?;
        let answers = stream::iter(reports).map(|report| Box::pin(self.answer(report)));
        answers.buffer_unordered(at_once).try_collect().await
    }
}
