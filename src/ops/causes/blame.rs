//! Names the dependency release that flips an outcome.

use anyhow::Result;
use jiff::SignedDuration;

use crate::host::store::Store;
use crate::model::evidence::flakiness::{Flakiness, flakiness};
use crate::model::evidence::ranges::RUNS_FOR_A_BOUND;
use crate::model::failure::usage;
use crate::model::trial::experiment::{AsOf, Experiment};
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::resources::Limits;
use crate::model::trial::side_trial::{Blame, Purpose};
use crate::python::index::interface::{LazyIndex, find_project};
use crate::trial::batch::Batch;
use crate::trial::culprit_search::{CulpritSearch, Ends, NoCulprit, held_to};
use crate::trial::focus::{note_use, warn_of_displacement};
use crate::trial::locked::LockedTrial;
use crate::trial::planner::{Planner, TrialRequest};
use crate::trial::runner::Runner;
use crate::trial::setup::{Setup, Trial};

pub enum BlameRequest {
    /// The dependencies of two moments: by default, the release's own day and today.
    Dates {
        trial: Box<TrialRequest>,
        from: Option<AsOf>,
        to: Option<AsOf>,
    },
    /// The locks of two records, each run again within `ceiling`.
    Records {
        old: Box<Record>,
        new: Box<Record>,
        ceiling: Limits,
        /// The credentials that the records withhold.
        variables: Vec<(String, String)>,
    },
}

pub struct BlameResult {
    /// The trials with the old and the new dependencies come first.
    pub batch: Batch,
    /// The outcomes, and as much as was found.
    pub blame: Blame,
    /// Why no constraint was proved.
    pub inconclusive: Option<NoCulprit>,
}

pub async fn blame(
    planner: &Planner,
    runner: &Runner,
    request: &BlameRequest,
) -> Result<BlameResult> {
    let ends = match request {
        BlameRequest::Dates { trial, from, to } => {
            // Both ends run on a Python of the old one's day.
            let mut dated = TrialRequest::clone(trial);
            dated.adjustments.as_of = Some(from.unwrap_or(AsOf::Release));
            let mut subject = planner.only_trial(&dated, Operation::Blame).await?;
            subject.setup.experiment.as_of = *to;
            warn_of_displacement(runner, &subject.setup);
            give_enough_runs(&runner.store, &mut subject.setup);
            let ends = ends_at_dates(runner, subject, *from).await?;
            note_use(
                runner,
                &ends.subject.setup,
                std::slice::from_ref(&ends.new.summary),
                Vec::new(),
            );
            ends
        }
        BlameRequest::Records {
            old,
            new,
            ceiling,
            variables,
        } => ends_of_records(&planner.index, runner, old, new, ceiling, variables).await?,
    };
    let setup = ends.subject.setup.clone();
    let mut search = CulpritSearch::new(&planner.index, runner, ends)?;
    let mut inconclusive = Box::pin(search.find_culprits()).await?.err();
    // The search itself may have shown that its few runs prove nothing.
    if needs_more_runs(&runner.store, &setup) {
        inconclusive = Some(NoCulprit::Conditional);
    }
    if inconclusive == Some(NoCulprit::Conditional) {
        search.blame.culprits.clear();
    }
    Ok(BlameResult {
        batch: search.batch,
        blame: search.blame,
        inconclusive,
    })
}

fn needs_more_runs(store: &Store, setup: &Setup) -> bool {
    let history = store.history(&setup.experiment.package, &setup.probe.name);
    let known = flakiness(
        history.of_question(&setup.identity().question),
        &setup.experiment,
    );
    known == Flakiness::Bug && setup.runs < RUNS_FOR_A_BOUND
}

fn give_enough_runs(store: &Store, setup: &mut Setup) {
    if needs_more_runs(store, setup) {
        setup.runs = RUNS_FOR_A_BOUND;
    }
}

