//! Checks that the tests which a change adds fail without it.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::host::folder::copy::ProjectCopy;
use crate::model::change::added_tests::{
    ChangedFile, belongs_to_the_tests, holds_tests, lacks_a_new_name,
};
use crate::model::change::verdict::{CheckReason, Checked};
use crate::model::evidence::flakiness::RUNS_ON_EACH_SIDE;
use crate::model::folder::suite_run::{SuiteRun, Tests, WHOLE_RUNS};
use crate::model::trial::record::Record;
use crate::ops::check::sides::{Sides, suite_runs};

const NAME: &str = "tests";

/// Each test that ran, with its cases.
pub fn cases_in(run: &SuiteRun) -> BTreeMap<&str, Vec<&str>> {
    let mut tests: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for case in run
        .passed
        .iter()
        .chain(&run.skipped)
        .chain(run.failed.keys())
    {
        let test = case.split('[').next().unwrap_or(case);
        if test.contains("::") {
            tests.entry(test).or_default().push(case.as_str());
        }
    }
    tests
}

/// pytest names a file from its own top folder, which may be above or below the project's.
fn is_the_same_test(one: &str, other: &str) -> bool {
    one == other || one.ends_with(&format!("/{other}")) || other.ends_with(&format!("/{one}"))
}

fn obstacle([before, after]: &[Record; 2]) -> Option<Checked> {
    let why = |record: &Record| record.verdict.blocked.as_ref().map(|it| it.detail.clone());
    let never_began =
        |run: &SuiteRun| run.failed.contains_key(WHOLE_RUNS[0]) && run.passed.is_empty();
    let reason = match () {
        () if suite_runs(after).first().is_none_or(never_began) => CheckReason::CannotRunAfter,
        () if before.runs.is_empty() => CheckReason::CannotRunBefore,
        () => return None,
    };
    Some(Checked {
        name: NAME.into(),
        reason,
        before: why(before),
        after: why(after),
    })
}

impl Sides<'_> {
    /// `base` is given the change's tests, and none of its code.
    pub async fn check_tests(
        &self,
        base: &ProjectCopy,
        changes: &[ChangedFile],
        arguments: &[String],
    ) -> Result<Vec<Checked>> {
        let (prefix, mut code, mut files, mut edited) =
            (self.prefix(), Vec::new(), Vec::new(), Vec::new());
        for file in changes {
            let Some(path) = file
                .path
                .strip_prefix(&prefix)
                .filter(|it| belongs_to_the_tests(it))
            else {
                code.push(file);
                continue;
            };
            base.take(Path::new(&file.path))?;
            if holds_tests(path) {
                files.push(format!("./{path}"));
                let tests = file.changed_tests().into_iter();
                edited.extend(tests.map(|(name, is_new)| (format!("{path}::{name}"), is_new)));
            }
        }
        if code.len() == changes.len() {
            return Ok(vec![Checked::with_no_run(NAME, CheckReason::NoTest)]);
        }
        // Where only data has changed, any test may read it.
        let suite = self.suite([files, arguments.into()].concat())?;
        let mut locks = self
            .lock_both(&suite, [&base.project, self.project])
            .await?;
        let first = self.run_both(&locks, 1).await?;
        if let Some(obstacle) = obstacle(&first) {
            return Ok(vec![obstacle]);
        }
        let [mut before, mut after] = first.each_ref().map(suite_runs);
        let differs = |case: &&String| before[0].failure_of(case).is_some();
        let only = Tests::from_iter(after[0].passed.iter().filter(differs).cloned());
        let more_runs = self.settings.runs.unwrap_or(RUNS_ON_EACH_SIDE) - 1;
        if !only.is_empty() && more_runs > 0 {
            for suite in locks
                .iter_mut()
                .flat_map(|it| &mut it.trial.setup.experiment.workload.suite)
            {
                suite.only.clone_from(&only);
            }
            let [old, new] = self.run_both(&locks, more_runs).await?;
            before.extend(suite_runs(&old));
            after.extend(suite_runs(&new));
        }
        let judged = |name: &str, cases: &[&str]| {
            Checked::of_test(name, cases, [&before, &after], &|it| {
                lacks_a_new_name(it, &code)
            })
        };
        let (mut telling, mut others) = (Vec::new(), Vec::new());
        for (name, cases) in cases_in(&after[0]) {
            let checked = judged(name, &cases);
            let position = edited.iter().position(|it| is_the_same_test(&it.0, name));
            match position.map(|position| edited.remove(position).1) {
                // A test that is only tidied passes on both sides, and is no fault of the change.
                Some(false) if checked.reason == CheckReason::NeverFails => others.push(checked),
                Some(_) => telling.push(checked),
                None if checked.reason == CheckReason::FailsOnlyBefore => telling.push(checked),
                None => {}
            }
        }
        for checked in edited.iter().map(|it| judged(&it.0, &[])) {
            // One that pytest never met may be a mixin's, or left out by the user.
            if checked.reason == CheckReason::NotRun {
                &mut others
            } else {
                &mut telling
            }
            .push(checked);
        }
        let none = vec![Checked::with_no_run(NAME, CheckReason::NeverFails)];
        Ok([telling, others]
            .into_iter()
            .find(|it| !it.is_empty())
            .unwrap_or(none))
    }
}
