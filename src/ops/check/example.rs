//! Checks a change with a report's example, or with a probe.

use std::path::Path;

use anyhow::Result;

use crate::host::folder::checkout::Kind;
use crate::host::folder::copy::ProjectCopy;
use crate::host::folder::project::UserProject;
use crate::model::change::added_tests::ChangedFile;
use crate::model::change::hiding::without_new_handlers;
use crate::model::change::verdict::{CheckReason, Checked};
use crate::model::evidence::flakiness::{RUNS_ON_EACH_SIDE, flakiness};
use crate::model::evidence::summary::Summary;
use crate::model::evidence::triaged::Doubt;
use crate::model::probe::file::ProbeFile;
use crate::model::trial::record::Record;
use crate::ops::check::sides::Sides;
use crate::ops::triage::request::TriageRequest;
use crate::trial::locked::LockedTrial;

fn what_went_wrong(record: &Record) -> Option<String> {
    let error = record
        .telling_run()
        .and_then(|run| Some(run.exception()?.gist()));
    let blocked = record.verdict.blocked.as_ref().map(|it| it.detail.clone());
    record.matched_line().or(error).or(blocked)
}

impl Sides<'_> {
    /// The reading of the report that goes furthest before the change.
    pub async fn example_of(
        &self,
        report: &TriageRequest,
        base: &UserProject,
    ) -> Result<Option<(ProbeFile, Option<Doubt>)>> {
        self.parts
            .events
            .preparing("looking for the report's symptom without the change");
        Box::pin(crate::ops::triage::in_a_folder::best_example(
            self.parts, report, base,
        ))
        .await
    }

    /// Whether the symptom is back, once the handlers that the change adds let errors through.
    async fn is_only_hidden(
        &self,
        file: &ProbeFile,
        changes: &[ChangedFile],
        after: &LockedTrial,
    ) -> Result<bool> {
        let controls = changes
            .iter()
            .filter_map(|it| Some((&it.path, without_new_handlers(&it.old, &it.new)?)));
        let controls = Vec::from_iter(controls);
        if controls.is_empty() {
            return Ok(false);
        }
        self.parts
            .events
            .preparing("trying the change without its new exception handlers");
        let copy = ProjectCopy::of_working_tree(self.project, self.cache)?;
        for (path, code) in controls {
            copy.write(Path::new(path), Kind::File, code.as_bytes())?;
        }
        let locked = self.lock(file, &copy.project, Some(after)).await?;
        Ok(self.run(&locked, 1).await?.summary.shows_bug() == Some(true))
    }

    /// With its records before and after the change.
    pub async fn check_example(
        &self,
        (file, doubt): (&ProbeFile, Option<Doubt>),
        base: &UserProject,
        changes: &[ChangedFile],
    ) -> Result<(Checked, [Record; 2])> {
        let locks = self.lock_both(file, [base, self.project]).await?;
        let mut records = self
            .run_both(&locks, self.settings.runs.unwrap_or(RUNS_ON_EACH_SIDE))
            .await?;
        let summaries = |records: &[Record; 2]| {
            records
                .each_ref()
                .map(|it| Summary::of(it, Default::default()))
        };
        let [mut before, mut after] = summaries(&records);
        // A bug that comes and goes has its rate measured first.
        while CheckReason::of_example(&before, &after, doubt) == CheckReason::Flaky {
            let runs = flakiness([&before], &before.inputs).runs_to_make();
            if runs <= after.runs || self.settings.runs.is_some() {
                break;
            }
            records = self.run_both(&locks, runs).await?;
            [before, after] = summaries(&records);
        }
        let mut reason = CheckReason::of_example(&before, &after, doubt);
        // A handler may be the right fix, where the example says what is right.
        let says_what_is_right = after.course.has_the_right_output
            || file.probe.claims.control.is_some()
            || file
                .probe
                .script
                .lines()
                .any(|line| line.trim_start().starts_with("assert "));
        if reason == CheckReason::FailsOnlyBefore
            && !says_what_is_right
            && self.is_only_hidden(file, changes, &locks[1]).await?
        {
            reason = CheckReason::Hidden;
        }
        let [before, after] = records.each_ref().map(what_went_wrong);
        Ok((
            Checked {
                name: file.probe.name.clone(),
                reason,
                before,
                after,
            },
            records,
        ))
    }
}