fn at_moment(subject: &Trial, moment: AsOf) -> Trial {
    let experiment = Experiment {
        as_of: Some(moment),
        ..subject.setup.experiment.clone()
    };
    subject.on_the_side(Purpose::Blame, experiment)
}

async fn ends_at_dates(runner: &Runner, subject: Trial, from: Option<AsOf>) -> Result<Ends> {
    let (old, new) = tokio::try_join!(
        runner.run(at_moment(&subject, from.unwrap_or(AsOf::Release))),
        runner.run(subject.clone())
    )?;
    let mut ends = Ends {
        subject,
        old,
        new,
        passed_over: None,
    };
    let agree = ends.old.summary.outcome_with_reason() == ends.new.summary.outcome_with_reason();
    // The break may have come within the release's first day.
    if from.is_none()
        && agree
        && let Some(at_upload) = lock_at_upload(runner, &ends.subject).await?
        && at_upload.environment.fingerprint() != ends.old.summary.environment
    {
        runner.events.note("the outcome was the same a day after the release, so the search starts from its upload");
        let earlier = runner.run_locked(at_upload).await?;
        ends.passed_over = Some(std::mem::replace(&mut ends.old, earlier));
    }
    Ok(ends)
}

async fn lock_at_upload(runner: &Runner, subject: &Trial) -> Result<Option<LockedTrial>> {
    let Some(uploaded) = subject.release.uploaded else {
        return Ok(None);
    };
    // Its siblings may need an hour to arrive.
    for hours in [0, 1] {
        let moment = AsOf::Moment(uploaded.checked_add(SignedDuration::from_hours(hours))?);
        let locked = runner
            .lock_preferring(at_moment(subject, moment), Vec::new())
            .await?;
        if locked.blocked.is_none() {
            return Ok(Some(locked));
        }
    }
    Ok(None)
}

fn are_comparable(old: &Record, new: &Record) -> bool {
    let has_release_lock =
        |record: &Record| record.unreleased.is_none() && !record.lock.0.is_empty();
    has_release_lock(old)
        && has_release_lock(new)
        && (&old.package, &old.version, old.python) == (&new.package, &new.version, new.python)
        && old.experiment.inputs.code_sha256 == new.experiment.inputs.code_sha256
        && old.experiment.inputs.workload == new.experiment.inputs.workload
        && old.probe.claims == new.probe.claims
}

async fn ends_of_records(
    index: &LazyIndex,
    runner: &Runner,
    old: &Record,
    new: &Record,
    ceiling: &Limits,
    variables: &[(String, String)],
) -> Result<Ends> {
    if !are_comparable(old, new) {
        return Err(usage(
            "the two records must have locks, and be of one probe, release and Python",
            "to compare releases, use `probe bisect`",
        ));
    }
    let mut setup = Setup::of(new, Operation::Blame, variables)?;
    setup.experiment.sandbox = setup.experiment.sandbox.capped_at(ceiling);
    give_enough_runs(&runner.store, &mut setup);
    let mut subject = setup.on(&find_project(index, &new.package)
        .await?
        .release(&new.version)?);
    let as_recorded = |record: &Record| {
        let mut experiment = held_to(&setup.experiment, &record.lock);
        experiment
            .requirements
            .clone_from(&record.experiment.inputs.requirements);
        runner.run(subject.on_the_side(Purpose::Blame, experiment))
    };
    let (old_trial, new_trial) = tokio::try_join!(as_recorded(old), as_recorded(new))?;
    // What either record asked for is wanted throughout, at whatever version is being tried.
    let experiment = &mut subject.setup.experiment;
    experiment.requirements.clear();
    experiment.constraints.clear();
    for record in [old, new] {
        for requirement in &record.experiment.inputs.requirements {
            experiment.require([&requirement.unbounded()]);
        }
    }
    Ok(Ends {
        subject,
        old: old_trial,
        new: new_trial,
        passed_over: None,
    })
}
