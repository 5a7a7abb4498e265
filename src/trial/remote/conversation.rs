//! The client's side of one connection to a worker.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::host::link::{Broken, Receiver, Sender};
use crate::model::event::Event;
use crate::model::failure::Failure;
use crate::model::package::base::Base;
use crate::model::package::python::Python;
use crate::trial::batch::MOST_FAILURES;
use crate::trial::locked::LockKey;
use crate::trial::remote::acceptance::accept;
use crate::trial::remote::fixed_bases::FixedBases;
use crate::trial::remote::messages::{Ending, Orders, Reply, Request, VERSION};
use crate::trial::remote::shares::{Shares, Task, TrialResult};
use crate::trial::runner::{FinishedTrial, Runner};

const IMAGE_HINT: &str = "name the image of this very build of probe with --worker-image";

/// What all of a sweep's conversations have in common.
pub struct Client<'a> {
    /// For its store and events.
    pub runner: &'a Runner,
    pub bases: FixedBases,
    pub shares: Shares,
    pub failures: Cell<usize>,
}

pub struct Conversation<'a> {
    pub client: &'a Client<'a>,
    pub worker: usize,
    pub sender: Sender<Request>,
    pub receiver: Receiver<Reply>,
    /// Whether any trial has ended in it.
    pub got_on: bool,
}

pub enum Stop {
    /// Another connection may do better.
    Lost(String),
    Fatal(Failure),
}

impl From<Broken> for Stop {
    fn from(Broken(why): Broken) -> Self {
        Self::Lost(why)
    }
}

fn out_of_turn() -> Stop {
    Stop::Fatal(Failure::outside(
        "a worker answered what it was not asked",
        IMAGE_HINT,
    ))
}

impl Conversation<'_> {
    /// Has the worker make its share, until it is released. `likely` is the Python that it will need.
    pub async fn hold(&mut self, likely: Python) -> Result<(), Stop> {
        let Reply::Hello(version) = self.next_reply().await? else {
            return Err(out_of_turn());
        };
        if version != VERSION {
            let message = format!("the workers have probe {version}, and this is {VERSION}");
            return Err(Stop::Fatal(Failure::outside(message, IMAGE_HINT)));
        }
        if self.client.bases.any().is_none() {
            self.fixed_base(likely).await?;
        }
        loop {
            let tasks = self.client.shares.unfinished(self.worker).await;
            if tasks.is_empty() {
                self.sender.send(&Request::Finish);
                // It closes the connection once it has told its pod.
                while self.receiver.receive().await.is_ok() {}
                return Ok(());
            }
            self.run(tasks).await?;
        }
    }

    /// Passes on what the worker says on the way.
    async fn next_reply(&mut self) -> Result<Reply, Stop> {
        let events = &self.client.runner.events;
        loop {
            match self.receiver.receive().await? {
                Reply::Preparing(text) => {
                    events.preparing(format!("worker {}: {text}", self.worker))
                }
                Reply::Note(text) => events.note(text),
                Reply::Warning(text) => events.warn(text),
                Reply::Failed(failure) => return Err(Stop::Fatal(on_a_worker(failure))),
                reply => return Ok(reply),
            }
        }
    }

    async fn fixed_base(&mut self, python: Python) -> Result<Base, Stop> {
        let bases = &self.client.bases;
        // The first answer may be passed over, if `auto` was decided meanwhile.
        for _ in 0..2 {
            if let Some(base) = bases.of(python) {
                return Ok(base);
            }
            self.sender
                .send(&Request::ReadyBase(bases.to_ask_for(), python));
            let Reply::Base(base) = self.next_reply().await? else {
                return Err(out_of_turn());
            };
            bases.offer(python, base);
        }
        bases.of(python).ok_or_else(out_of_turn)
    }

    async fn run(&mut self, tasks: Vec<(u64, Rc<Task>)>) -> Result<(), Stop> {
        let Client { runner, bases, .. } = self.client;
        let mut orders = Orders::default();
        for (_, task) in &tasks {
            let base = self.fixed_base(task.trial.setup.experiment.python).await?;
            let stored = task.stored.iter().map(LockKey::of).collect();
            orders.add(&task.trial, bases.exactly(&base), stored);
        }
        self.sender.send(&Request::Run(orders));
        let mut open = BTreeMap::from_iter(tasks.into_iter().enumerate());
        while !open.is_empty() {
            match self.next_reply().await? {
                Reply::Reached(number, stage) => {
                    if let Some((_, task)) = open.get(&number) {
                        runner.events.emit(Event::Reached(task.trial.name(), stage));
                    }
                }
                Reply::Ended(number, ending) => {
                    let (id, task) = open.remove(&number).ok_or_else(out_of_turn)?;
                    self.got_on = true;
                    self.end(id, &task, self.result_of(&task, ending))?;
                }
                _ => return Err(out_of_turn()),
            }
        }
        Ok(())
    }

    fn result_of(&self, task: &Task, ending: Ending) -> TrialResult {
        let Client { runner, bases, .. } = self.client;
        let name = task.trial.name();
        let refuse = |why: &str| {
            let message = format!(
                "a worker's record of {} {} is refused: {why}",
                name.package, name.version
            );
            Failure::outside(message, IMAGE_HINT)
        };
        let (summary, reused) = match ending {
            Ending::Failed(failure) => return Err(on_a_worker(failure)),
            Ending::AlreadyStored(position) => {
                let stored = task.stored.get(position);
                (
                    stored
                        .ok_or_else(|| refuse("the store does not have it"))?
                        .clone(),
                    true,
                )
            }
            Ending::Record(json) => {
                let base = bases
                    .of(name.python)
                    .expect("it was fixed before the order");
                let record = accept(json, &task.trial, &base).map_err(|why| refuse(&why))?;
                (
                    runner
                        .store
                        .add(record)
                        .map_err(|error| Failure::of(&error))?,
                    false,
                )
            }
        };
        Ok(FinishedTrial { summary, reused })
    }

    fn end(&self, id: u64, task: &Task, result: TrialResult) -> Result<(), Stop> {
        let Client {
            runner,
            shares,
            failures,
            ..
        } = self.client;
        let trial = task.trial.name();
        shares.end(self.worker, id, result.clone());
        match result {
            Ok(FinishedTrial { summary, reused }) => {
                let summary = Box::new(summary);
                runner.events.emit(Event::Finished {
                    trial,
                    summary,
                    reused,
                });
            }
            Err(failure) => {
                runner.events.emit(Event::Failed(trial));
                failures.update(|count| count + 1);
                // A worker gives up at this count too, and would answer no more.
                if failures.get() >= MOST_FAILURES {
                    return Err(Stop::Fatal(failure));
                }
            }
        }
        Ok(())
    }
}

fn on_a_worker(failure: Failure) -> Failure {
    Failure {
        message: format!("on a worker: {}", failure.message),
        ..failure
    }
}
