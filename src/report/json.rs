//! The public JSON: what `--json` prints for each operation. Keys may be added, and never changed.
//!
//! Records, findings, changes, crossings, culprits and variations are declared in `model`, and a
//! post's JSON in `post_json`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use pep440_rs::Version;
use serde::Serialize;
use serde_json::{Value, json};

use crate::model::evidence::cell::Cell;
use crate::model::evidence::changes::Change;
use crate::model::evidence::crossing::Crossing;
use crate::model::evidence::gather::Evidence;
use crate::model::evidence::ranges::Finding;
use crate::model::evidence::ranges::OutputChange;
use crate::model::evidence::summary::Summary;
use crate::model::evidence::variation::Variation;
use crate::model::failure::Failure;
use crate::model::package::python::Python;
use crate::model::trial::caution::Caution;
use crate::model::trial::envelope::Envelope;
use crate::model::trial::factors::Factor;
use crate::model::trial::outcome::{Outcome, OutcomeWithReason};
use crate::model::trial::side_trial::Culprit;
use crate::ops::causes::blame::BlameResult;
use crate::ops::causes::commits::CommitFindings;
use crate::ops::machine::doctor::{Check, Health};
use crate::ops::machine::gc::GcResult;
use crate::ops::probes::list::ListedProbe;
use crate::ops::probes::new::NewResult;
use crate::ops::records::verify::{Comparison, VerifyResult};
use crate::ops::releases::diff::{DiffAnswer, DiffResult};
use crate::ops::releases::recheck::RecheckResult;
use crate::ops::releases::run::RunResult;
use crate::ops::releases::sweep::PlannedCell;
use crate::ops::triage::operation::TriageResult;
use crate::report::exit::Exit;
use crate::report::terminal::diff::{aspects_of, dependency_changes};
use crate::report::terminal::verify::output_difference;
use crate::report::triage_json::TriageKeys;
use crate::report::wording::cause_words;
use crate::report::wording::differences::Aspect;
use crate::trial::batch::Batch;
use crate::trial::runner::FinishedTrial;
use crate::trial::series_builder::{TestedColumn, TestedCrossing};

/// One object: `records`, `errors`, and the keys of `fields`.
pub struct JsonObject<'a> {
    /// Read one at a time as they are written, so that a sweep's size is no burden.
    pub records: Vec<&'a Summary>,
    fields: Value,
}

#[derive(Serialize)]
struct Fields<T> {
    #[serde(flatten)]
    own: T,
    errors: Vec<ErrorJson>,
}

#[derive(Serialize)]
struct ErrorJson {
    message: String,
    hint: String,
    exit_code: u8,
}

/// The keys of every operation that makes trials.
#[derive(Serialize)]
struct TrialsJson<T> {
    #[serde(flatten)]
    own: T,
    /// One for each record; `null` where it was not saved.
    paths: Vec<Option<String>>,
    reused: usize,
}

#[derive(Serialize)]
struct NoMoreKeys {}

#[derive(Serialize)]
struct VariedJson<'a> {
    factors: BTreeSet<Factor>,
    variations: Vec<&'a Variation>,
}

#[derive(Serialize)]
struct FindingsJson<'a> {
    findings: Vec<&'a Finding>,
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

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum VerifyWord {
    Intact,
    Tampered,
    SameBytes,
    SameVerdict,
    DifferentVerdict,
    Inconclusive,
}

#[derive(Serialize)]
struct AuditJson<'a> {
    result: VerifyWord,
    problems: &'a [&'a str],
}

#[derive(Serialize)]
struct VerifyJson<'a> {
    #[serde(flatten)]
    audit: AuditJson<'a>,
    differences: &'a [String],
    output_difference: Option<Vec<String>>,
}

#[derive(Serialize)]
struct SignJson<'a> {
    path: String,
    envelope: &'a Envelope,
}

#[derive(Serialize)]
struct ExportJson {
    run_script: String,
}

#[derive(Serialize)]
struct NewJson {
    path: String,
}

#[derive(Serialize)]
struct ListJson<'a> {
    probes: Vec<ProbeJson<'a>>,
}

#[derive(Serialize)]
struct ProbeJson<'a> {
    package: &'a str,
    name: &'a str,
    title: Option<&'a str>,
    origin: Option<&'a str>,
    opt_in: bool,
    latest: Option<LatestJson<'a>>,
}

#[derive(Serialize)]
struct LatestJson<'a> {
    version: &'a Version,
    python: Python,
    outcome: Outcome,
    checked_at: Timestamp,
    id: &'a str,
    cautions: &'a [Caution],
    path: Option<String>,
}

#[derive(Serialize)]
struct DoctorJson<'a> {
    checks: Vec<CheckJson<'a>>,
}

#[derive(Serialize)]
pub struct CheckJson<'a> {
    pub name: &'a str,
    pub status: &'static str,
    pub detail: &'a str,
    pub remedy: Option<&'a str>,
}

#[derive(Serialize)]
struct GcJson<'a> {
    dry_run: bool,
    images: &'a [String],
    files: usize,
    freed_bytes: u64,
    kept_bytes: u64,
}

impl<'a> CheckJson<'a> {
    pub fn of(check: &'a Check) -> Self {
        let (status, detail, remedy) = match &check.health {
            Health::Good(detail) => ("ok", detail.as_str(), None),
            Health::Weak(failure) => ("warning", &*failure.message, Some(&*failure.hint)),
            Health::Broken(failure) => ("failed", &*failure.message, Some(&*failure.hint)),
            Health::Unchecked => ("unchecked", "it needs a check above to pass", None),
        };
        Self {
            name: check.name,
            status,
            detail,
            remedy,
        }
    }
}

