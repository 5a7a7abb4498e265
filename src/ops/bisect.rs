//! Finds where a bug came and went, and whose change it was. With no claim, where behaviour changed.

use anyhow::Result;
use futures_util::future::try_join_all;
use pep440_rs::Version;

use crate::model::evidence::ranges::ReleaseState;
use crate::model::package::project::Release;
use crate::model::package::target::{Selector, Target};
use crate::model::search::bisection;
use crate::model::search::bisection::Seen;
use crate::model::trial::outcome::Outcome;
use crate::model::trial::record::Operation;
use crate::python::index::interface::find_project;
use crate::trial::batch::Batch;
use crate::trial::change_search::ChangeSearch;
use crate::trial::focus::warn_of_displacement;
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;
use crate::trial::search::{Searchable, search};
use crate::trial::series_builder::{SeriesBuilder, TestedColumn};
use crate::trial::setup::Setup;

pub struct BisectRequest {
    pub trials: TrialRequest,
    pub pre: bool,
}

#[derive(Default)]
pub struct BisectResult {
    pub batch: Batch,
    pub columns: Vec<TestedColumn>,
    /// The releases that were searched.
    pub searched: Vec<Version>,
}

impl BisectResult {
    /// Whether the search itself found a bound. The store may know of others.
    pub fn has_answer(column: &TestedColumn) -> bool {
        let (Some(first), Some(last)) = (column.tested.first(), column.tested.last()) else {
            return false;
        };
        let mut boundaries = column
            .series
            .boundaries()
            .into_iter()
            .chain(column.series.output_changes());
        boundaries.any(|boundary| *first <= boundary.old.version && boundary.new.version <= *last)
    }

    /// Of the newest release that each column tested.
    pub fn newest_outcomes(&self) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for column in &self.columns {
            if let Some(newest) = column.tested.last() {
                outcomes.push(column.series.cells[newest].outcome());
            }
        }
        outcomes
    }
}

/// Answers whether a release is affected.
struct BugSearch<'a> {
    builder: SeriesBuilder<'a>,
    listed: &'a [Version],
}

impl Searchable for BugSearch<'_> {
    type Answer = bool;

    /// A release that is only in the store is tried again: its dependencies may have moved.
    fn seen(&self) -> Vec<Seen<bool>> {
        let mut seen = Vec::new();
        for Release { version, .. } in self.builder.releases {
            seen.push(match self.builder.series.cells.get(version) {
                Some(cell) if self.builder.tested.contains_key(version) => match cell.state {
                    ReleaseState::Undecided => Seen::Blocked,
                    state => Seen::Answer(state.is_affected()),
                },
                _ => Seen::Untested,
            });
        }
        seen
    }

    async fn test(&mut self, position: usize) -> Result<()> {
        self.builder.test(position).await
    }

    async fn confirm(&mut self) -> Result<bool> {
        self.builder.confirm_bounds(self.listed).await
    }
}

pub async fn bisect(
    planner: &Planner,
    runner: &Runner,
    request: &BisectRequest,
) -> Result<BisectResult> {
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
    let listed = selection.all_versions();
    let mut lines = Vec::new();
    for setup in &setups {
        warn_of_displacement(runner, setup);
        let builder = SeriesBuilder::new(runner, setup, &project, &selection.chosen);
        lines.push(BugSearch {
            builder,
            listed: &listed,
        });
    }
    let searches = lines.iter_mut().zip(&setups);
    try_join_all(searches.map(|(line, setup)| search_line(line, setup, start))).await?;
    let mut result = BisectResult::default();
    for line in lines {
        let (column, batch) = line.builder.finish();
        result.columns.push(column);
        result.batch.extend(batch);
    }
    result.searched = listed;
    Ok(result)
}

async fn search_line(line: &mut BugSearch<'_>, setup: &Setup, start: Option<usize>) -> Result<()> {
    if !setup.probe.claims.bug.is_empty() {
        return search(line, |seen| choose(seen, start)).await;
    }
    let mut changes = ChangeSearch {
        builder: &mut line.builder,
        listed: line.listed,
        repeated: Vec::new(),
    };
    search(&mut changes, |seen| match start {
        Some(start) => bisection::outward(seen, start),
        None => bisection::between_ends(seen),
    })
    .await
}

fn choose(seen: &[Seen<bool>], start: Option<usize>) -> Option<usize> {
    match start {
        Some(start) if seen[start] == Seen::Answer(false) => None,
        Some(start) => bisection::outward(seen, start),
        None => bisection::between_ends(seen),
    }
}
