//! The outside world, a module each. No code from a package or a probe runs here.

pub mod base;
pub mod cache;
pub mod catalogue;
pub mod engine;
pub mod files;
pub mod git;
pub mod http;
pub mod index;
pub mod layer;
pub mod resolver;
pub mod source;
pub mod store;
pub mod wheel;

/// Runs file and CPU work away from the tasks that drain containers.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(value) => value,
        Err(error) => std::panic::resume_unwind(error.into_panic()),
    }
}

/// A variable of the host's environment, unless it is empty.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

/// 128 bits that no other process can guess.
pub fn random_token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has randomness");
    hex::encode(bytes)
}
