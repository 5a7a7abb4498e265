//! Finds where a bug came and went, and whose change it was.

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::host::store::Store;
use crate::model::evidence::crossing::Crossing;
use crate::model::evidence::ranges::{Finding, ReleaseState};
use crate::model::evidence::series::{Cell, Series};
use crate::model::evidence::summary::Summary;
use crate::model::package::lock::Locked;
use crate::model::package::requirement::Requirement;
use crate::model::package::target::{Selection, Selector, Target};
use crate::model::search::bisection;
use crate::model::search::bisection::Seen;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Operation;
use crate::model::trial::side_trial::Purpose;
use crate::python::index::interface::find_project;
use crate::trial::batch::Batch;
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;
use crate::trial::search::{Searchable, search};
use crate::trial::series_builder::SeriesBuilder;
use crate::trial::setup::Setup;

pub struct BisectRequest {
    pub trials: TrialRequest,
    pub pre: bool,
}

#[derive(Default)]
pub struct BisectResult {
    pub batch: Batch,
    pub columns: Vec<BisectedColumn>,
}

/// One probe on one Python.
pub struct BisectedColumn {
    pub finding: Finding,
    pub series: Series,
    pub crossings: Vec<TestedCrossing>,
}

pub struct TestedCrossing {
    pub crossing: Crossing,
    pub trials: Vec<Summary>,
}

impl BisectedColumn {
    pub fn has_answer(&self) -> bool {
        let mut ranges = self.finding.affected.iter();
        ranges.any(|range| range.introduced.is_some() || range.fixed.is_some())
    }

    pub fn newest_outcome(&self) -> Option<Outcome> {
        self.series.cells.values().next_back().map(Cell::outcome)
    }
}

/// Answers whether a release is affected.
struct BugSearch<'a>(SeriesBuilder<'a>);

impl Searchable for BugSearch<'_> {
    type Answer = bool;

    fn seen(&self) -> Vec<Seen<bool>> {
        let mut seen = Vec::new();
        for release in self.0.releases {
            seen.push(match self.0.series.cells.get(&release.version) {
                None => Seen::Untested,
                Some(cell) if cell.state == ReleaseState::Undecided => Seen::Blocked,
                Some(cell) => Seen::Answer(cell.state.is_affected()),
            });
        }
        seen
    }

    async fn test(&mut self, position: usize) -> Result<()> {
        self.0.test(position).await
    }

    async fn confirm(&mut self) -> Result<bool> {
        self.0.repeat_weak_bounds().await
    }
}

pub async fn bisect(
    planner: &Planner,
    runner: &Runner,
    request: &BisectRequest,
) -> Result<BisectResult> {
    request.trials.require_claims("nothing to search for")?;
    let target = &request.trials.target;
    let project = find_project(&planner.index, &target.package).await?;
    let mut selection = target.select(&project, request.pre)?;
    let columns = planner
        .columns(&request.trials, Some(&project), &selection.chosen)
        .await?;
    let mut start = None;
    if let ([only], Selector::List(_) | Selector::Latest) =
        (&selection.chosen[..], &target.selector)
    {
        let every = Target::bare(&project.name)
            .select(&project, request.pre || target.names_prerelease())?;
        start = every
            .chosen
            .iter()
            .position(|release| release.version == only.version);
        selection = every;
    }
    let setups = planner
        .setups(&request.trials, &columns, Operation::Bisect)
        .await?;
    let searches = setups
        .iter()
        .map(|setup| bisect_column(runner, setup, &selection, start));
    let mut result = BisectResult::default();
    for (column, batch) in try_join_all(searches).await? {
        result.columns.push(column);
        result.batch.extend(batch);
    }
    Ok(result)
}

fn choose(seen: &[Seen<bool>], start: Option<usize>) -> Option<usize> {
    match start {
        Some(start) if seen[start] == Seen::Answer(false) => None,
        Some(start) => bisection::outward(seen, start),
        None => bisection::between_ends(seen),
    }
}

async fn bisect_column(
    runner: &Runner,
    setup: &Setup,
    selection: &Selection,
    start: Option<usize>,
) -> Result<(BisectedColumn, Batch)> {
    let series = Series {
        skipped: selection.all_versions(),
        ..Series::default()
    };
    let mut line = BugSearch(SeriesBuilder::new(runner, setup, &selection.chosen, series));
    search(&mut line, |seen| choose(seen, start)).await?;
    let BugSearch(builder) = line;
    let mut crossings = Vec::new();
    for (old, new) in builder.series.boundaries() {
        crossings.extend(cross(runner, &builder, old, new).await?);
    }
    let column = BisectedColumn {
        finding: builder.finding(),
        series: builder.series,
        crossings,
    };
    Ok((column, builder.batch))
}

/// Runs each side of a boundary on the other's dependencies, if those differ.
async fn cross(
    runner: &Runner,
    builder: &SeriesBuilder<'_>,
    old: &Summary,
    new: &Summary,
) -> Result<Option<TestedCrossing>> {
    let (old_pins, new_pins) = (
        dependency_pins(&runner.store, old)?,
        dependency_pins(&runner.store, new)?,
    );
    if old_pins == new_pins {
        return Ok(None);
    }
    let mut running = Vec::new();
    for (own, other, pins) in [(new, old, old_pins), (old, new, new_pins)] {
        let Some(release) = builder
            .releases
            .iter()
            .find(|release| release.version == own.version)
        else {
            continue;
        };
        let mut experiment = builder.setup.experiment.clone();
        experiment.require(&pins);
        let purpose = Purpose::Cross {
            dependencies_of: other.version.clone(),
        };
        running.push(runner.run(builder.setup.on(release).on_the_side(purpose, experiment)));
    }
    let finished = try_join_all(running).await?;
    let trials: Vec<_> = finished.into_iter().map(|trial| trial.summary).collect();
    Ok(Some(TestedCrossing {
        crossing: Crossing::of(old, new, &trials),
        trials,
    }))
}

fn dependency_pins(store: &Store, summary: &Summary) -> Result<Vec<Requirement>> {
    let record = store.record(summary)?;
    Ok(record
        .lock
        .dependencies_of(&record.package)
        .map(Locked::pin)
        .collect())
}
