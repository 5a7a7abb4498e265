//! Finds a pytest test for an example that fails before the change and passes after it.

use std::path::Path;

use anyhow::Result;

use crate::host::folder::checkout::Kind;
use crate::host::folder::copy::ProjectCopy;
use crate::model::change::verdict::{CheckReason, Checked};
use crate::model::change::written_test::test_drafts;
use crate::model::probe::file::ProbeFile;
use crate::model::trial::record::Record;
use crate::ops::check::own_tests::cases_in;
use crate::ops::check::sides::{Sides, suite_runs};
use crate::trial::planner::DEFAULT_RUNS;

impl Sides<'_> {
    /// Where it is tried, from the project's folder, so that the project's own set-up of pytest applies.
    fn place_of(&self, wanted: &Path) -> String {
        let whole = std::path::absolute(wanted).unwrap_or_default();
        let real = whole
            .ancestors()
            .find_map(|it| Some(it.canonicalize().ok()?.join(whole.strip_prefix(it).ok()?)));
        if let Some(inside) = real
            .as_ref()
            .and_then(|it| it.strip_prefix(&self.project.folder).ok())
        {
            return inside.display().to_string();
        }
        let folder = ["tests/", "test/"]
            .into_iter()
            .find(|it| self.project.folder.join(it).is_dir());
        format!(
            "{}{}",
            folder.unwrap_or_default(),
            wanted.file_name().unwrap_or_default().display()
        )
    }

    /// `None` if no way to write it was seen to do both.
    pub async fn written_test(
        &self,
        (example, [before, after]): (&ProbeFile, &[Record; 2]),
        base: &ProjectCopy,
        wanted: &Path,
    ) -> Result<Option<String>> {
        self.parts.events.preparing("trying the example as a test");
        let (changed, place) = (
            ProjectCopy::of_working_tree(self.project, self.cache)?,
            self.place_of(wanted),
        );
        let mut suite = self.suite(vec![format!("./{place}")])?;
        (suite.dependencies, suite.system) = (example.dependencies.clone(), example.system.clone());
        suite.probe.name = format!("{}-test", example.probe.name);
        if let Some(own) = &mut suite.workload.suite {
            own.patience = before.experiment.inputs.sandbox.timeout;
        }
        for draft in test_drafts(before, after) {
            for copy in [base, &changed] {
                copy.write(
                    Path::new(&(self.prefix() + &place)),
                    Kind::File,
                    draft.as_bytes(),
                )?;
            }
            let locks = self
                .lock_both(&suite, [&base.project, &changed.project])
                .await?;
            let [old, new] = self
                .run_both(&locks, DEFAULT_RUNS)
                .await?
                .each_ref()
                .map(suite_runs);
            let Some(first) = new
                .first()
                .filter(|_| new.iter().all(|run| run.failed.is_empty()))
            else {
                continue;
            };
            // A file that fails as it is imported would stop the project's whole suite.
            let is_collected = old
                .iter()
                .all(|run| run.failed.keys().all(|it| it.contains("::")));
            let mut tests = cases_in(first).into_iter();
            let fixes = |(name, cases): (&str, Vec<&str>)| {
                Checked::of_test(name, &cases, [&old, &new], &|_| false).reason
                    == CheckReason::FailsOnlyBefore
            };
            if is_collected && tests.any(fixes) {
                return Ok(Some(draft));
            }
        }
        Ok(None)
    }
}
