//! Releases × Pythons × probes.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use pep440_rs::Version;
use serde::Serialize;

use crate::model::failure::Failure;
use crate::model::package::project::Project;
use crate::model::package::python::Python;
use crate::model::package::target::{Sample, Selection};
use crate::model::search::shard::Shard;
use crate::model::trial::record::Operation;
use crate::ops::parts::SearchParts;
use crate::python::index::interface::find_project;
use crate::trial::batch::Batch;
use crate::trial::focus::warn_of_displacement;
use crate::trial::planner::note_parts;
use crate::trial::planner::{Column, TrialRequest};
use crate::trial::runner::Runner;
use crate::trial::series_builder::{SeriesBuilder, TestedColumn};
use crate::trial::setup::Setup;
use crate::trial::venue::Venue;

pub struct SweepRequest {
    pub trials: TrialRequest,
    pub pre: bool,
    pub sample: Option<Sample>,
    pub shard: Shard,
}

#[derive(Default)]
pub struct SweepResult {
    pub batch: Batch,
    pub columns: Vec<TestedColumn>,
}

/// A trial that a sweep would make.
#[derive(Serialize)]
pub struct PlannedCell {
    pub package: String,
    pub version: Version,
    pub python: Python,
    pub probe: String,
    pub yanked: bool,
}

/// A shard's part of the matrix.
pub struct Matrix<'a> {
    pub project: Arc<Project>,
    selection: Selection,
    /// Only those with a cell, since each needs a base.
    pub columns: Vec<Column<'a>>,
    /// Each as the positions of its column and release.
    cells: Vec<(usize, usize)>,
}

pub async fn matrix<'a>(parts: SearchParts<'_>, request: &'a SweepRequest) -> Result<Matrix<'a>> {
    let target = &request.trials.target;
    let project = find_project(parts.index, &target.package).await?;
    let mut selection = target.select(&project, request.pre)?;
    if let Some(sample) = request.sample {
        selection.sample(sample);
    }
    let mut columns = parts
        .planner
        .columns_in_parts(&request.trials, &project, &selection.chosen, None)
        .await?;
    note_parts(parts.events, &columns, &selection.chosen);
    // Neighbouring releases on one Python share the most, so a shard is a run of them.
    let mut groups = Vec::new();
    for python in BTreeSet::from_iter(columns.iter().map(|column| column.python)) {
        let on_it = columns.iter().filter(|column| column.python == python);
        let releases = BTreeSet::from_iter(on_it.flat_map(|column| column.span.clone()));
        groups.extend(releases.into_iter().map(|release| (python, release)));
    }
    let groups = request.shard.part_of(&groups);
    let has = |column: &Column, (python, release): &(Python, usize)| {
        column.python == *python && column.span.contains(release)
    };
    columns.retain(|column| groups.iter().any(|group| has(column, group)));
    let mut cells = Vec::new();
    for group in groups {
        for (position, column) in columns.iter().enumerate() {
            if has(column, group) {
                cells.push((position, group.1));
            }
        }
    }
    Ok(Matrix {
        project,
        selection,
        columns,
        cells,
    })
}

impl Matrix<'_> {
    pub fn planned_cells(&self) -> Vec<PlannedCell> {
        let mut planned = Vec::new();
        for &(column, release) in &self.cells {
            let (column, release) = (&self.columns[column], &self.selection.chosen[release]);
            planned.push(PlannedCell {
                package: self.project.name.clone(),
                version: release.version.clone(),
                python: column.python,
                probe: column.file.probe.name.clone(),
                yanked: release.yanked,
            });
        }
        planned
    }

    /// Tests each cell at `venue`, and then confirms the bounds. There is a setup for each column.
    pub async fn test(
        &self,
        runner: &Runner,
        venue: &dyn Venue,
        setups: &[Setup],
    ) -> Result<SweepResult> {
        let Self {
            project,
            selection,
            columns,
            cells,
        } = self;
        for setup in setups {
            warn_of_displacement(runner, setup);
        }
        let trials = cells
            .iter()
            .map(|(column, release)| setups[*column].on(&selection.chosen[*release]));
        let mut batch = venue.run_all(trials.collect()).await?;
        let mut builders = Vec::new();
        for (setup, column) in setups.iter().zip(columns) {
            let listed = column.own_of(&selection.all_versions(), &selection.chosen);
            let mut builder = SeriesBuilder::new(
                runner,
                setup,
                project,
                &selection.chosen[column.span.clone()],
            );
            builder.venue = venue;
            builder.add_batch(batch);
            loop {
                match builder.confirm_bounds(&listed).await {
                    Ok(true) => {}
                    Ok(false) => break,
                    Err(error) => builder.batch.failures.push(Failure::of(&error)),
                }
            }
            batch = std::mem::take(&mut builder.batch);
            builders.push(builder);
        }
        // Only now, since one column may have shown the bug to be conditional for all.
        let columns = builders
            .into_iter()
            .map(|builder| builder.finish().0)
            .collect();
        Ok(SweepResult { batch, columns })
    }
}

pub async fn plan(parts: SearchParts<'_>, request: &SweepRequest) -> Result<Vec<PlannedCell>> {
    Ok(matrix(parts, request).await?.planned_cells())
}

pub async fn sweep(parts: SearchParts<'_>, request: &SweepRequest) -> Result<SweepResult> {
    let matrix = matrix(parts, request).await?;
    let setups = parts
        .planner
        .setups(&request.trials, &matrix.columns, Operation::Sweep)
        .await?;
    matrix.test(parts.runner, parts.runner, &setups).await
}
