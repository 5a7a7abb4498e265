//! The user's own project: its tests as a probe, and what an upgrade does to them.

mod changed_tests;
mod culprit_commits;
pub mod ends;
mod mixtures;
pub mod request;
pub mod result;
pub mod upgrade;
