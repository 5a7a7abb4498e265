//! A Kubernetes cluster, as a place to start workers and talk to them.

mod api;
pub mod interface;
pub mod kubernetes;
pub mod manifests;
pub mod memory_kills;
mod states;
