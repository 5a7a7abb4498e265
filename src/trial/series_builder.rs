//! One setup on a line of releases: the trials made so far, and what they add up to.

use std::collections::BTreeSet;

use anyhow::Result;
use pep440_rs::Version;

use crate::model::evidence::ranges::{Finding, RUNS_FOR_A_BOUND};
use crate::model::evidence::series::Series;
use crate::model::package::project::Release;
use crate::trial::batch::{Batch, run_batch};
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::Setup;

pub struct SeriesBuilder<'a> {
    runner: &'a Runner,
    pub setup: &'a Setup,
    pub releases: &'a [Release],
    pub series: Series,
    pub batch: Batch,
    /// Bounds that have been given their extra runs.
    repeated: BTreeSet<Version>,
}

impl<'a> SeriesBuilder<'a> {
    pub fn new(
        runner: &'a Runner,
        setup: &'a Setup,
        releases: &'a [Release],
        series: Series,
    ) -> Self {
        Self {
            runner,
            setup,
            releases,
            series,
            batch: Batch::default(),
            repeated: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, finished: FinishedTrial) {
        self.series.add(finished.summary.clone());
        self.batch.trials.push(finished);
    }

    pub async fn test(&mut self, position: usize) -> Result<()> {
        let finished = self
            .runner
            .run(self.setup.on(&self.releases[position]))
            .await?;
        self.add(finished);
        Ok(())
    }

    /// Gives each clean release that bounds a conditional bug enough runs to count, in place of
    /// its first trial. Gives whether there was any.
    pub async fn repeat_weak_bounds(&mut self) -> Result<bool> {
        let weak = self.series.timeline().weak_bounds();
        let longer = Setup {
            runs: RUNS_FOR_A_BOUND,
            ..self.setup.clone()
        };
        let mut trials = Vec::new();
        for release in self.releases {
            if weak.contains(&release.version) && self.repeated.insert(release.version.clone()) {
                trials.push(longer.on(release));
            }
        }
        if trials.is_empty() {
            return Ok(false);
        }
        self.runner.events.note(format!(
            "the bug is conditional, so a release that sets a bound gets {RUNS_FOR_A_BOUND} runs"
        ));
        let more = run_batch(self.runner, trials).await?;
        for finished in more.trials {
            let first = self.series.cells[&finished.summary.version]
                .summary
                .id
                .clone();
            self.series.add(finished.summary.clone());
            match self
                .batch
                .trials
                .iter_mut()
                .find(|trial| trial.summary.id == first)
            {
                Some(replaced) => *replaced = finished,
                None => self.batch.trials.push(finished),
            }
        }
        self.batch.failures.extend(more.failures);
        Ok(self.batch.failures.is_empty())
    }

    pub fn finding(&self) -> Finding {
        let Setup {
            experiment, probe, ..
        } = self.setup;
        self.series
            .timeline()
            .finding(&experiment.package, &probe.name, experiment.python)
    }
}
