//! Releases × Pythons × probes.

use std::collections::BTreeSet;
use std::str::FromStr;

use anyhow::Result;
use pep440_rs::Version;

use crate::lab::Lab;
use crate::lab::batch::Batch;
use crate::lab::plan::{Column, Wish};
use crate::lab::trial::Setup;
use crate::model::event::TrialName;
use crate::model::evidence::ranges::{Finding, RUNS_FOR_A_BOUND};
use crate::model::evidence::series::Series;
use crate::model::package::project::Release;
use crate::model::package::target::{Sample, Selection};

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    count: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Scope {
    pub pre: bool,
    pub sample: Option<Sample>,
    pub shard: Option<Shard>,
}

pub struct Swept {
    pub batch: Batch,
    pub columns: Vec<(Finding, Series)>,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((
                index.trim().parse::<u16>().ok()?,
                count.trim().parse::<u16>().ok()?,
            ))
        });
        let numbers = numbers.filter(|(index, count)| (1..=*count).contains(index));
        numbers
            .map(|(index, count)| Self {
                index: index.into(),
                count: count.into(),
            })
            .ok_or("write I/N, with I from 1 to N".into())
    }
}

/// The cells as (column, release). Neighbouring releases on one Python share layers, so a shard is
/// a run of them, with all their probes.
fn cells<'a>(
    columns: &[Column],
    releases: &'a [Release],
    shard: Option<Shard>,
) -> Vec<(usize, &'a Release)> {
    let pythons: BTreeSet<_> = columns.iter().map(|(_, python)| *python).collect();
    let groups: Vec<_> = pythons
        .iter()
        .flat_map(|python| releases.iter().map(move |release| (python, release)))
        .collect();
    let Shard { index, count } = shard.unwrap_or(Shard { index: 1, count: 1 });
    let own = &groups[groups.len() * (index - 1) / count..groups.len() * index / count];
    own.iter()
        .flat_map(|(python, release)| {
            (0..columns.len())
                .filter(|at| columns[*at].1 == **python)
                .map(|at| (at, *release))
        })
        .collect()
}

impl Setup {
    pub(super) fn finding(&self, series: &Series) -> Finding {
        series.timeline().finding(
            &self.experiment.package,
            &self.probe.name,
            self.experiment.python,
        )
    }
}

impl Lab {
    async fn matrix<'a>(
        &self,
        wish: &'a Wish,
        scope: Scope,
    ) -> Result<(Selection, Vec<Column<'a>>)> {
        let project = self.project(&wish.target.package).await?;
        let mut selection = wish.target.select(&project, scope.pre)?;
        if let Some(sample) = scope.sample {
            selection.sample(sample);
        }
        let columns = self
            .columns(wish, Some(&project), &selection.chosen)
            .await?;
        Ok((selection, columns))
    }

    /// The cells that a sweep would run, each with whether its release is yanked.
    pub async fn plan(&self, wish: &Wish, scope: Scope) -> Result<Vec<(TrialName, bool)>> {
        let (selection, columns) = self.matrix(wish, scope).await?;
        let named = cells(&columns, &selection.chosen, scope.shard)
            .into_iter()
            .map(|(column, release)| {
                let (file, python) = columns[column];
                let package = wish.target.package.clone();
                (
                    TrialName {
                        package,
                        probe: file.probe.name.clone(),
                        version: release.version.clone(),
                        python,
                        purpose: None,
                    },
                    release.yanked,
                )
            });
        Ok(named.collect())
    }

    pub async fn sweep(&self, wish: &Wish, scope: Scope) -> Result<Swept> {
        let (selection, mut columns) = self.matrix(wish, scope).await?;
        let mut cells = cells(&columns, &selection.chosen, scope.shard);
        // A shard needs no base for a Python that it has no cell on.
        let used: Vec<_> = (0..columns.len())
            .filter(|at| cells.iter().any(|(column, _)| column == at))
            .collect();
        cells
            .iter_mut()
            .for_each(|(column, _)| *column = used.partition_point(|at| at < column));
        columns = used.into_iter().map(|at| columns[at]).collect();
        let setups = self.setups(wish, &columns).await?;
        let mut batch = self
            .batch(
                cells
                    .iter()
                    .map(|(column, release)| setups[*column].on(release))
                    .collect(),
            )
            .await?;
        let known: Vec<Version> = selection
            .chosen
            .iter()
            .map(|it| it.version.clone())
            .chain(selection.skipped)
            .collect();
        let mut swept = Vec::new();
        for setup in &setups {
            let mut series = Series {
                skipped: known.clone(),
                ..Series::default()
            };
            let experiment = setup.experiment.hash();
            let own = batch.done.iter().filter(|it| {
                it.summary.experiment == experiment && it.summary.probe == setup.probe.name
            });
            own.for_each(|done| series.add(done.summary.clone()));
            if batch.failures.is_empty() {
                self.firm_up(setup, &selection.chosen, &mut series, &mut batch)
                    .await?;
            }
            swept.push((setup.finding(&series), series));
        }
        Ok(Swept {
            batch,
            columns: swept,
        })
    }

    /// Gives each clean release that bounds a conditional bug enough runs to count, in place of its first trial.
    pub(super) async fn firm_up(
        &self,
        setup: &Setup,
        releases: &[Release],
        series: &mut Series,
        batch: &mut Batch,
    ) -> Result<()> {
        let firm = Setup {
            runs: RUNS_FOR_A_BOUND,
            ..setup.clone()
        };
        let mut tried = Vec::new();
        loop {
            let weak = series.timeline().weak_bounds();
            let due: Vec<_> = releases
                .iter()
                .filter(|it| weak.contains(&it.version) && !tried.contains(&&it.version))
                .collect();
            if due.is_empty() {
                return Ok(());
            }
            self.note(format!("the bug is conditional, so a release that sets a bound gets {RUNS_FOR_A_BOUND} runs"));
            tried.extend(due.iter().map(|it| &it.version));
            let more = self
                .batch(due.iter().map(|release| firm.on(release)).collect())
                .await?;
            for done in more.done {
                let first = series.cells[&done.summary.version].summary.id.clone();
                series.add(done.summary.clone());
                match batch.done.iter_mut().find(|it| it.summary.id == first) {
                    Some(replaced) => *replaced = done,
                    None => batch.done.push(done),
                }
            }
            batch.failures.extend(more.failures);
        }
    }
}
