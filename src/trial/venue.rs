//! Where trials are made: on this machine, or on a cluster's workers.

use anyhow::Result;
use async_trait::async_trait;

use crate::model::evidence::summary::Summary;
use crate::model::package::requirement::Requirement;
use crate::trial::batch::{Batch, run_batch};
use crate::trial::runner::{FinishedTrial, Runner};
use crate::trial::setup::Trial;

/// Wherever a trial is made, its record goes into the session's store.
#[async_trait(?Send)]
pub trait Venue {
    async fn run_one(&self, trial: Trial) -> Result<FinishedTrial>;
    async fn run_all(&self, trials: Vec<Trial>) -> Result<Batch>;

    /// A second trial beside `first`. `None` where its environment can no longer be had.
    async fn run_again(&self, trial: Trial, _first: &Summary) -> Result<Option<FinishedTrial>> {
        self.run_one(trial).await.map(Some)
    }
}

#[async_trait(?Send)]
impl Venue for Runner {
    async fn run_one(&self, trial: Trial) -> Result<FinishedTrial> {
        self.run(trial).await
    }

    async fn run_all(&self, trials: Vec<Trial>) -> Result<Batch> {
        run_batch(self, trials).await
    }

    async fn run_again(&self, trial: Trial, first: &Summary) -> Result<Option<FinishedTrial>> {
        let pins = first
            .dependencies
            .iter()
            .map(|(name, version)| Requirement::pin(name, version));
        let locked = self.lock_preferring(trial, pins.collect()).await?;
        if locked.environment.fingerprint() != first.environment {
            return Ok(None);
        }
        self.run_locked(locked).await.map(Some)
    }
}
