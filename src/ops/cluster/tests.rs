//! Sweeps on fake workers, which speak the real messages through pipes that a test can tap.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::task::{LocalSet, spawn_local};

use crate::host::cluster::interface::{Cluster, Connection, MEMORY_HINT, WorkerState};
use crate::host::link;
use crate::model::failure::Failure;
use crate::model::trial::record::id_of;
use crate::ops::cluster::sweep::{pythons_of_workers, sweep_on};
use crate::ops::fake::FakeMachine;
use crate::ops::releases::sweep::{SweepResult, matrix};
use crate::ops::releases::tests::{bounds, machine, sweep_of, swept};
use crate::ops::session::Session;
use crate::trial::remote::pool::Pool;
use crate::trial::remote::serving::Server;

const HISTORY: &str = "..XX!XX...X.";
const PIPE_BYTES: usize = 1 << 16;

/// It sees each of the workers' messages, may change it, and gives whether the pod lives to send it.
type Tap = dyn FnMut(&mut Value) -> bool;

#[derive(Clone)]
struct FakeCluster {
    machine: FakeMachine,
    pods: Rc<RefCell<Vec<String>>>,
    tap: Rc<RefCell<Tap>>,
}

impl FakeCluster {
    async fn pass_on(self, pod: String, from_worker: DuplexStream, mut to_client: DuplexStream) {
        let mut lines = BufReader::new(from_worker).lines();
        while let Ok(Some(mut line)) = lines.next_line().await {
            if let Ok(mut message) = serde_json::from_str(&line) {
                if !self.tap.borrow_mut()(&mut message) {
                    return self.replace(&pod);
                }
                line = message.to_string();
            }
            let _ = to_client.write_all(format!("{line}\n").as_bytes()).await;
        }
    }

    fn replace(&self, pod: &str) {
        for name in self.pods.borrow_mut().iter_mut() {
            if name == pod {
                name.push_str("-again");
            }
        }
    }
}

async fn work(machine: FakeMachine, from_client: DuplexStream, to_client: DuplexStream) {
    let (sender, mut receiver) = link::open(Box::new(from_client), Box::new(to_client));
    let server = Server::new(sender, || 0);
    let own = machine.with_no_records();
    let session = own.session_with(server.events(), false);
    server.serve(&session.runner, &mut receiver).await;
}

#[async_trait(?Send)]
impl Cluster for FakeCluster {
    async fn look(&self) -> Result<Vec<WorkerState>> {
        let pods = self.pods.borrow().clone();
        Ok(pods.into_iter().map(WorkerState::Running).collect())
    }

    async fn connect(&self, pod: &str) -> Result<Connection, String> {
        let (writer, from_client) = duplex(PIPE_BYTES);
        let (to_tap, from_worker) = duplex(PIPE_BYTES);
        let (to_client, reader) = duplex(PIPE_BYTES);
        spawn_local(work(self.machine.clone(), from_client, to_tap));
        spawn_local(self.clone().pass_on(pod.into(), from_worker, to_client));
        Ok(Connection {
            reader: Box::new(reader),
            writer: Box::new(writer),
            last_words: Box::pin(async { String::new() }),
        })
    }
}

/// One pod that lives on, while each process that is started in it is killed.
struct ShortOfMemory;

#[async_trait(?Send)]
impl Cluster for ShortOfMemory {
    async fn look(&self) -> Result<Vec<WorkerState>> {
        Ok(vec![WorkerState::Running("pod".into())])
    }

    async fn connect(&self, _: &str) -> Result<Connection, String> {
        Ok(Connection {
            reader: Box::new(tokio::io::empty()),
            writer: Box::new(tokio::io::sink()),
            last_words: Box::pin(async { "command terminated with exit code 137".into() }),
        })
    }
}

async fn on_cluster(machine: &FakeMachine, cluster: &dyn Cluster) -> Result<SweepResult> {
    let (session, request) = (machine.session(), sweep_of("app"));
    let Session {
        planner, runner, ..
    } = &session;
    let matrix = matrix(session.search_parts(), &request).await?;
    let pythons = pythons_of_workers(&matrix.planned_cells(), cluster.look().await?.len());
    let wait = Duration::from_secs(30);
    let pool = Pool::new(cluster, runner, planner.base().clone(), &pythons, wait);
    let sweeping = sweep_on(&pool, planner, runner, &request, &matrix);
    LocalSet::new().run_until(sweeping).await
}

