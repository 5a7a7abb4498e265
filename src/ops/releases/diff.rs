//! Compares what a probe does on two releases. It needs no claim.

use std::rc::Rc;

use anyhow::Result;
use serde::Serialize;

use crate::host::store::Store;
use crate::model::evidence::flakiness::RUNS_ON_EACH_SIDE;
use crate::model::evidence::steady_output::SteadyOutput;
use crate::model::failure::usage;
use crate::model::package::project::Release;
use crate::model::package::target::Selector;
use crate::model::trial::caution::CautionKind;
use crate::model::trial::failure_text::compile_error;
use crate::model::trial::failure_text::passages;
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::run::Captured;
use crate::model::trial::test_results::check_tests_ran;
use crate::ops::parts::SearchParts;
use crate::python::index::interface::find_project;
use crate::trial::batch::{Batch, run_batch};
use crate::trial::focus::{note_use, warn_of_displacement};
use crate::trial::planner::TrialRequest;
use crate::trial::setup::Setup;

pub struct DiffResult {
    pub batch: Batch,
    /// One for each probe and Python.
    pub pairs: Vec<Pair>,
}

pub struct Pair {
    pub old: Side,
    pub new: Side,
    pub answer: DiffAnswer,
}

pub struct Side {
    pub record: Rc<Record>,
    /// Of that record's runs, and of any that were made to rule out chance.
    pub steady: Option<SteadyOutput>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DiffAnswer {
    Differs,
    Same,
    /// Nothing steady differs, and the rest cannot be compared.
    Unstable,
    /// A release was not run to its end, or the probe itself is broken.
    NotCompared,
}

fn is_broken(record: &Record, run: &Captured) -> bool {
    let failed_early = record.cautions.iter().any(|caution| {
        matches!(
            caution.kind,
            CautionKind::PackageNotLoaded | CautionKind::SandboxRefused
        )
    });
    let said = passages(run).join("\n");
    let lacks_something = [
        "NameError: ",
        "ModuleNotFoundError: ",
        "No such file or directory",
    ]
    .iter()
    .any(|sign| said.contains(sign));
    let tested_nothing = check_tests_ran(run).is_err();
    compile_error(run).is_some()
        || lacks_something
        || tested_nothing
        || run.exit_code == 127
        || (failed_early && run.exit_code != 0)
}

fn answer(old: &Side, new: &Side) -> DiffAnswer {
    let (Some(before), Some(after)) = (&old.steady, &new.steady) else {
        return DiffAnswer::NotCompared;
    };
    if before.differs_from(after) {
        DiffAnswer::Differs
    } else if new
        .record
        .captured()
        .take(1)
        .any(|run| is_broken(&new.record, &run))
    {
        DiffAnswer::NotCompared
    } else if before.is_steady() && after.is_steady() {
        DiffAnswer::Same
    } else {
        DiffAnswer::Unstable
    }
}

fn sides_of(store: &Store, batch: &Batch) -> Result<Option<[Side; 2]>> {
    let mut sides = Vec::new();
    for trial in &batch.trials {
        let record = store.record(&trial.summary)?;
        sides.push(Side {
            steady: SteadyOutput::of(&record),
            record,
        });
    }
    Ok(sides.try_into().ok())
}

/// Adds its trials to `result`, and the pair too if both left a record.
async fn compare(
    parts: SearchParts<'_>,
    setup: &Setup,
    releases: [&Release; 2],
    result: &mut DiffResult,
) -> Result<()> {
    let batch = run_batch(
        parts.runner,
        releases.map(|release| setup.on(release)).into(),
    )
    .await?;
    let sides = sides_of(parts.store, &batch)?;
    note_use(
        parts.runner,
        setup,
        &Vec::from_iter(batch.trials.iter().map(|trial| trial.summary.clone())),
        Vec::new(),
    );
    result.batch.extend(batch);
    let Some([mut old, mut new]) = sides else {
        return Ok(());
    };
    if answer(&old, &new) == DiffAnswer::Differs
        && (setup.runs as usize) < RUNS_ON_EACH_SIDE as usize
    {
        // Later, since a clock or a coin may have made the difference.
        let fresh = Setup {
            reuse: false,
            ..setup.clone()
        };
        let again = run_batch(
            parts.runner,
            releases.map(|release| fresh.on(release)).into(),
        )
        .await?;
        let Some(later) = sides_of(parts.store, &again)? else {
            result.batch.failures.extend(again.failures);
            return Ok(());
        };
        for (side, later) in [&mut old, &mut new].into_iter().zip(later) {
            side.steady = side
                .steady
                .take()
                .zip(later.steady)
                .map(|(first, second)| first.with(&second));
        }
    }
    result.pairs.push(Pair {
        answer: answer(&old, &new),
        old,
        new,
    });
    Ok(())
}

pub async fn diff(parts: SearchParts<'_>, request: &TrialRequest) -> Result<DiffResult> {
    let target = &request.target;
    let project = find_project(parts.index, &target.package).await?;
    let chosen = target.select(&project, false)?.chosen;
    let ends = match (&chosen[..], &target.selector) {
        ([old, new], Selector::List(_)) | ([old, .., new], Selector::Range(..)) => [old, new],
        _ => {
            return Err(usage(
                "a diff compares two releases",
                format!("write the target as {}@A,B", target.package),
            ));
        }
    };
    let columns = parts
        .planner
        .columns(request, Some(&project), &ends.map(Release::clone))
        .await?;
    let mut result = DiffResult {
        batch: Batch::default(),
        pairs: Vec::new(),
    };
    for setup in parts
        .planner
        .setups(request, &columns, Operation::Diff)
        .await?
    {
        warn_of_displacement(parts.runner, &setup);
        compare(parts, &setup, ends, &mut result).await?;
    }
    Ok(result)
}
