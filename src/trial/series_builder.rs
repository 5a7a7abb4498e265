//! One setup on a line of releases: its trials, read together with all that the store knows.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures_util::future::try_join_all;
use pep440_rs::Version;

use crate::model::evidence::crossing::Crossing;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::flakiness::Flakiness;
use crate::model::evidence::ranges::RUNS_FOR_A_BOUND;
use crate::model::evidence::series::{Boundary, Series};
use crate::model::evidence::summary::Summary;
use crate::model::package::project::{Project, Release};
use crate::model::package::requirement::Requirement;
use crate::model::trial::side_trial::Purpose;
use crate::trial::batch::Batch;
use crate::trial::focus::note_use;
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::{Setup, Trial};
use crate::trial::venue::Venue;

pub struct SeriesBuilder<'a> {
    runner: &'a Runner,
    /// The runner, unless it is set to another.
    pub venue: &'a dyn Venue,
    setup: &'a Setup,
    project: &'a Project,
    pub releases: &'a [Release],
    /// As the store has it now.
    pub series: Series,
    /// May hold other setups' trials too.
    pub batch: Batch,
    /// The latest trial of each release that this builder has made or reused.
    pub tested: BTreeMap<Version, Summary>,
    /// A record of the experiment, by which the store finds the rest.
    like: Option<Summary>,
    /// Releases that have been given their extra runs.
    repeated: BTreeSet<Version>,
    pub crossed: Vec<Summary>,
}

/// One probe on one Python, as a search leaves it.
pub struct TestedColumn {
    pub finding: Finding,
    pub series: Series,
    /// The releases that the command itself tested.
    pub tested: Vec<Version>,
    pub crossings: Vec<TestedCrossing>,
    pub setup: Setup,
    like: Option<Summary>,
}

impl TestedColumn {
    /// Whether a boundary lies within what the command itself tested.
    pub fn spans(&self, Boundary { old, new }: Boundary) -> bool {
        self.tested
            .first()
            .is_some_and(|first| *first <= old.version)
            && Some(&new.version) <= self.tested.last()
    }

    /// A search on another Python may since have shown that the bug is conditional.
    pub fn read_store_again(&mut self, runner: &Runner) {
        let Some(like) = &self.like else { return };
        let Finding {
            package,
            probe,
            python,
            ..
        } = &self.finding;
        self.series = runner
            .store
            .history(&like.package, &like.probe)
            .series(like, *python);
        self.finding = self.series.finding(package, probe, *python);
    }
}

pub struct TestedCrossing {
    pub crossing: Crossing,
    pub trials: Vec<Summary>,
}

impl<'a> SeriesBuilder<'a> {
    pub fn new(
        runner: &'a Runner,
        setup: &'a Setup,
        project: &'a Project,
        releases: &'a [Release],
    ) -> Self {
        let (identity, history) = (
            setup.identity(),
            runner.store.history(&project.name, &setup.probe.name),
        );
        let mut plain = history
            .records()
            .iter()
            .filter(|record| record.side_trial.is_none());
        let like = plain.find(|record| record.identity == identity).cloned();
        let mut builder = Self {
            runner,
            venue: runner,
            setup,
            project,
            releases,
            series: Series::default(),
            batch: Batch::default(),
            tested: BTreeMap::new(),
            like,
            repeated: BTreeSet::new(),
            crossed: Vec::new(),
        };
        builder.read_store();
        builder
    }

    fn read_store(&mut self) {
        if let Some(like) = &self.like {
            let history = self.runner.store.history(&like.package, &like.probe);
            self.series = history.series(like, self.setup.experiment.python);
        }
    }

    /// Counts the store's trials of the releases as tested.
    pub fn adopt_stored(&mut self) {
        for (version, cell) in &self.series.cells {
            self.tested
                .insert(version.clone(), cell.own_trial().clone());
        }
    }

    /// Takes on a batch, of which this setup's trials count as tested.
    pub fn add_batch(&mut self, batch: Batch) {
        for FinishedTrial { summary, .. } in &batch.trials {
            if summary.probe == self.setup.probe.name && summary.inputs == self.setup.experiment {
                self.like = Some(summary.clone());
                self.tested.insert(summary.version.clone(), summary.clone());
            }
        }
        self.batch.extend(batch);
        self.read_store();
    }

    pub async fn test(&mut self, position: usize) -> Result<()> {
        let finished = self
            .venue
            .run_one(self.setup.on(&self.releases[position]))
            .await?;
        self.add_batch(Batch {
            trials: vec![finished],
            failures: Vec::new(),
        });
        Ok(())
    }

    /// A fresh trial of each, which the store adds to the first.
    pub async fn test_again(&mut self, versions: &[Version]) -> Result<()> {
        let fresh = Setup {
            reuse: false,
            ..self.setup.clone()
        };
        let wanted = self
            .releases
            .iter()
            .filter(|release| versions.contains(&release.version));
        try_join_all(wanted.map(|release| self.venue.run_one(fresh.on(release)))).await?;
        self.read_store();
        Ok(())
    }

    pub async fn test_all_untested(&mut self) -> Result<()> {
        let untested = self
            .releases
            .iter()
            .filter(|release| !self.series.cells.contains_key(&release.version));
        let trials: Vec<_> = untested.map(|release| self.setup.on(release)).collect();
        if !trials.is_empty() {
            self.add_batch(self.venue.run_all(trials).await?);
        }
        Ok(())
    }

    /// Gives each clean release that bounds a conditional bug enough runs to count.
    pub async fn repeat_weak_bounds(&mut self) -> Result<bool> {
        self.repeat(&self.series.timeline().weak_bounds()).await
    }

