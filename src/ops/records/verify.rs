//! Repeats a record's experiment from its exact lock and base.

use std::rc::Rc;

use anyhow::Result;

use crate::host::store::Store;
use crate::model::evidence::flakiness::RUNS_FOR_A_BOUND;
use crate::model::failure::usage;
use crate::model::package::project::Release;
use crate::model::privacy::credentials::{withheld_names, without_credentials};
use crate::model::trial::older::verdict_as_judged;
use crate::model::trial::outcome::Blocked;
use crate::model::trial::outcome::Reason;
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::resources::{InForce, Limits};
use crate::model::trial::run::Captured;
use crate::model::trial::step::or_blocked;
use crate::python::conda::layer::SystemLayer;
use crate::sandbox::base_choice::BaseChoice;
use crate::sandbox::environment::Runtime;
use crate::sandbox::interface::LazySandbox;
use crate::trial::locked::{LockedEnvironment, LockedTrial};
use crate::trial::planner::ready_runtime;
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::{Repeated, Setup, Trial};
use crate::trial::system::SystemSupplier;
use crate::trial::unreleased::{CodeFetcher, Origin};

/// An intact record, and what the user allows beyond it.
pub struct VerifyRequest {
    pub record: Record,
    /// A substitute for the record's base.
    pub base: Option<BaseChoice>,
    pub origin: Option<Origin>,
    /// The record cannot raise a limit above this.
    pub ceiling: Limits,
    pub runs: Option<u32>,
    /// The credentials that the record withholds.
    pub variables: Vec<(String, String)>,
}

pub struct VerifyResult {
    pub finished: FinishedTrial,
    pub again: Rc<Record>,
    pub comparison: Comparison,
    /// The first runs, recorded and new, that are not identical.
    pub differing_runs: Option<(Captured, Captured)>,
    /// How this trial's conditions differ from the record's.
    pub differences: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    SameBytes,
    SameVerdict,
    /// The same verdict, which in both cases is that there was nothing to run.
    NothingToRun,
    DifferentVerdict,
    /// It had less room than the record had, and hit a limit.
    HitLoweredLimit,
}

pub struct VerifyParts<'a> {
    pub runner: &'a Runner,
    pub sandbox: &'a LazySandbox,
    pub fetcher: &'a CodeFetcher,
    pub system: &'a SystemSupplier,
    pub store: &'a Store,
}

pub async fn verify(parts: VerifyParts<'_>, request: &VerifyRequest) -> Result<VerifyResult> {
    let VerifyParts {
        runner,
        sandbox,
        fetcher,
        system,
        store,
    } = parts;
    let setup = Setup::of(&request.record, Operation::Verify, &request.variables)?;
    refuse_other_variables(&setup, &request.variables)?;
    // The new runs are masked, so an older record's are too before the two are compared.
    let record = &*without_credentials(&request.record);
    let code = fetcher
        .fetch_recorded(record, request.origin.as_ref())
        .await?;
    let runtime = runtime_for(sandbox, request).await?;
    let setup = allowed_setup(setup, request, &runtime);
    let withheld = record
        .experiment
        .inputs
        .sandbox
        .flags_against(&setup.experiment.sandbox);
    let mut differences = differences_of_machine(record, &runtime);
    if !withheld.is_empty() {
        differences.push(format!(
            "limits: a record cannot raise them; to allow its own, pass {}",
            withheld.join(" ")
        ));
    }
    if setup.runs != record.runs_requested {
        differences.push(format!("runs: {} → {}", record.runs_requested, setup.runs));
    }
    let trial = Trial {
        setup,
        release: Release {
            version: record.version.clone(),
            previous: record.previous_release.clone(),
            yanked: record.yanked,
            uploaded: None,
        },
        code,
        side_trial: record.side_trial.clone(),
        repeats: Some(Repeated {
            id: record.id.clone(),
            cutoff: record.as_of,
        }),
    };
    let finished = if record.lock.0.is_empty() {
        differences.push("lock: the record has none, so it was resolved afresh".into());
        runner.run(trial).await?
    } else {
        let mut locked = locked_as(record, trial, runtime, &mut differences)?;
        add_system(system, record, &mut locked.environment, &mut differences).await?;
        runner.run_locked(locked).await?
    };
    let again = store.record(&finished.summary)?;
    let differing_runs = first_differing_runs(record, &again);
    let agrees = match again.runs.is_empty() {
        true => again.verdict.agrees_with(&record.verdict),
        false => verdict_as_judged(record, &again).agrees_with(&record.verdict),
    };
    let hit_limit = again
        .verdict
        .reason()
        .is_some_and(Reason::is_resource_limit)
        || again.rests_on_limit()
        || (!agrees && again.met_a_limit());
    let comparison = if hit_limit && !withheld.is_empty() {
        Comparison::HitLoweredLimit
    } else if !agrees {
        Comparison::DifferentVerdict
    } else if again.runs.is_empty() {
        Comparison::NothingToRun
    } else if differing_runs.is_some() {
        Comparison::SameVerdict
    } else {
        Comparison::SameBytes
    };
    if differing_runs.is_some() && again.tool.engine != record.tool.engine {
        differences.push(format!(
            "engine: {} → {}",
            record.tool.engine, again.tool.engine
        ));
    }
    if differing_runs.is_some()
        && let (Some(then), Some(now)) = (&record.sandbox, &again.sandbox)
    {
        differences.extend(differences_of_holding(then, now));
    }
    Ok(VerifyResult {
        finished,
        again,
        comparison,
        differing_runs,
        differences,
    })
}