async fn on_workers(
    machine: &FakeMachine,
    workers: usize,
    tap: impl FnMut(&mut Value) -> bool + 'static,
) -> Result<SweepResult> {
    let pods = (0..workers).map(|index| format!("pod-{index}"));
    let cluster = FakeCluster {
        machine: machine.clone(),
        pods: Rc::new(RefCell::new(pods.collect())),
        tap: Rc::new(RefCell::new(tap)),
    };
    on_cluster(machine, &cluster).await
}

fn record_in(message: &mut Value) -> Option<&mut Value> {
    message.pointer_mut("/Ended/1/Record")
}

fn app() -> FakeMachine {
    machine(HISTORY, HISTORY.len())
}

async fn assert_has_the_local_findings(result: &SweepResult) {
    let local = swept(&app().session(), "app").await;
    assert!(result.batch.failures.is_empty());
    assert_eq!(result.batch.trials.len(), HISTORY.len());
    assert_eq!(
        bounds(&result.columns[0].finding),
        bounds(&local.columns[0].finding)
    );
}

/// Has the one worker's one record changed on its way.
async fn refusal_of(change: impl Fn(&mut Value) + 'static) -> String {
    let machine = machine("X", 1);
    let tap = move |message: &mut Value| {
        record_in(message).map(&change);
        true
    };
    let mut result = on_workers(&machine, 1, tap).await.unwrap();
    assert!(machine.session().store.conclusions(None, &[]).is_empty());
    result.batch.failures.remove(0).message
}

#[tokio::test(start_paused = true)]
async fn any_number_of_workers_gives_the_local_findings() {
    for workers in [1, 2, 5, 12] {
        assert_has_the_local_findings(&on_workers(&app(), workers, |_| true).await.unwrap()).await;
    }
}

#[tokio::test(start_paused = true)]
async fn workers_lost_at_random_moments_change_no_finding_and_repeat_no_trial() {
    for seed in 0..10 {
        let (mut random, records) = (fastrand::Rng::with_seed(seed), Rc::new(RefCell::new(0)));
        let counted = records.clone();
        let tap = move |message: &mut Value| {
            let lives = random.u8(..15) > 0;
            *counted.borrow_mut() += usize::from(lives && record_in(message).is_some());
            lives
        };
        assert_has_the_local_findings(&on_workers(&app(), 3, tap).await.unwrap()).await;
        let local = app().session();
        swept(&local, "app").await;
        assert_eq!(
            records.take(),
            local.store.history("app", "p").records().len(),
            "seed {seed}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_local_sweep_stored_is_not_run_again() {
    let machine = app();
    swept(&machine.session(), "app@1.0..1.7").await;
    let result = on_workers(&machine, 2, |_| true).await.unwrap();
    assert_has_the_local_findings(&result).await;
    assert_eq!(
        result
            .batch
            .trials
            .iter()
            .filter(|trial| trial.reused)
            .count(),
        8
    );
}

#[tokio::test(start_paused = true)]
async fn a_record_that_changed_on_its_way_is_refused() {
    let refusal = refusal_of(|record| record["outcome"] = json!("not_reproduced")).await;
    assert!(
        refusal.contains("record of app 1.0 is refused"),
        "{refusal}"
    );
}

#[tokio::test(start_paused = true)]
async fn an_intact_record_of_another_trial_is_refused() {
    for (key, value, part) in [
        ("/yanked", json!(true), "release"),
        (
            "/base/digest",
            json!(format!("sha256:{}", "0".repeat(64))),
            "base",
        ),
        ("/sandbox/network", json!("bridge"), "sandbox"),
    ] {
        let refusal = refusal_of(move |record| {
            *record.pointer_mut(key).unwrap() = value.clone();
            record["id"] = json!(id_of(record));
        });
        let refusal = refusal.await;
        assert!(
            refusal.ends_with(&format!("its {part} is not the plan's")),
            "{refusal}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_of_another_release_is_not_used() {
    let tap = |message: &mut Value| {
        if message.get("Hello").is_some() {
            *message = json!({"Hello": "0.0.1"});
        }
        true
    };
    let error = on_workers(&app(), 2, tap).await.err().unwrap();
    assert!(error.to_string().contains("the workers have probe 0.0.1"));
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_keeps_being_killed_is_said_to_lack_memory() {
    let error = on_cluster(&app(), &ShortOfMemory).await.err().unwrap();
    assert_eq!(Failure::of(&error).hint, MEMORY_HINT.into());
}
