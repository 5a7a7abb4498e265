//! Docker and Podman.

pub mod api;
pub mod layer_plan;