impl<'a> JsonObject<'a> {
    fn new(records: Vec<&'a Summary>, own: impl Serialize, failures: &[Failure]) -> Self {
        let mut errors = Vec::new();
        for failure in failures {
            errors.push(ErrorJson {
                message: failure.message.clone(),
                hint: failure.hint.clone(),
                exit_code: Exit::of(failure).code(),
            });
        }
        Self {
            records,
            fields: json!(Fields { own, errors }),
        }
    }

    fn plain(own: impl Serialize) -> Self {
        Self::new(Vec::new(), own, &[])
    }

    fn of_trials(
        trials: impl IntoIterator<Item = &'a FinishedTrial>,
        own: impl Serialize,
        failures: &[Failure],
    ) -> Self {
        let mut records = Vec::new();
        let mut fields = TrialsJson {
            own,
            paths: Vec::new(),
            reused: 0,
        };
        for FinishedTrial { summary, reused } in trials {
            records.push(summary);
            fields.paths.push(summary.saved_at());
            fields.reused += usize::from(*reused);
        }
        Self::new(records, fields, failures)
    }

    fn of_batch(batch: &'a Batch, own: impl Serialize) -> Self {
        Self::of_trials(&batch.trials, own, &batch.failures)
    }

    /// Hands over the object, which is one line, in pieces.
    pub fn write(
        &self,
        load: &dyn Fn(&Summary) -> Result<Value>,
        write: &dyn Fn(&str) -> Result<()>,
    ) -> Result<()> {
        write("{\"records\":[")?;
        for (position, summary) in self.records.iter().enumerate() {
            let comma = if position == 0 { "" } else { "," };
            write(&format!("{comma}{}", load(summary)?))?;
        }
        write(&format!("],{}\n", &self.fields.to_string()[1..]))
    }
}

pub fn failure(failure: &Failure) -> JsonObject<'static> {
    JsonObject::new(Vec::new(), NoMoreKeys {}, std::slice::from_ref(failure))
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

pub fn triage<'a>(result: &'a TriageResult, comment: Option<&str>) -> JsonObject<'a> {
    JsonObject::of_batch(&result.batch, TriageKeys::of(result, comment))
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
        inconclusive: inconclusive.map(cause_words::no_culprit),
    };
    JsonObject::of_batch(batch, own)
}

pub fn tampered(problems: &[&str]) -> JsonObject<'static> {
    JsonObject::of_trials(
        [],
        AuditJson {
            result: VerifyWord::Tampered,
            problems,
        },
        &[],
    )
}

pub fn intact(record: &Summary) -> JsonObject<'_> {
    JsonObject::new(
        vec![record],
        AuditJson {
            result: VerifyWord::Intact,
            problems: &[],
        },
        &[],
    )
}

pub fn verify(result: &VerifyResult) -> JsonObject<'_> {
    let word = match result.comparison {
        Comparison::SameBytes => VerifyWord::SameBytes,
        Comparison::SameVerdict | Comparison::NothingToRun => VerifyWord::SameVerdict,
        Comparison::DifferentVerdict => VerifyWord::DifferentVerdict,
        Comparison::HitLoweredLimit => VerifyWord::Inconclusive,
    };
    let own = VerifyJson {
        audit: AuditJson {
            result: word,
            problems: &[],
        },
        differences: &result.differences,
        output_difference: output_difference(result),
    };
    JsonObject::of_trials([&result.finished], own, &[])
}

pub fn report(all: &[Evidence]) -> JsonObject<'_> {
    let records = all
        .iter()
        .flat_map(Evidence::cells)
        .flat_map(Cell::shown)
        .collect();
    let findings = Vec::from_iter(all.iter().flat_map(Evidence::findings));
    JsonObject::new(
        records,
        FindingsJson {
            findings: findings.iter().collect(),
        },
        &[],
    )
}

pub fn sign(path: &Path, envelope: &Envelope) -> JsonObject<'static> {
    JsonObject::plain(SignJson {
        path: path.display().to_string(),
        envelope,
    })
}

pub fn export(run_script: &Path) -> JsonObject<'static> {
    JsonObject::plain(ExportJson {
        run_script: run_script.display().to_string(),
    })
}

pub fn new_probe(result: &NewResult) -> JsonObject<'static> {
    JsonObject::plain(NewJson {
        path: result.path.display().to_string(),
    })
}

pub fn list(listed: &[ListedProbe]) -> JsonObject<'static> {
    let mut probes = Vec::new();
    for probe in listed {
        probes.push(ProbeJson {
            package: &probe.package,
            name: &probe.name,
            title: probe.title.as_deref(),
            origin: probe.origin.as_deref(),
            opt_in: probe.opt_in,
            latest: probe.newest.as_ref().map(latest),
        });
    }
    JsonObject::plain(ListJson { probes })
}

fn latest(cell: &Cell) -> LatestJson<'_> {
    let summary = &cell.summary;
    LatestJson {
        version: &summary.version,
        python: summary.python,
        outcome: cell.outcome(),
        checked_at: summary.checked_at,
        id: &summary.id,
        cautions: &summary.cautions,
        path: summary.saved_at(),
    }
}

pub fn doctor(checks: &[Check]) -> JsonObject<'static> {
    JsonObject::plain(DoctorJson {
        checks: checks.iter().map(CheckJson::of).collect(),
    })
}

pub fn gc(result: &GcResult) -> JsonObject<'static> {
    JsonObject::plain(GcJson {
        dry_run: result.dry_run,
        images: &result.from_engine,
        files: result.files,
        freed_bytes: result.freed_bytes,
        kept_bytes: result.kept_bytes,
    })
}
