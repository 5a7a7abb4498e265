//! Packages as data: targets, releases, requirements, locks, and the base that they go on.

pub mod base;
pub mod lock;
pub mod project;
pub mod python;
pub mod requirement;
pub mod tags;
pub mod target;
