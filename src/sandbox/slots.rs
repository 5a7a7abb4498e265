//! How much work an engine is given at once.

use std::cell::Cell;

use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard, Semaphore, SemaphorePermit};

use crate::model::limits::GIB;

pub struct Slots {
    pub jobs: usize,
    runs: Semaphore,
    /// Apart from runs, since a build spends much of its time waiting.
    builds: Semaphore,
    /// Read by all work, and written by a run that needs the machine to itself.
    load: RwLock<()>,
    begun: Cell<u64>,
    ended: Cell<u64>,
}

pub struct Slot<'a> {
    slots: &'a Slots,
    _permit: SemaphorePermit<'a>,
    _load: RwLockReadGuard<'a, ()>,
    ended_before: u64,
}

impl Slots {
    pub fn new(jobs: Option<usize>, cpus: usize, memory: u64) -> Self {
        // One more than the cores, to fill the time that sandboxes spend starting and stopping.
        let jobs = jobs.unwrap_or((cpus + 1).min((memory / GIB).max(1) as usize));
        Self {
            jobs,
            runs: Semaphore::new(jobs),
            builds: Semaphore::new(jobs),
            load: RwLock::new(()),
            begun: Cell::new(0),
            ended: Cell::new(0),
        }
    }

    pub async fn for_run(&self) -> Slot<'_> {
        self.take(&self.runs).await
    }

    pub async fn for_build(&self) -> Slot<'_> {
        self.take(&self.builds).await
    }

    /// Waits for all other work to end, and holds new work back.
    pub async fn alone(&self) -> RwLockWriteGuard<'_, ()> {
        self.load.write().await
    }

    async fn take<'a>(&'a self, kind: &'a Semaphore) -> Slot<'a> {
        let permit = kind.acquire().await.expect("never closed");
        let load = self.load.read().await;
        self.begun.update(|count| count + 1);
        Slot {
            slots: self,
            _permit: permit,
            _load: load,
            ended_before: self.ended.get(),
        }
    }
}

impl Slot<'_> {
    /// Whether any other work has run while this slot was held.
    pub fn had_company(&self) -> bool {
        self.slots.begun.get() - self.ended_before > 1
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.slots.ended.update(|count| count + 1);
    }
}
