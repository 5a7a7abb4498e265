//! A cluster's workers as a venue: one connection to each, made again whenever its pod is replaced.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::{join_all, try_join_all};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::host::cluster::interface::{Cluster, Connection, MEMORY_HINT, WorkerState, was_killed};
use crate::host::link;
use crate::model::event::Event;
use crate::model::failure::Failure;
use crate::model::package::base::Base;
use crate::model::package::python::Python;
use crate::sandbox::base_choice::BaseChoice;
use crate::trial::batch::Batch;
use crate::trial::remote::conversation::{Client, Conversation, Stop};
use crate::trial::remote::fixed_bases::FixedBases;
use crate::trial::remote::patience::Patience;
use crate::trial::remote::shares::{Shares, Task};
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::Trial;
use crate::trial::venue::Venue;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// In a row, to one pod that the cluster says is running, with no trial finished. The pauses
/// between them add up to more than a cluster takes to notice a lost node.
const MOST_CONNECTIONS: u32 = 7;

struct Worker {
    /// The Python that its share is likely to start with.
    python: Python,
    /// Its pod, while that is running.
    pod: watch::Sender<Option<String>>,
}

pub struct Pool<'a> {
    cluster: &'a dyn Cluster,
    client: Client<'a>,
    workers: Vec<Worker>,
    wait_for_room: Duration,
    /// Why no more trials can be made.
    stopped: watch::Sender<Option<Failure>>,
}

impl<'a> Pool<'a> {
    /// `pythons` has one for each worker.
    pub fn new(
        cluster: &'a dyn Cluster,
        runner: &'a Runner,
        base: BaseChoice,
        pythons: &[Python],
        wait_for_room: Duration,
    ) -> Self {
        let worker = |python: &Python| Worker {
            python: *python,
            pod: watch::Sender::default(),
        };
        Self {
            cluster,
            client: Client {
                runner,
                bases: FixedBases::new(base),
                shares: Shares::new(pythons.len()),
                failures: Cell::new(0),
            },
            workers: pythons.iter().map(worker).collect(),
            wait_for_room,
            stopped: watch::Sender::default(),
        }
    }

