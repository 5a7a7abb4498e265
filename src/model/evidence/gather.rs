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
use crate::model::trial::side_trial::{Blame, Purpose, SideTrial};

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
        // Repeating an old record does not make its experiment the current one.
        let own = || records.iter().filter(|it| it.side_trial.is_none());
        let latest = own()
            .rfind(|it| it.made_by != Operation::Verify)
            .or(own().next_back())
            .or(records.last())?
            .clone();
        let is_member =
            |it: &Summary| it.family == latest.family && it.side_trial == latest.side_trial;
        let experiments: BTreeSet<_> = records
            .iter()
            .filter(|it| is_member(it))
            .map(|it| it.experiment.clone())
            .collect();
        let mut evidence = Self {
            latest: latest.clone(),
            series: BTreeMap::new(),
            unreleased: Vec::new(),
            side_trials: Vec::new(),
            set_aside: 0,
        };
        for record in records {
            match &record.side_trial {
                _ if is_member(&record) && record.unreleased => {
                    evidence
                        .unreleased
                        .retain(|it| (&it.version, it.python) != (&record.version, record.python));
                    evidence.unreleased.push(record);
                }
                _ if is_member(&record) => evidence
                    .series
                    .entry(record.python)
                    .or_default()
                    .add(record),
                Some(side_trial) if experiments.contains(&side_trial.of) => {
                    evidence.side_trials.push(record)
                }
                // A blame compares sets of dependencies, so it speaks for any one of them.
                Some(SideTrial {
                    purpose: Purpose::Proof(_),
                    ..
                }) if record.question == latest.question => evidence.side_trials.push(record),
                _ => evidence.set_aside += 1,
            }
        }
        let seeded = evidence
            .variations()
            .iter()
            .any(|it| it.factor == Factor::Hashseed && it.flips());
        evidence
            .series
            .values_mut()
            .for_each(|series| series.known_conditional = seeded);
        Some(evidence)
    }

    /// Every cell, by release and then Python, with unreleased code last.
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells: Vec<_> = self
            .series
            .values()
            .flat_map(|series| series.cells.values().cloned())
            .collect();
        cells.sort_by(|a, b| a.summary.version.cmp(&b.summary.version));
        cells.extend(self.unreleased.iter().map(|summary| Cell {
            state: summary.state(),
            summary: summary.clone(),
        }));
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
        let boundaries = self.series.values().flat_map(Series::boundaries);
        let all = boundaries.map(|(old, new)| Crossing::of(old, new, &self.side_trials));
        all.filter(|it| {
            it.new_on_old_dependencies.is_some() || it.old_on_new_dependencies.is_some()
        })
        .collect()
    }

    /// The latest blame of each release whose constraint restored the old outcome.
    pub fn blames(&self) -> BTreeMap<&Version, &Blame> {
        let proofs = self
            .side_trials
            .iter()
            .filter_map(|summary| match summary.purpose()? {
                Purpose::Proof(blame) if summary.outcome_with_reason() == blame.before => {
                    Some((&summary.version, blame))
                }
                _ => None,
            });
        proofs.collect()
    }
}