    /// Runs each of these releases [`RUNS_FOR_A_BOUND`] times, in place of its first trial.
    /// Gives whether any was still to be run, and all went well.
    pub async fn repeat(&mut self, versions: &[Version]) -> Result<bool> {
        let longer = Setup {
            runs: RUNS_FOR_A_BOUND,
            ..self.setup.clone()
        };
        let mut trials = Vec::new();
        for Release { version, .. } in self.releases {
            if versions.contains(version)
                && let Ok(release) = self.project.release(version)
                && self.repeated.insert(version.clone())
            {
                trials.push(longer.on(&release));
            }
        }
        if trials.is_empty() {
            return Ok(false);
        }
        self.runner.events.note(format!(
            "the bug is conditional, so a release that sets a bound gets {RUNS_FOR_A_BOUND} runs"
        ));
        let mut more = self.venue.run_all(trials).await?;
        for finished in std::mem::take(&mut more.trials) {
            let first = self
                .tested
                .insert(finished.summary.version.clone(), finished.summary.clone());
            match first {
                Some(first) => self.batch.replace(&first, finished),
                None => more.trials.push(finished),
            }
        }
        self.add_batch(more);
        Ok(self.batch.failures.is_empty())
    }

    /// Runs each side of a boundary on the other's dependencies, if those differ.
    /// Gives whether there was anything new to run.
    pub async fn cross(&mut self, Boundary { old, new }: Boundary<'_>) -> Result<bool> {
        if old.dependencies == new.dependencies {
            return Ok(false);
        }
        let mut running = Vec::new();
        for (own, other) in [(new, old), (old, new)] {
            // A release that has left the index cannot be run again.
            if let Ok(release) = self.project.release(&own.version) {
                let trial = self.crossed_trial(&release, own, other);
                let is_made = |made: &Summary| {
                    made.version == own.version
                        && made.inputs == trial.setup.experiment
                        && made.runs == trial.setup.runs
                };
                if !self.crossed.iter().any(is_made) {
                    running.push(self.venue.run_one(trial));
                }
            }
        }
        let finished = try_join_all(running).await?;
        let ran_any = !finished.is_empty();
        self.crossed
            .extend(finished.into_iter().map(|trial| trial.summary));
        self.read_store();
        Ok(ran_any)
    }

    fn crossed_trial(&self, release: &Release, own: &Summary, other: &Summary) -> Trial {
        let mut experiment = self.setup.experiment.clone();
        for (name, version) in &other.dependencies {
            experiment.require([&Requirement::pin(name, version)]);
        }
        for (name, version) in &own.dependencies {
            if !other.dependencies.contains_key(name) {
                experiment.constraints.push(Requirement::pin(name, version));
            }
        }
        let purpose = Purpose::Cross {
            dependencies_of: other.version.clone(),
        };
        let mut trial = self.setup.on(release).on_the_side(purpose, experiment);
        if self.series.flakiness != Flakiness::NoneSeen {
            trial.setup.runs = trial.setup.runs.max(RUNS_FOR_A_BOUND);
        }
        trial
    }

    /// Crosses one bound that this builder had a hand in, if any is left.
    pub async fn cross_next_bound(&mut self) -> Result<bool> {
        let series = self.series.clone();
        for boundary in series.boundaries() {
            let is_ours = [boundary.old, boundary.new]
                .iter()
                .any(|side| self.tested.contains_key(&side.version));
            if is_ours && self.cross(boundary).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Makes the bounds as sure as they can be. Gives whether that took any trial.
    pub async fn confirm_bounds(&mut self, listed: &[Version]) -> Result<bool> {
        self.note_use(listed);
        if !self.batch.failures.is_empty() {
            return Ok(false);
        }
        Ok(self.repeat_weak_bounds().await? || self.cross_next_bound().await?)
    }

    /// Tells the store of the trials used, and of `listed` and the releases between all its cells.
    pub fn note_use(&mut self, listed: &[Version]) {
        let mut releases = BTreeSet::from_iter(listed.iter().cloned());
        let known = || listed.iter().chain(self.series.cells.keys());
        if let (Some(first), Some(last)) = (known().min(), known().max()) {
            let between = self
                .project
                .files
                .range::<Version, _>(first..=last)
                .map(|(version, _)| version);
            releases.extend(between.filter(|version| !version.any_prerelease()).cloned());
            releases.extend([first.clone(), last.clone()]);
        }
        let used = Vec::from_iter(self.tested.values().cloned());
        note_use(
            self.runner,
            self.setup,
            &used,
            releases.into_iter().collect(),
        );
        self.read_store();
    }

    /// The findings are the store's, so that `report` gives the same.
    pub fn finish(mut self) -> (TestedColumn, Batch) {
        self.read_store();
        let mut crossings = Vec::new();
        for boundary in self.series.boundaries() {
            let sides = [&boundary.old.version, &boundary.new.version];
            let mut trials = self.crossed.clone();
            trials.retain(|trial| {
                let crosses_these = |purpose: &Purpose| matches!(purpose, Purpose::Cross { dependencies_of } if sides.contains(&dependencies_of));
                sides.contains(&&trial.version) && trial.purpose().is_some_and(crosses_these)
            });
            if !trials.is_empty() {
                crossings.push(TestedCrossing {
                    crossing: self.series.cross(boundary),
                    trials,
                });
            }
        }
        let Setup {
            experiment, probe, ..
        } = self.setup;
        let column = TestedColumn {
            finding: self
                .series
                .finding(&experiment.package, &probe.name, experiment.python),
            series: self.series,
            tested: self.tested.into_keys().collect(),
            crossings,
            setup: self.setup.clone(),
            like: self.like,
        };
        (column, self.batch)
    }
}