    /// Trials are made only while this runs.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            result = work => result,
            never = self.attend() => match never {},
        }
    }

    /// Waits until a worker has shown that it can make a sandbox, and gives the base that it used.
    pub async fn first_base(&self) -> Result<Base> {
        let mut stopped = self.stopped.subscribe();
        tokio::select! {
            base = self.client.bases.first() => Ok(base),
            failure = stopped.wait_for(Option::is_some) => {
                Err(failure?.clone().expect("it was waited for").into())
            }
        }
    }

    pub fn bases(&self) -> BTreeMap<Python, Base> {
        self.client.bases.all()
    }

    async fn attend(&self) -> std::convert::Infallible {
        let workers = try_join_all((0..self.workers.len()).map(|worker| self.attend_to(worker)));
        if let Err(failure) = tokio::try_join!(self.follow_pods(), workers) {
            self.client.shares.fail_all(&failure);
            self.stopped.send_replace(Some(failure));
        }
        std::future::pending().await
    }

    /// Ends only with a failure.
    async fn follow_pods(&self) -> Result<(), Failure> {
        let mut patience = Patience::new(self.wait_for_room);
        loop {
            let states = self
                .cluster
                .look()
                .await
                .map_err(|error| Failure::of(&error))?;
            let mut needed = Vec::new();
            for (worker, state) in states.into_iter().enumerate() {
                let pod = match &state {
                    WorkerState::Running(pod) => Some(pod.clone()),
                    WorkerState::Waiting(..) => None,
                };
                let before = self.workers[worker].pod.send_replace(pod.clone());
                if self.client.shares.is_released(worker) {
                    continue;
                }
                if let Some(lost) = before.filter(|before| Some(before) != pod.as_ref()) {
                    self.client.runner.events.note(format!(
                        "the worker {lost} is gone; its replacement will make its unfinished trials"
                    ));
                }
                needed.push((worker, state));
            }
            patience.check(&needed, &self.client.runner.events)?;
            sleep(LOOK_EVERY).await;
        }
    }

    /// Ends when the worker has been told that its share is done.
    async fn attend_to(&self, worker: usize) -> Result<(), Failure> {
        let mut pods = self.workers[worker].pod.subscribe();
        let (mut last_pod, mut fruitless, mut kills) = (String::new(), 0, 0);
        loop {
            let running = pods.wait_for(Option::is_some).await;
            let pod = running.ok().and_then(|pod| pod.clone()).unwrap_or_default();
            if pod != last_pod {
                (last_pod, fruitless, kills) = (pod.clone(), 0, 0);
            }
            let is_gone = |now: &Option<String>| now.as_ref() != Some(&pod);
            let why = tokio::select! {
                ended = self.converse(worker, &pod, &mut fruitless) => match ended {
                    Ok(()) => return Ok(()),
                    Err(Stop::Fatal(failure)) => return Err(failure),
                    Err(Stop::Lost(why)) => why,
                },
                _ = pods.wait_for(is_gone) => continue,
            };
            self.client
                .runner
                .events
                .detail(format!("lost the connection to {pod}: {why}"));
            fruitless += 1;
            kills += u32::from(was_killed(&why));
            // Once may be the pod's own end. In a pod that lives on, it is the kernel.
            if kills > 1 {
                let message = format!(
                    "the worker {pod} is killed again and again, as happens when it is out of memory"
                );
                return Err(Failure::outside(message, MEMORY_HINT));
            }
            if fruitless < MOST_CONNECTIONS {
                let _ = timeout(
                    Duration::from_secs(1 << (fruitless - 1)),
                    pods.wait_for(is_gone),
                )
                .await;
            } else if self.client.shares.is_released(worker) {
                return Ok(());
            } else {
                return Err(Failure::outside(
                    format!("cannot keep a connection to the worker {pod}: {why}"),
                    "check --worker-image, and that `kubectl exec` works in this namespace",
                ));
            }
        }
    }

    async fn converse(&self, worker: usize, pod: &str, fruitless: &mut u32) -> Result<(), Stop> {
        let Connection {
            reader,
            writer,
            last_words,
        } = self.cluster.connect(pod).await.map_err(Stop::Lost)?;
        let (sender, receiver) = link::open(reader, writer);
        let mut conversation = Conversation {
            client: &self.client,
            worker,
            sender,
            receiver,
            got_on: false,
        };
        let ended = conversation.hold(self.workers[worker].python).await;
        if conversation.got_on {
            *fruitless = 0;
        }
        let Err(Stop::Lost(why)) = ended else {
            return ended;
        };
        Err(Stop::Lost(match timeout(LOOK_EVERY, last_words).await {
            Ok(words) if !words.is_empty() => format!("{why}: {words}"),
            _ => why,
        }))
    }
}

#[async_trait(?Send)]
impl Venue for Pool<'_> {
    async fn run_one(&self, trial: Trial) -> Result<FinishedTrial> {
        let mut batch = self.run_all(vec![trial]).await?;
        batch
            .trials
            .pop()
            .ok_or_else(|| batch.failures.remove(0).into())
    }

    async fn run_all(&self, trials: Vec<Trial>) -> Result<Batch> {
        let Client { runner, shares, .. } = &self.client;
        runner
            .events
            .emit(Event::Planned(trials.iter().map(Trial::name).collect()));
        let (mut tasks, mut results) = (Vec::new(), Vec::new());
        for trial in trials {
            let stored = runner.reusable_if_locked_alike(&trial, &trial.release.version);
            let (task, result) = Task::new(trial, stored);
            tasks.push(task);
            results.push(result);
        }
        shares.hand_out(tasks);
        if let Some(failure) = &*self.stopped.borrow() {
            shares.fail_all(failure);
        }
        let mut batch = Batch::default();
        for result in join_all(results).await {
            match result? {
                Ok(finished) => batch.trials.push(finished),
                Err(failure)
                    if batch
                        .failures
                        .iter()
                        .any(|known| known.message == failure.message) => {}
                Err(failure) => batch.failures.push(failure),
            }
        }
        Ok(batch)
    }
}
