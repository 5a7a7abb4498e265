//! Many trials at once, with the work that their environments share done once.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use futures_util::{StreamExt, stream};

use crate::model::event::{Event, TrialName};
use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::sandbox::interface::Sandbox;
use crate::trial::locked::LockedTrial;
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::Trial;

/// Trials are locked this many at a time: enough to see what they share, few enough to start soon.
const WINDOW: usize = 32;
/// After this many faults the rest would only fail too.
pub const MOST_FAILURES: usize = 3;

#[derive(Default)]
pub struct Batch {
    /// In the order asked for.
    pub trials: Vec<FinishedTrial>,
    /// What kept trials from leaving a record.
    pub failures: Vec<Failure>,
}

impl Batch {
    /// Puts a longer trial in the place of a first one.
    pub fn replace(&mut self, first: &Summary, longer: FinishedTrial) {
        match self
            .trials
            .iter_mut()
            .find(|trial| trial.summary.id == first.id)
        {
            Some(replaced) => *replaced = longer,
            None => self.trials.push(longer),
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.trials.extend(other.trials);
        self.failures.extend(other.failures);
    }
}

/// A value with its place in the order asked for.
type Numbered<T> = (usize, T);

/// Hears of each trial of a batch, by its place in the order asked for.
pub trait BatchListener {
    /// Whether a trial is still to be finished, now that its lock is known.
    fn is_wanted(&self, _number: usize, _locked: &LockedTrial) -> bool {
        true
    }

    fn ended(&self, number: usize, result: Result<FinishedTrial, Failure>);
}

#[derive(Default)]
struct Collector {
    finished: RefCell<BTreeMap<usize, FinishedTrial>>,
    failures: RefCell<Vec<Failure>>,
}

impl BatchListener for Collector {
    fn ended(&self, number: usize, result: Result<FinishedTrial, Failure>) {
        match result {
            Ok(finished) => drop(self.finished.borrow_mut().insert(number, finished)),
            Err(failure) => self.failures.borrow_mut().push(failure),
        }
    }
}

struct Scheduler<'a> {
    runner: &'a Runner,
    sandbox: Rc<dyn Sandbox>,
    listener: &'a dyn BatchListener,
    failures: Cell<usize>,
}

pub async fn run_batch(runner: &Runner, trials: Vec<Trial>) -> Result<Batch> {
    let collector = Collector::default();
    run_each(runner, trials, &collector).await?;
    Ok(Batch {
        trials: collector.finished.into_inner().into_values().collect(),
        failures: collector.failures.into_inner(),
    })
}

/// After [`MOST_FAILURES`], the listener hears of no trial that had not begun.
pub async fn run_each(
    runner: &Runner,
    trials: Vec<Trial>,
    listener: &dyn BatchListener,
) -> Result<()> {
    let scheduler = Scheduler {
        runner,
        sandbox: runner.sandbox.get().await?,
        listener,
        failures: Cell::new(0),
    };
    runner
        .events
        .emit(Event::Planned(trials.iter().map(Trial::name).collect()));
    let windows = stream::iter(trials).enumerate().chunks(WINDOW);
    let locked = windows
        .then(|window| scheduler.lock_window(window))
        .flat_map(stream::iter);
    Box::pin(locked.for_each_concurrent(scheduler.at_once(), |trial| scheduler.finish(trial)))
        .await;
    Ok(())
}

impl Scheduler<'_> {
    /// One more than can run, so that the next is always being made ready.
    fn at_once(&self) -> usize {
        self.sandbox.facts().slots.jobs + 1
    }

    fn has_given_up(&self) -> bool {
        self.failures.get() >= MOST_FAILURES
    }

    fn fail(&self, number: usize, trial: TrialName, error: &anyhow::Error) {
        self.failures.update(|count| count + 1);
        self.listener.ended(number, Err(Failure::of(error)));
        self.runner.events.emit(Event::Failed(trial));
    }

    /// Locks the trials, and gives them in the order that suits the engine.
    async fn lock_window(&self, window: Vec<Numbered<Trial>>) -> Vec<Numbered<LockedTrial>> {
        let locking = stream::iter(window).map(|trial| self.lock(trial));
        let results: Vec<_> = locking.buffer_unordered(self.at_once()).collect().await;
        let in_order: BTreeMap<_, _> = results.into_iter().flatten().collect();
        let (mut ordered, mut to_run, mut specs) = (Vec::new(), Vec::new(), Vec::new());
        for (number, locked) in in_order {
            if locked.blocked.is_some() || self.runner.reusable(&locked).is_some() {
                ordered.push((number, locked));
            } else {
                specs.push(self.runner.spec(&locked));
                to_run.push(Some((number, locked)));
            }
        }
        for position in self.sandbox.prepare_together(&specs).await {
            ordered.extend(to_run[position].take());
        }
        ordered
    }

    async fn lock(&self, (number, trial): Numbered<Trial>) -> Option<Numbered<LockedTrial>> {
        if self.has_given_up() {
            return None;
        }
        let name = trial.name();
        match self.runner.lock(trial).await {
            Ok(locked) if self.listener.is_wanted(number, &locked) => Some((number, locked)),
            Ok(_) => None,
            Err(error) => {
                self.fail(number, name, &error);
                None
            }
        }
    }

    async fn finish(&self, (number, locked): Numbered<LockedTrial>) {
        if self.has_given_up() {
            return;
        }
        let name = locked.trial.name();
        match self.runner.finish(locked).await {
            Ok(finished) => self.listener.ended(number, Ok(finished)),
            Err(error) => self.fail(number, name, &error),
        }
    }
}
