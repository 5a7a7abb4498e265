//! A store as a new command would find it.

use std::collections::HashMap;
use std::rc::Rc;

use crate::host::store::Store;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Finding;
use crate::model::evidence::summary::Summary;
use crate::model::trial::record::Operation;
use crate::model::trial::run::Captured;
use crate::ops::session::Session;
use crate::report::terminal::matrix;
use crate::simulator::commands::PROBE;
use crate::simulator::world::{PACKAGE, Script};

pub struct Snapshot {
    pub store: Rc<Store>,
    pub evidence: Option<Evidence>,
    pub findings: Vec<Finding>,
    pub records: Vec<Summary>,
}

/// Whether `run`, `sweep`, `bisect` or `recheck` made it, as a trial of its own.
pub fn counts_towards_ranges(record: &Summary) -> bool {
    let commands = [
        Operation::Run,
        Operation::Sweep,
        Operation::Bisect,
        Operation::Recheck,
    ];
    record.side_trial.is_none() && commands.contains(&record.made_by)
}

impl Snapshot {
    pub fn of(session: &Session) -> Self {
        let store = session.runner.store.clone();
        let evidence = store.evidence(None, &[]).pop();
        let records = store.history(PACKAGE, PROBE).records().to_vec();
        let findings = evidence.iter().flat_map(Evidence::findings).collect();
        Self {
            store,
            evidence,
            findings,
            records,
        }
    }

    pub fn script_of(&self, record: &Summary) -> Script {
        Script::of_text(&self.store.record(record).unwrap().probe.script)
    }

    /// Whether two records have one script and date rule, which is all that experiments differ in
    /// here. The product's own idea of that is not trusted.
    pub fn are_one_experiment(&self, a: &Summary, b: &Summary) -> bool {
        a.inputs.as_of == b.inputs.as_of && self.script_of(a) == self.script_of(b)
    }

    /// The records that should make the cells of the report.
    pub fn current_trials(&self) -> Vec<&Summary> {
        let Some(evidence) = &self.evidence else {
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
        let Some(evidence) = &self.evidence else {
            return String::new();
        };
        matrix::of_evidence(evidence, &|summary| self.store.owned_record(summary)).unwrap()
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
                let conditions = (&summary.environment, summary.inputs.env.get("TZ"));
                if *first_seen.entry(conditions).or_insert_with(|| key(&run)) != key(&run) {
                    return true;
                }
            }
        }
        false
    }
}
