//! Docker and Podman. Images, tags and layers are known only here.

mod api;
mod budget;
mod layer_plan;
mod layers;
mod repository;
pub mod sandbox;
