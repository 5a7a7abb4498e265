//! Tests what has shipped since the stored records.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::evidence::changes::{Change, RecheckState, Stretch};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::{Cell, Series};
use crate::model::failure::{Failure, usage};
use crate::model::package::project::Release;
use crate::model::search::bisection;
use crate::model::search::bisection::Seen;
use crate::model::trial::record::Operation;
use crate::python::index::interface::{LazyIndex, find_project};
use crate::trial::batch::{Batch, run_batch};
use crate::trial::runner::Runner;
use crate::trial::search::{Searchable, search};
use crate::trial::series_builder::SeriesBuilder;
use crate::trial::setup::Setup;

#[derive(Clone, Default)]
pub struct RecheckRequest {
    pub package: Option<String>,
    pub probes: Vec<String>,
    /// Test every new release, not just those that pin down a change.
    pub all: bool,
    /// Also test the newest release again if its dependencies have moved.
    pub deps: bool,
    pub runs: Option<u32>,
}

#[derive(Default)]
pub struct RecheckResult {
    pub batch: Batch,
    pub changes: Vec<Change>,
    pub probes: usize,
}

struct Recheck<'a> {
    index: &'a LazyIndex,
    runner: &'a Runner,
    request: &'a RecheckRequest,
    result: RecheckResult,
}

struct StretchSearch<'a> {
    builder: SeriesBuilder<'a>,
    stretch: &'a Stretch,
}

impl Searchable for StretchSearch<'_> {
    type Answer = RecheckState;

    fn seen(&self) -> Vec<Seen<RecheckState>> {
        self.stretch.seen(&self.builder.series)
    }

    async fn test(&mut self, position: usize) -> Result<()> {
        self.builder.test(position).await
    }

    /// A conditional bug is not called fixed on three clean runs.
    async fn confirm(&mut self) -> Result<bool> {
        self.builder.repeat_weak_bounds().await
    }
}

pub async fn recheck(
    index: &LazyIndex,
    runner: &Runner,
    request: &RecheckRequest,
) -> Result<RecheckResult> {
    let all = Evidence::gather(
        runner
            .store
            .summaries(request.package.as_deref(), &request.probes),
    );
    if all.is_empty() && (request.package.is_some() || !request.probes.is_empty()) {
        return Err(usage(
            format!("{} holds no such evidence", runner.store.root().display()),
            "`probe list` shows what there is; `probe run` makes more",
        ));
    }
    let mut recheck = Recheck {
        index,
        runner,
        request,
        result: RecheckResult {
            probes: all.len(),
            ..RecheckResult::default()
        },
    };
    for evidence in all
        .into_iter()
        .filter(|evidence| evidence.latest.side_trial.is_none())
    {
        for series in evidence.series.into_values() {
            // One package's trouble must not hide another's news.
            if let Err(error) = recheck.series(series).await {
                recheck.result.batch.failures.push(Failure::of(&error));
            }
        }
    }
    Ok(recheck.result)
}

fn next_stretch(series: &Series, line: &[Release]) -> Option<Stretch> {
    Stretch::unfinished(series, line)
        .or_else(|| Stretch::newer(series, line))
        .or_else(|| Stretch::backport(series, line))
}

impl Recheck<'_> {
    async fn series(&mut self, mut series: Series) -> Result<()> {
        let Some(top) = series.cells.values().next_back().cloned() else {
            return Ok(());
        };
        let project = find_project(self.index, &top.summary.package).await?;
        let line = project.line(top.summary.version.any_prerelease());
        let mut setup = Setup::of(
            &*self.runner.store.record(&top.summary)?,
            Operation::Recheck,
        );
        let fewest_runs = series.cells.values().map(|cell| cell.summary.runs).min();
        setup.runs = self.request.runs.or(fewest_runs).unwrap_or(setup.runs);
        if self.request.deps
            && let Some(release) = line
                .iter()
                .find(|release| release.version == top.summary.version)
        {
            self.dependencies(&setup, release, &top, &mut series)
                .await?;
        }
        let mut searched = BTreeSet::new();
        while let Some(stretch) = next_stretch(&series, &line) {
            let versions = Vec::from_iter(stretch.0.iter().map(|release| release.version.clone()));
            if !searched.insert(versions) {
                break;
            }
            series = self.stretch(&setup, &stretch, series).await?;
        }
        Ok(())
    }

    async fn stretch(
        &mut self,
        setup: &Setup,
        stretch: &Stretch,
        series: Series,
    ) -> Result<Series> {
        let mut known_blocked = Vec::new();
        let mut untested = Vec::new();
        for release in &stretch.0 {
            match series.cells.get(&release.version).map(RecheckState::of) {
                None => untested.push(setup.on(release)),
                Some(RecheckState::Blocked) => known_blocked.push(&release.version),
                Some(_) => {}
            }
        }
        let was_unfinished = stretch
            .0
            .last()
            .is_some_and(|last| series.cells.contains_key(&last.version));
        let mut builder = SeriesBuilder::new(self.runner, setup, &stretch.0, series);
        if self.request.all {
            let batch = run_batch(self.runner, untested).await?;
            for finished in batch.trials {
                builder.add(finished);
            }
            builder.batch.failures = batch.failures;
        }
        let mut line = StretchSearch { builder, stretch };
        let searched = search(&mut line, bisection::newest_first).await;
        let SeriesBuilder { series, batch, .. } = line.builder;
        if searched.is_ok() && batch.failures.is_empty() {
            let mut changes = stretch.changes(&series);
            changes.retain(|change| was_unfinished || !known_blocked.contains(&&change.version));
            self.result.changes.extend(changes);
        }
        self.result.batch.extend(batch);
        searched.map(|()| series)
    }

    async fn dependencies(
        &mut self,
        setup: &Setup,
        release: &Release,
        before: &Cell,
        series: &mut Series,
    ) -> Result<()> {
        // With the runs of the record that it is compared with, and never an older record of the
        // same lock.
        let afresh = Setup {
            reuse: false,
            runs: before.summary.runs,
            ..setup.clone()
        };
        let locked = self
            .runner
            .lock_preferring(afresh.on(release), Vec::new())
            .await?;
        if locked.environment.fingerprint() == before.summary.environment {
            return Ok(());
        }
        let finished = self.runner.run_locked(locked).await?;
        series.add(finished.summary.clone());
        let change = Change::between(before, &series.cells[&release.version], Vec::new());
        self.result.changes.extend(change);
        self.result.batch.trials.push(finished);
        Ok(())
    }
}
