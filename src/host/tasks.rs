//! Work that must stay off the thread that schedules trials.

use std::sync::Arc;

use crate::host::blob::Blob;
use crate::host::cache::Cache;

/// Runs file and CPU work away from the tasks that drain containers.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// A file from the cache. Checking its hash can take a while.
pub async fn cached_blob(cache: &Arc<Cache>, sha256: Option<String>) -> Option<Blob> {
    let (cache, sha256) = (cache.clone(), sha256?);
    blocking(move || cache.blob(&sha256)).await
}
