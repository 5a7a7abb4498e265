//! A store as a new command would find it.

use std::collections::HashMap;
use std::rc::Rc;

use crate::host::store::Store;
use crate::model::conclusion::conclude::Conclusion;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::summary::Summary;
use crate::model::trial::factors::HASH_SEED;
use crate::model::trial::record::Operation;
use crate::model::trial::run::Captured;
use crate::ops::session::Session;
use crate::report::terminal::matrix;
use crate::simulator::world::{PACKAGE, Script};

pub struct Snapshot {
    pub store: Rc<Store>,
    pub probe: &'static str,
    pub conclusion: Option<Conclusion>,
    pub records: Vec<Summary>,
}

/// Whether `run`, `sweep`, `bisect`, `recheck` or `triage` made it, as a trial of a release.
pub fn counts_towards_ranges(record: &Summary) -> bool {
    let commands = [
        Operation::Run,
        Operation::Sweep,
        Operation::Bisect,
        Operation::Recheck,
        Operation::Triage,
    ];
    record.side_trial.is_none() && record.unreleased.is_none() && commands.contains(&record.made_by)
}

impl Snapshot {
    pub fn of(session: &Session, probe: &'static str) -> Self {
        let store = session.store.clone();
        let conclusion = Conclusion::of(&store.history(PACKAGE, probe));
        let records = store.history(PACKAGE, probe).records().to_vec();
        Self {
            store,
            probe,
            conclusion,
            records,
        }
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        self.conclusion
            .as_ref()
            .map(|conclusion| &conclusion.evidence)
    }

    pub fn findings(&self) -> &[Finding] {
        self.conclusion
            .as_ref()
            .map_or(&[], |conclusion| &conclusion.findings)
    }

    pub fn script_of(&self, record: &Summary) -> Script {
        Script::of_text(&self.store.record(record).unwrap().probe.script)
    }

    /// Whether two records have one script, date rule, set of pins and variables, which is all that experiments differ in
    /// here. The product's own idea of that is not trusted.
    pub fn are_one_experiment(&self, a: &Summary, b: &Summary) -> bool {
        let [one, other] = [a, b].map(|record| {
            (
                record.inputs.as_of,
                &record.inputs.constraints,
                &record.inputs.env,
            )
        });
        one == other && self.script_of(a) == self.script_of(b)
    }

    /// The records that should make the cells of the report.
    pub fn current_trials(&self) -> Vec<&Summary> {
        let Some(evidence) = self.evidence() else {
            return Vec::new();
        };
        let counted = self
            .records
            .iter()
            .filter(|record| counts_towards_ranges(record));
        counted
            .filter(|record| self.are_one_experiment(record, &evidence.latest))
            .collect()
    }

    pub fn text(&self) -> String {
        let Some(conclusion) = &self.conclusion else {
            return String::new();
        };
        matrix::of_conclusion(conclusion, &|summary| self.store.owned_record(summary)).unwrap()
    }

    /// Whether any two runs of `script` in one environment differed in what `key` picks out.
    pub fn has_seen_chance<K: PartialEq>(
        &self,
        script: Script,
        key: impl Fn(&Captured) -> K,
    ) -> bool {
        let mut first_seen = HashMap::new();
        for summary in &self.records {
            let record = self.store.record(summary).unwrap();
            if Script::of_text(&record.probe.script) != script || summary.blocked.is_some() {
                continue;
            }
            for run in record.captured() {
                // For all that a record shows, any other variable may have made the difference.
                let variables = summary
                    .inputs
                    .env
                    .iter()
                    .filter(|(name, _)| *name != HASH_SEED);
                let conditions = (&summary.environment, Vec::from_iter(variables));
                if *first_seen.entry(conditions).or_insert_with(|| key(&run)) != key(&run) {
                    return true;
                }
            }
        }
        false
    }
}
