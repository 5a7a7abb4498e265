//! A search for the releases at which a probe with no claim behaves differently.

use anyhow::Result;
use pep440_rs::Version;

use crate::model::evidence::behaviours::{Behaviours, RUNS_FOR_A_CHANGE};
use crate::model::search::bisection::Seen;
use crate::trial::search::Searchable;
use crate::trial::series_builder::SeriesBuilder;

pub struct ChangeSearch<'a, 'b> {
    pub builder: &'b mut SeriesBuilder<'a>,
    pub listed: &'a [Version],
    /// The releases that were run again to rule out chance.
    pub repeated: Vec<Version>,
}

impl Searchable for ChangeSearch<'_, '_> {
    /// A group of releases that behave alike.
    type Answer = usize;

    fn seen(&self) -> Vec<Seen<usize>> {
        let behaviours = Behaviours::of(&self.builder.series.cells);
        let mut seen = Vec::new();
        for release in self.builder.releases {
            seen.push(match behaviours.group_of(&release.version) {
                _ if !self.builder.tested.contains_key(&release.version) => Seen::Untested,
                Some(group) => Seen::Answer(group),
                None => Seen::Blocked,
            });
        }
        seen
    }

    async fn test(&mut self, position: usize) -> Result<()> {
        self.builder.test(position).await
    }

    /// Runs each side of a change again, later, since a clock or a coin may have made it.
    async fn confirm(&mut self) -> Result<bool> {
        self.builder.note_use(self.listed);
        let (series, mut unsure) = (&self.builder.series, Vec::new());
        for change in series.output_changes() {
            for version in [&change.old.version, &change.new.version] {
                let has_few_runs = series.cells[version]
                    .steady
                    .iter()
                    .any(|output| output.runs < RUNS_FOR_A_CHANGE);
                if has_few_runs
                    && self.builder.tested.contains_key(version)
                    && !self.repeated.contains(version)
                {
                    self.repeated.push(version.clone());
                    unsure.push(version.clone());
                }
            }
        }
        self.builder.test_again(&unsure).await?;
        Ok(!unsure.is_empty())
    }
}
