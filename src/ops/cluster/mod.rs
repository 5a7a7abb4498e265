//! Sweeps on Kubernetes, and their workers.

pub mod sweep;
#[cfg(test)]
mod tests;
pub mod worker;
pub mod worker_settings;
