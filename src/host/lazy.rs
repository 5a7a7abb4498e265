//! A part that is set up when it is first needed.

use anyhow::Result;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, Shared};

use crate::model::failure::Failure;

/// A failure is kept too, so that many trials wait for it only once.
#[derive(Clone)]
pub struct Lazy<T>(Shared<LocalBoxFuture<'static, Result<T, Failure>>>);

impl<T: Clone + 'static> Lazy<T> {
    pub fn new(set_up: impl Future<Output = Result<T>> + 'static) -> Self {
        let classified = async { set_up.await.map_err(|error| Failure::of(&error)) };
        Self(classified.boxed_local().shared())
    }

    pub async fn get(&self) -> Result<T> {
        Ok(self.0.clone().await?)
    }

    /// The part, if something has needed it and it could be set up.
    pub fn if_ready(&self) -> Option<&T> {
        self.0.peek()?.as_ref().ok()
    }
}