impl VerifyRequest {
    fn base_choice(&self) -> BaseChoice {
        match &self.base {
            Some(substitute) => substitute.clone(),
            None => BaseChoice::Recorded(Box::new(self.record.base.clone())),
        }
    }
}

async fn runtime_for(sandbox: &LazySandbox, request: &VerifyRequest) -> Result<Rc<Runtime>> {
    let (recorded, arch) = (request.record.platform, sandbox.get().await?.facts().arch);
    if arch != recorded && request.base.is_none() {
        return Err(usage(
            format!(
                "the record is from {recorded}, and this engine runs {arch}, \
                 so the base and compiled wheels would differ"
            ),
            "accept that by naming a base: --base official or --base local",
        ));
    }
    ready_runtime(sandbox, &request.base_choice(), request.record.python).await
}

fn refuse_other_variables(setup: &Setup, given: &[(String, String)]) -> Result<()> {
    let withheld = withheld_names(&setup.experiment);
    match given
        .iter()
        .find(|(name, _)| !withheld.contains(&name.as_str()))
    {
        Some((name, _)) => Err(usage(
            format!("the record withholds no credential called {name}"),
            "leave out that --env; to try other variables, use `probe run`",
        )),
        None => Ok(()),
    }
}

fn allowed_setup(mut setup: Setup, request: &VerifyRequest, runtime: &Runtime) -> Setup {
    setup.reuse = false;
    setup.runs = request.runs.unwrap_or(setup.runs.min(RUNS_FOR_A_BOUND));
    setup.base = request.base_choice();
    setup.experiment.base = runtime.base.family();
    setup.experiment.sandbox = setup.experiment.sandbox.capped_at(&request.ceiling);
    setup
}

fn differences_of_machine(record: &Record, runtime: &Runtime) -> Vec<String> {
    let (then, now) = (&record.base, &runtime.base);
    let mut differences = Vec::new();
    if record.platform != runtime.machine.arch {
        differences.push(format!(
            "platform: {} → {}",
            record.platform, runtime.machine.arch
        ));
    }
    if then.digest != now.digest {
        differences.push(format!("base: {then} → {now}"));
    }
    if then.python_version != now.python_version {
        differences.push(format!(
            "Python: {} → {}",
            then.python_version, now.python_version
        ));
    }
    differences
}

/// A script can meet a limit on one machine and pass it on another.
fn differences_of_holding(then: &InForce, now: &InForce) -> Vec<String> {
    let mut differences = Vec::new();
    for limit in ["memory", "cpus", "pids"] {
        let (then, now) = (then.holder_of(limit), now.holder_of(limit));
        if then != now {
            differences.push(format!("{limit} held by: {then} → {now}"));
        }
    }
    differences
}

/// With the record's lock, and other wheels of the same releases where its own do not fit.
fn locked_as(
    record: &Record,
    trial: Trial,
    runtime: Rc<Runtime>,
    differences: &mut Vec<String>,
) -> Result<LockedTrial> {
    let mut lock = record.lock.clone();
    for entry in &mut lock.0 {
        let Some(fitted) = entry.fitted_to(&runtime.machine) else {
            return Err(usage(
                format!(
                    "{} does not fit this machine, and the record knows no other wheel of it",
                    entry.file
                ),
                "verify on the record's own platform and base",
            ));
        };
        if fitted.file != entry.file {
            differences.push(format!("file: {} → {}", entry.file, fitted.file));
        }
        *entry = fitted;
        // The commit has been checked, and another git may archive it to other bytes.
        if let Some(code) = &trial.code
            && entry.name == record.package
            && entry.build_for.is_none()
        {
            entry.sha256.clone_from(&code.content.sha256);
        }
    }
    let environment = LockedEnvironment::new(runtime, lock, record.unreleased.clone());
    Ok(LockedTrial {
        likely_shared: environment.dependency_names(&record.package),
        environment,
        version: record.version.clone(),
        as_of: record.as_of,
        relaxed: record.relaxed.clone(),
        swapped: record.substitutions(),
        blocked: None,
        resolved_by: None,
        trial,
    })
}

/// The record's own system packages, or on another platform today's of the same names.
async fn add_system(
    supplier: &SystemSupplier,
    record: &Record,
    environment: &mut LockedEnvironment,
    differences: &mut Vec<String>,
) -> Result<()> {
    let (runtime, mut system) = (&environment.without_system, record.system.clone());
    if record.platform != runtime.machine.arch && system.fingerprint().is_some() {
        differences.push("system packages: chosen afresh for this platform".into());
        let unavailable =
            |blocked: Blocked| usage(blocked.detail, "verify on the record's own platform");
        system.installed = or_blocked(
            supplier
                .lock(&record.experiment.inputs.system_specs(), runtime)
                .await,
        )?
        .map_err(unavailable)?;
        if !system.to_compile.is_empty() {
            system.to_compile =
                or_blocked(supplier.lock_compiler(&system.installed, runtime).await)?
                    .map_err(unavailable)?;
        }
    }
    environment.runtime = supplier
        .lay_on(runtime, &SystemLayer::of(&system.installed))
        .await?;
    environment.system = system;
    Ok(())
}

fn first_differing_runs(recorded: &Record, again: &Record) -> Option<(Captured, Captured)> {
    for before in &recorded.runs {
        if let Some(now) = again
            .runs
            .iter()
            .find(|now| now.identity() != before.identity())
        {
            return Some((
                before.restored(&recorded.outputs),
                now.restored(&again.outputs),
            ));
        }
    }
    None
}
