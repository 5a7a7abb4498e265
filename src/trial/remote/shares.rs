//! Which worker has which trials still to make. A share stays with its number, whatever pod has that.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use tokio::sync::{oneshot, watch};

use crate::model::evidence::summary::Summary;
use crate::model::failure::Failure;
use crate::model::search::shard::Shard;
use crate::trial::runner::FinishedTrial;
use crate::trial::setup::Trial;

pub type TrialResult = Result<FinishedTrial, Failure>;

pub struct Task {
    pub trial: Trial,
    /// The records that stand in for it, if it locks as one of them did.
    pub stored: Vec<Summary>,
    result: Cell<Option<oneshot::Sender<TrialResult>>>,
}

#[derive(Default)]
struct Share {
    /// By the order in which they were handed out.
    tasks: BTreeMap<u64, Rc<Task>>,
    is_released: bool,
}

pub struct Shares {
    shares: RefCell<Vec<Share>>,
    next_id: Cell<u64>,
    changes: watch::Sender<()>,
}

impl Task {
    pub fn new(trial: Trial, stored: Vec<Summary>) -> (Rc<Self>, oneshot::Receiver<TrialResult>) {
        let (sender, receiver) = oneshot::channel();
        let result = Cell::new(Some(sender));
        (
            Rc::new(Self {
                trial,
                stored,
                result,
            }),
            receiver,
        )
    }

    pub fn end(&self, result: TrialResult) {
        if let Some(sender) = self.result.take() {
            let _ = sender.send(result);
        }
    }
}

impl Shares {
    pub fn new(workers: usize) -> Self {
        Self {
            shares: RefCell::new((0..workers).map(|_| Share::default()).collect()),
            next_id: Cell::new(0),
            changes: watch::Sender::default(),
        }
    }

    /// Gives each worker a run of neighbours, which share the most.
    pub fn hand_out(&self, tasks: Vec<Rc<Task>>) {
        let mut shares = self.shares.borrow_mut();
        let mut open = Vec::from_iter(shares.iter_mut().filter(|share| !share.is_released));
        let count = open.len();
        // Those that the store may have cost little, and would make the shares uneven.
        let (new, known): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|task| task.stored.is_empty());
        for kind in [known, new] {
            for (shard, share) in Shard::all(count).zip(&mut open) {
                for task in shard.part_of(&kind) {
                    share
                        .tasks
                        .insert(self.next_id.replace(self.next_id.get() + 1), task.clone());
                }
            }
        }
        drop(shares);
        self.release_idle();
    }

    /// The last to finish is kept, for the trials that confirm bounds.
    fn release_idle(&self) {
        let mut shares = self.shares.borrow_mut();
        if shares.iter().any(|share| !share.tasks.is_empty()) {
            for share in shares.iter_mut().filter(|share| share.tasks.is_empty()) {
                share.is_released = true;
            }
        }
        self.changes.send_replace(());
    }

    pub fn is_released(&self, worker: usize) -> bool {
        self.shares.borrow()[worker].is_released
    }

    /// Waits until the worker has tasks, and gives them with their ids. None means that it is released.
    pub async fn unfinished(&self, worker: usize) -> Vec<(u64, Rc<Task>)> {
        let mut changes = self.changes.subscribe();
        loop {
            let tasks = Vec::from_iter(self.shares.borrow()[worker].tasks.clone());
            if !tasks.is_empty() || self.is_released(worker) {
                return tasks;
            }
            let _ = changes.changed().await;
        }
    }

    pub fn end(&self, worker: usize, id: u64, result: TrialResult) {
        if let Some(task) = self.shares.borrow_mut()[worker].tasks.remove(&id) {
            task.end(result);
        }
        self.release_idle();
    }

    pub fn fail_all(&self, failure: &Failure) {
        for share in self.shares.borrow_mut().iter_mut() {
            for task in std::mem::take(&mut share.tasks).values() {
                task.end(Err(failure.clone()));
            }
        }
    }
}
