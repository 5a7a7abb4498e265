//! Names the dependency release that flips an outcome.

use anyhow::Result;
use jiff::SignedDuration;

use crate::host::store::Store;
use crate::model::evidence::flakiness::{Flakiness, flakiness};
use crate::model::failure::usage;
use crate::model::package::project::Release;
use crate::model::trial::experiment::{AsOf, Experiment};
use crate::model::trial::record::{Operation, Record};
use crate::model::trial::resources::Limits;
use crate::model::trial::side_trial::{Blame, Purpose};
use crate::ops::parts::SearchParts;
use crate::python::index::interface::find_project;
use crate::trial::batch::Batch;
use crate::trial::culprit_search::{CulpritSearch, Ends, NoCulprit, held_to};
use crate::trial::focus::{note_use, warn_of_displacement};
use crate::trial::locked::LockedTrial;
use crate::trial::planner::TrialRequest;
use crate::trial::runner::Runner;
use crate::trial::setup::{Setup, Trial};
use crate::trial::unreleased::Origin;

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
        /// Where their unreleased code is, if the cache no longer has it.
        origin: Option<Origin>,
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

pub async fn blame(parts: SearchParts<'_>, request: &BlameRequest) -> Result<BlameResult> {
    let ends = match request {
        BlameRequest::Dates { trial, from, to } => {
            // Both ends run on a Python of the old one's day.
            let mut dated = TrialRequest::clone(trial);
            dated.adjustments.as_of = Some(from.unwrap_or(AsOf::Release));
            let mut subject = parts.planner.only_trial(&dated, Operation::Blame).await?;
            subject.setup.experiment.as_of = *to;
            warn_of_displacement(parts.runner, &subject.setup);
            give_enough_runs(parts.store, &mut subject.setup);
            let ends = ends_at_dates(parts, subject, *from).await?;
            note_use(
                parts.runner,
                &ends.subject.setup,
                std::slice::from_ref(&ends.new.summary),
                Vec::new(),
            );
            ends
        }
        BlameRequest::Records {
            old,
            new,
            origin,
            ceiling,
            variables,
        } => {
            check_comparable(old, new)?;
            let mut setup = Setup::of(new, Operation::Blame, variables)?;
            setup.experiment.sandbox = setup.experiment.sandbox.capped_at(ceiling);
            give_enough_runs(parts.store, &mut setup);
            let code = match parts.fetcher.cached(new).filter(|_| origin.is_none()) {
                None => parts.fetcher.fetch_recorded(new, origin.as_ref()).await?,
                cached => cached,
            };
            let release = match &code {
                None => find_project(parts.index, &new.package)
                    .await?
                    .release(&new.version)?,
                Some(code) => Release {
                    version: code.version.clone(),
                    previous: None,
                    yanked: false,
                    uploaded: None,
                },
            };
            let subject = Trial {
                code,
                ..setup.on(&release)
            };
            ends_of_records(parts.runner, subject, old, new).await?
        }
    };
    let setup = ends.subject.setup.clone();
    let mut search = CulpritSearch::new(parts.index, parts.runner, ends)?;
    let mut inconclusive = Box::pin(search.find_culprits()).await?.err();
    // The search itself may have shown that its few runs prove nothing.
    if setup.runs < known_flakiness(parts.store, &setup).clean_runs_needed() {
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

fn known_flakiness(store: &Store, setup: &Setup) -> Flakiness {
    let history = store.history(&setup.experiment.package, &setup.probe.name);
    flakiness(
        history.of_question(&setup.identity().question),
        &setup.experiment,
    )
}

fn give_enough_runs(store: &Store, setup: &mut Setup) {
    let known = known_flakiness(store, setup);
    if known.is_of_the_bug() {
        setup.runs = setup.runs.max(known.runs_to_make());
    }
}

fn at_moment(subject: &Trial, moment: AsOf) -> Trial {
    let experiment = Experiment {
        as_of: Some(moment),
        ..subject.setup.experiment.clone()
    };
    subject.on_the_side(Purpose::Blame, experiment)
}

async fn ends_at_dates(parts: SearchParts<'_>, subject: Trial, from: Option<AsOf>) -> Result<Ends> {
    let (old, new) = tokio::try_join!(
        parts
            .runner
            .run(at_moment(&subject, from.unwrap_or(AsOf::Release))),
        parts.runner.run(subject.clone())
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
        && let Some(at_upload) = lock_at_upload(parts.runner, &ends.subject).await?
        && at_upload.environment.fingerprint() != ends.old.summary.environment
    {
        parts.events.note("the outcome was the same a day after the release, so the search starts from its upload");
        let earlier = parts.runner.run_locked(at_upload).await?;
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

fn check_comparable(old: &Record, new: &Record) -> Result<()> {
    let [before, after] = [old, new].map(|record| {
        let Experiment {
            code_sha256,
            workload,
            claims,
            ..
        } = &record.experiment.inputs;
        (
            &record.package,
            &record.version,
            record.python,
            code_sha256,
            workload,
            claims,
        )
    });
    if before != after || old.lock.0.is_empty() || new.lock.0.is_empty() {
        return Err(usage(
            "the two records must have locks, and be of one probe, release or commit, and Python",
            "to compare releases or commits, use `probe bisect`",
        ));
    }
    Ok(())
}

async fn ends_of_records(
    runner: &Runner,
    mut subject: Trial,
    old: &Record,
    new: &Record,
) -> Result<Ends> {
    let as_recorded = |record: &Record| {
        let mut experiment = held_to(&subject.setup.experiment, &record.lock);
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
