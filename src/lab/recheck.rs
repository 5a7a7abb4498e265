//! Tests what has shipped since the stored records.

use anyhow::Result;

use crate::host::store;
use crate::lab::Lab;
use crate::lab::batch::Batch;
use crate::lab::trial::Setup;
use crate::model::evidence::changes::{Change, RecheckState, Stretch};
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::series::{Cell, Series};
use crate::model::failure::{Failure, usage};
use crate::model::package::project::Release;

#[derive(Clone, Default)]
pub struct Scope {
    pub package: Option<String>,
    pub probes: Vec<String>,
    /// Test every new release, not just those that pin down a change.
    pub all: bool,
    /// Also test the newest release again if its dependencies have moved.
    pub deps: bool,
    pub runs: Option<u32>,
}

#[derive(Default)]
pub struct Rechecked {
    pub batch: Batch,
    pub changes: Vec<Change>,
    pub probes: usize,
}

impl Lab {
    pub async fn recheck(&self, scope: &Scope) -> Result<Rechecked> {
        let wanted = self
            .stored()
            .iter()
            .filter(|it| it.is_of(scope.package.as_deref(), &scope.probes));
        let all = Evidence::gather(wanted.cloned().collect());
        if all.is_empty() && (scope.package.is_some() || !scope.probes.is_empty()) {
            let message = format!("{} holds no such evidence", self.store.root.display());
            return Err(usage(
                message,
                "`probe list` shows what there is; `probe run` makes more",
            ));
        }
        let mut rechecked = Rechecked {
            probes: all.len(),
            ..Rechecked::default()
        };
        for series in all
            .into_iter()
            .filter(|it| it.latest.side_trial.is_none())
            .flat_map(|it| it.series.into_values())
        {
            // One package's trouble must not hide another's news.
            if let Err(error) = self.recheck_series(series, scope, &mut rechecked).await {
                rechecked.batch.failures.push(Failure::of(&error));
            }
        }
        Ok(rechecked)
    }

    async fn recheck_series(
        &self,
        mut series: Series,
        scope: &Scope,
        into: &mut Rechecked,
    ) -> Result<()> {
        let Some(top) = series.cells.values().next_back().cloned() else {
            return Ok(());
        };
        let project = self.project(&top.summary.package).await?;
        let line = project.line(top.summary.version.any_prerelease());
        let fewest_runs = series
            .cells
            .values()
            .map(|it| it.summary.runs)
            .min()
            .unwrap_or(top.summary.runs);
        let setup = Setup {
            runs: scope.runs.unwrap_or(fewest_runs),
            ..Setup::of(&store::read(&top.summary.path)?.record)
        };
        if let Some(release) = line
            .iter()
            .find(|it| scope.deps && it.version == top.summary.version)
        {
            self.recheck_dependencies(&setup, release, &top, &mut series, into)
                .await?;
        }
        let mut searched = Vec::new();
        let next = |series: &Series| {
            Stretch::unfinished(series, &line)
                .or_else(|| Stretch::newer(series, &line))
                .or_else(|| Stretch::backport(series, &line))
        };
        while let Some(stretch) = next(&series) {
            let ends = stretch
                .0
                .first()
                .zip(stretch.0.last())
                .map(|(first, last)| (first.version.clone(), last.version.clone()));
            if searched.contains(&ends) {
                break;
            }
            searched.push(ends);
            self.recheck_stretch(&setup, &stretch, scope.all, &mut series, into)
                .await?;
        }
        Ok(())
    }

    async fn recheck_stretch(
        &self,
        setup: &Setup,
        stretch: &Stretch,
        all: bool,
        series: &mut Series,
        into: &mut Rechecked,
    ) -> Result<()> {
        let was_blocked = |version: &_| {
            series
                .cells
                .get(version)
                .is_some_and(|it| RecheckState::of(it) == RecheckState::Blocked)
        };
        let known_blocked: Vec<_> = stretch
            .0
            .iter()
            .map(|it| it.version.clone())
            .filter(was_blocked)
            .collect();
        let unfinished = stretch
            .0
            .last()
            .is_some_and(|it| series.cells.contains_key(&it.version));
        let mut batch = Batch::default();
        if all {
            let untested = stretch
                .0
                .iter()
                .filter(|it| !series.cells.contains_key(&it.version));
            batch = self
                .batch(untested.map(|release| setup.on(release)).collect())
                .await?;
            batch
                .done
                .iter()
                .for_each(|done| series.add(done.summary.clone()));
        }
        let searching = async {
            loop {
                while let Some(release) = stretch.next(series) {
                    let done = self.trial(setup.on(release)).await?;
                    series.add(done.summary.clone());
                    batch.done.push(done);
                }
                // A conditional bug is not called fixed on three clean runs.
                self.firm_up(setup, &stretch.0, series, &mut batch).await?;
                if stretch.next(series).is_none() {
                    return anyhow::Ok(());
                }
            }
        };
        let searched = searching.await;
        let complete = searched.is_ok() && batch.failures.is_empty();
        into.batch.extend(batch);
        if complete {
            let is_news = |change: &Change| unfinished || !known_blocked.contains(&change.version);
            into.changes
                .extend(stretch.changes(series).into_iter().filter(is_news));
        }
        searched
    }

    async fn recheck_dependencies(
        &self,
        setup: &Setup,
        release: &Release,
        before: &Cell,
        series: &mut Series,
        into: &mut Rechecked,
    ) -> Result<()> {
        // With the runs of the record that it is compared with, and never an older record of the same lock.
        let prepared = self
            .prepare_preferring(
                Setup {
                    reuse: false,
                    runs: before.summary.runs,
                    ..setup.clone()
                }
                .on(release),
                Vec::new(),
            )
            .await?;
        if prepared.fingerprint() == before.summary.environment {
            return Ok(());
        }
        let done = self.prepared_trial(prepared).await?;
        series.add(done.summary.clone());
        into.changes.extend(Change::between(
            before,
            &series.cells[&release.version],
            Vec::new(),
        ));
        into.batch.done.push(done);
        Ok(())
    }
}
