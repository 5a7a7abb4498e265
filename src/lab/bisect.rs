//! Finds where a bug came and went, and whose change it was.

use anyhow::Result;
use futures_util::future::try_join_all;

use crate::lab::Lab;
use crate::lab::batch::Batch;
use crate::lab::plan::Wish;
use crate::lab::trial::{Done, Setup};
use crate::model::evidence::crossing::Crossing;
use crate::model::evidence::ranges::{Finding, ReleaseState};
use crate::model::evidence::series::Series;
use crate::model::package::lock::Locked;
use crate::model::package::project::Release;
use crate::model::package::target::{Selector, Target};
use crate::model::search::bisection;
use crate::model::search::bisection::Seen;
use crate::model::trial::experiment::Experiment;
use crate::model::trial::side_trial::Purpose;

pub struct Bisected {
    pub batch: Batch,
    pub finding: Finding,
    pub series: Series,
    pub crossings: Vec<(Crossing, Vec<Done>)>,
}

fn seen(series: &Series, releases: &[Release]) -> Vec<Seen<bool>> {
    let of = |release: &Release| match series.cells.get(&release.version).map(|cell| cell.state) {
        None => Seen::Untested,
        Some(ReleaseState::Undecided) => Seen::Blocked,
        Some(state) => Seen::Answer(state.is_affected()),
    };
    releases.iter().map(of).collect()
}

impl Lab {
    pub async fn bisect(&self, wish: &Wish, pre: bool) -> Result<Vec<Bisected>> {
        wish.require_claims("nothing to search for")?;
        let project = self.project(&wish.target.package).await?;
        let named = wish.target.select(&project, pre)?;
        let is_single = named.chosen.len() == 1
            && matches!(wish.target.selector, Selector::List(_) | Selector::Latest);
        let columns = self.columns(wish, Some(&project), &named.chosen).await?;
        let (selection, start) = if is_single {
            let every = Target::bare(&project.name)
                .select(&project, pre || wish.target.names_prerelease())?;
            let start = every
                .chosen
                .iter()
                .position(|it| it.version == named.chosen[0].version);
            (every, start)
        } else {
            (named, None)
        };
        let skipped: Vec<_> = selection
            .chosen
            .iter()
            .map(|it| it.version.clone())
            .chain(selection.skipped)
            .collect();
        let setups = self.setups(wish, &columns).await?;
        let series = || Series {
            skipped: skipped.clone(),
            ..Series::default()
        };
        try_join_all(
            setups
                .iter()
                .map(|setup| self.search(setup, &selection.chosen, start, series())),
        )
        .await
    }

    async fn search(
        &self,
        setup: &Setup,
        releases: &[Release],
        start: Option<usize>,
        mut series: Series,
    ) -> Result<Bisected> {
        let next = |series: &Series| match (seen(series, releases), start) {
            (seen, Some(start)) if seen[start] == Seen::Answer(false) => None,
            (seen, Some(start)) => bisection::outward(&seen, start),
            (seen, None) => bisection::between_ends(&seen),
        };
        let mut batch = Batch::default();
        // More runs can turn a bound into an affected release, and then the search goes on.
        while next(&series).is_some() && batch.failures.is_empty() {
            while let Some(at) = next(&series) {
                let done = self.trial(setup.on(&releases[at])).await?;
                series.add(done.summary.clone());
                batch.done.push(done);
            }
            self.firm_up(setup, releases, &mut series, &mut batch)
                .await?;
        }
        let mut crossings = Vec::new();
        for (old, new) in series.boundaries() {
            let [old, new] =
                [old, new].map(|summary| batch.done.iter().find(|it| it.summary.id == summary.id));
            if let (Some(old), Some(new)) = (old, new) {
                crossings.extend(self.cross(setup, releases, [old, new]).await?);
            }
        }
        Ok(Bisected {
            finding: setup.finding(&series),
            batch,
            series,
            crossings,
        })
    }

    /// Runs each side of a boundary on the other's dependencies, if those differ.
    async fn cross(
        &self,
        setup: &Setup,
        releases: &[Release],
        sides: [&Done; 2],
    ) -> Result<Option<(Crossing, Vec<Done>)>> {
        let pins = |done: &Done| -> Result<Vec<_>> {
            Ok(done
                .record()?
                .lock
                .dependencies_of(&setup.experiment.package)
                .map(Locked::pin)
                .collect())
        };
        let pins = [pins(sides[0])?, pins(sides[1])?];
        if pins[0] == pins[1] {
            return Ok(None);
        }
        let trials = [(1, 0), (0, 1)]
            .into_iter()
            .filter_map(|(own, other): (usize, usize)| {
                let release = releases
                    .iter()
                    .find(|it| it.version == sides[own].summary.version)?;
                let mut experiment: Experiment = setup.experiment.clone();
                experiment.require(&pins[other]);
                Some(setup.on(release).side_trial(
                    Purpose::Cross {
                        dependencies_of: sides[other].summary.version.clone(),
                    },
                    experiment,
                ))
            });
        let crossed = try_join_all(trials.map(|trial| self.trial(trial))).await?;
        let summaries: Vec<_> = crossed.iter().map(|it| it.summary.clone()).collect();
        Ok(Some((
            Crossing::of(&sides[0].summary, &sides[1].summary, &summaries),
            crossed,
        )))
    }
}
