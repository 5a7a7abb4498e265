//! The keys of `run`, `sweep`, `bisect`, `diff`, `recheck` and `blame`.

use std::collections::BTreeSet;

use anyhow::Result;
use pep440_rs::Version;
use serde::Serialize;
use serde_json::Value;

use crate::model::evidence::changes::Change;
use crate::model::evidence::crossing::Crossing;
use crate::model::evidence::finding::Finding;
use crate::model::evidence::finding::OutputChange;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::hint::Reader;
use crate::model::package::python::Python;
use crate::model::trial::factors::Factor;
use crate::model::trial::outcome::OutcomeWithReason;
use crate::model::trial::side_trial::Culprit;
use crate::ops::causes::blame::BlameResult;
use crate::ops::causes::commits::CommitFindings;
use crate::ops::releases::diff::{DiffAnswer, DiffResult};
use crate::ops::releases::recheck::RecheckResult;
use crate::ops::releases::run::RunResult;
use crate::ops::releases::sweep::PlannedCell;
use crate::report::json::object::{JsonObject, NoMoreKeys};
use crate::report::terminal::diff::{aspects_of, dependency_changes};
use crate::report::wording::cause_words;
use crate::report::wording::differences::Aspect;
use crate::trial::batch::Batch;
use crate::trial::series_builder::{TestedColumn, TestedCrossing};

#[derive(Serialize)]
struct VariedJson<'a> {
    factors: BTreeSet<Factor>,
    variations: Vec<&'a Variation>,
}

#[derive(Serialize)]
struct PlanJson<'a> {
    cells: &'a [PlannedCell],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    manifests: &'a [Value],
}

#[derive(Serialize)]
struct SearchJson<'a> {
    findings: Vec<&'a Finding>,
    crossings: Vec<CrossingJson<'a>>,
    /// Those of all the findings.
    changed: Vec<&'a OutputChange>,
    #[serde(flatten)]
    commits: Option<&'a CommitFindings>,
}

#[derive(Serialize)]
struct DiffJson<'a> {
    differs: bool,
    unstable: bool,
    comparisons: Vec<PairJson<'a>>,
}

#[derive(Serialize)]
struct PairJson<'a> {
    probe: &'a str,
    python: Python,
    from: &'a Version,
    to: &'a Version,
    answer: DiffAnswer,
    differences: Vec<Aspect>,
    dependencies: Vec<String>,
    cpu_seconds: [Option<f64>; 2],
    peak_memory: [Option<u64>; 2],
}

#[derive(Serialize)]
struct CrossingJson<'a> {
    #[serde(flatten)]
    crossing: &'a Crossing,
    records: Vec<Value>,
}

/// Also what `--on-change` is given.
#[derive(Serialize)]
pub struct ChangesJson<'a> {
    changes: &'a [Change],
    #[serde(flatten)]
    commits: &'a CommitFindings,
}

impl<'a> ChangesJson<'a> {
    pub fn of(result: &'a RecheckResult) -> Self {
        Self {
            changes: &result.changes,
            commits: &result.commits,
        }
    }
}

#[derive(Serialize)]
struct BlameJson<'a> {
    culprits: &'a [Culprit],
    /// Empty unless they were proved.
    constraints: &'a [String],
    before: OutcomeWithReason,
    after: OutcomeWithReason,
    inconclusive: Option<String>,
}

pub fn run(result: &RunResult) -> JsonObject<'_> {
    if !result.varied {
        return JsonObject::of_batch(&result.batch, NoMoreKeys {});
    }
    let variations: Vec<_> = result
        .plain
        .iter()
        .flat_map(|plain| &plain.variations)
        .collect();
    let flipping = variations.iter().filter(|variation| variation.flips());
    let factors = flipping.map(|variation| variation.factor).collect();
    JsonObject::of_batch(
        &result.batch,
        VariedJson {
            factors,
            variations,
        },
    )
}

pub fn plan(cells: &[PlannedCell], manifests: &[Value]) -> JsonObject<'static> {
    JsonObject::plain(PlanJson { cells, manifests })
}

/// Of a sweep or a bisect.
pub fn searched<'a>(
    batch: &'a Batch,
    columns: &[TestedColumn],
    commits: Option<&CommitFindings>,
    load: &dyn Fn(&Summary) -> Result<Value>,
) -> Result<JsonObject<'a>> {
    let mut own = SearchJson {
        findings: Vec::new(),
        crossings: Vec::new(),
        changed: Vec::new(),
        commits,
    };
    for column in columns {
        own.findings.push(&column.finding);
        own.changed.extend(&column.finding.changed);
        for TestedCrossing { crossing, trials } in &column.crossings {
            let records = trials.iter().map(load).collect::<Result<_>>()?;
            own.crossings.push(CrossingJson { crossing, records });
        }
    }
    Ok(JsonObject::of_batch(batch, own))
}

pub fn diff(result: &DiffResult) -> JsonObject<'_> {
    let mut own = DiffJson {
        differs: false,
        unstable: false,
        comparisons: Vec::new(),
    };
    for pair in &result.pairs {
        let (old, new) = (&*pair.old.record, &*pair.new.record);
        let usage = [old.usage(), new.usage()];
        own.differs |= pair.answer == DiffAnswer::Differs;
        own.unstable |= [&pair.old, &pair.new]
            .iter()
            .flat_map(|side| &side.steady)
            .any(|steady| !steady.is_steady());
        own.comparisons.push(PairJson {
            probe: &old.probe.name,
            python: old.python,
            from: &old.version,
            to: &new.version,
            answer: pair.answer,
            differences: aspects_of(pair),
            dependencies: dependency_changes(old, new),
            cpu_seconds: usage.map(|usage| Some(usage?.0)),
            peak_memory: usage.map(|usage| Some(usage?.1)),
        });
    }
    JsonObject::of_batch(&result.batch, own)
}

pub fn recheck(result: &RecheckResult) -> JsonObject<'_> {
    JsonObject::of_batch(&result.batch, ChangesJson::of(result))
}

pub fn blame(result: &BlameResult) -> JsonObject<'_> {
    let BlameResult {
        batch,
        blame,
        inconclusive,
    } = result;
    let own = BlameJson {
        culprits: &blame.culprits,
        constraints: if inconclusive.is_none() {
            &blame.constraints
        } else {
            &[]
        },
        before: blame.before,
        after: blame.after,
        inconclusive: inconclusive.map(|why| cause_words::no_culprit(why).words(Reader::Terminal)),
    };
    JsonObject::of_batch(batch, own)
}
