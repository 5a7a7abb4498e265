//! The engine's API. The only user of bollard.

pub mod client;
pub mod connect;
mod container;
mod definition;
mod endpoint;
mod errors;
pub mod images;
mod podman;
mod ssh;
mod terminal;
