//! Stored records, sorted into what can be compared.

use std::collections::{BTreeMap, BTreeSet};

use pep440_rs::Version;

use crate::model::evidence::crossing::Crossing;
use crate::model::evidence::ranges::Finding;
use crate::model::evidence::series::{Cell, Series};
use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::package::python::Python;
use crate::model::trial::factors::Factor;
use crate::model::trial::record::Operation;
use crate::model::trial::side_trial::{Blame, Purpose};

/// One probe's latest experiment, on each Python that it was run on.
#[derive(Clone, Debug)]
pub struct Evidence {
    pub latest: Summary,
    pub series: BTreeMap<Python, Series>,
    pub unreleased: Vec<Summary>,
    pub side_trials: Vec<Summary>,
    /// How many records of the probe belong to other experiments.
    pub set_aside: usize,
}

impl Evidence {
    /// The evidence for each probe, in order of package and name.
    pub fn gather(mut summaries: Vec<Summary>) -> Vec<Self> {
        summaries.sort_by(|a, b| (a.checked_at, &a.id).cmp(&(b.checked_at, &b.id)));
        summaries.dedup_by(|a, b| a.id == b.id);
        let mut probes: BTreeMap<_, Vec<Summary>> = BTreeMap::new();
        for summary in summaries {
            probes
                .entry((summary.package.clone(), summary.probe.clone()))
                .or_default()
                .push(summary);
        }
        probes.into_values().filter_map(Self::of_probe).collect()
    }

    fn of_probe(records: Vec<Summary>) -> Option<Self> {
        let latest = latest_of(&records)?.clone();
        let experiments: BTreeSet<_> = records
            .iter()
            .filter(|record| is_comparable(record, &latest))
            .map(|record| record.experiment.clone())
            .collect();
        let mut evidence = Self {
            latest,
            series: BTreeMap::new(),
            unreleased: Vec::new(),
            side_trials: Vec::new(),
            set_aside: 0,
        };
        for record in records {
            if is_comparable(&record, &evidence.latest) {
                evidence.add_comparable(record);
            } else if is_side_trial_of(&record, &experiments, &evidence.latest) {
                evidence.side_trials.push(record);
            } else {
                evidence.set_aside += 1;
            }
        }
        let depends_on_seed = evidence
            .variations()
            .iter()
            .any(|variation| variation.factor == Factor::Hashseed && variation.flips());
        for series in evidence.series.values_mut() {
            series.known_conditional = depends_on_seed;
        }
        Some(evidence)
    }

    fn add_comparable(&mut self, record: Summary) {
        if record.unreleased {
            self.unreleased.retain(|earlier| {
                earlier.version != record.version || earlier.python != record.python
            });
            self.unreleased.push(record);
        } else {
            self.series.entry(record.python).or_default().add(record);
        }
    }

    /// Every cell, by release and then Python, with unreleased code last.
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for series in self.series.values() {
            cells.extend(series.cells.values().cloned());
        }
        cells.sort_by(|a, b| a.summary.version.cmp(&b.summary.version));
        cells.extend(self.unreleased.iter().cloned().map(Cell::of));
        cells
    }

    pub fn findings(&self) -> Vec<Finding> {
        let Summary { package, probe, .. } = &self.latest;
        self.series
            .iter()
            .map(|(python, series)| series.timeline().finding(package, probe, *python))
            .collect()
    }

    pub fn variations(&self) -> Vec<Variation> {
        Variation::all_in(&self.side_trials)
    }

    pub fn crossings(&self) -> Vec<Crossing> {
        let mut crossings = Vec::new();
        for (old, new) in self.series.values().flat_map(Series::boundaries) {
            let crossing = Crossing::of(old, new, &self.side_trials);
            if crossing.new_on_old_dependencies.is_some()
                || crossing.old_on_new_dependencies.is_some()
            {
                crossings.push(crossing);
            }
        }
        crossings
    }

    /// The latest blame of each release whose constraint restored the old outcome.
    pub fn blames(&self) -> BTreeMap<&Version, &Blame> {
        let mut blames = BTreeMap::new();
        for trial in &self.side_trials {
            if let Some(Purpose::Proof(blame)) = trial.purpose()
                && trial.outcome_with_reason() == blame.before
            {
                blames.insert(&trial.version, blame);
            }
        }
        blames
    }
}

/// The record whose experiment is the current one, among `records` given oldest first.
fn latest_of(records: &[Summary]) -> Option<&Summary> {
    let own: Vec<_> = records
        .iter()
        .filter(|record| record.side_trial.is_none())
        .collect();
    // Repeating an old record does not make its experiment the current one.
    let original = own
        .iter()
        .rfind(|record| record.made_by != Operation::Verify);
    original.or(own.last()).copied().or(records.last())
}

fn is_comparable(record: &Summary, latest: &Summary) -> bool {
    record.family == latest.family && record.side_trial == latest.side_trial
}

fn is_side_trial_of(record: &Summary, experiments: &BTreeSet<String>, latest: &Summary) -> bool {
    let Some(side_trial) = &record.side_trial else {
        return false;
    };
    // A blame compares sets of dependencies, so it speaks for any one of them.
    let is_blame = matches!(side_trial.purpose, Purpose::Proof(_));
    experiments.contains(&side_trial.of) || (is_blame && record.question == latest.question)
}
