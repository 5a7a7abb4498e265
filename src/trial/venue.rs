//! Where trials are made: on this machine, or on a cluster's workers.

use anyhow::Result;
use async_trait::async_trait;

use crate::trial::batch::{Batch, run_batch};
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::Trial;

/// Wherever a trial is made, its record goes into the session's store.
#[async_trait(?Send)]
pub trait Venue {
    async fn run_one(&self, trial: Trial) -> Result<FinishedTrial>;
    async fn run_all(&self, trials: Vec<Trial>) -> Result<Batch>;
}

#[async_trait(?Send)]
impl Venue for Runner {
    async fn run_one(&self, trial: Trial) -> Result<FinishedTrial> {
        self.run(trial).await
    }

    async fn run_all(&self, trials: Vec<Trial>) -> Result<Batch> {
        run_batch(self, trials).await
    }
}
