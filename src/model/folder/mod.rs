//! The user's own project: what its files declare, and what its tests did.

pub mod declared;
mod poetry;
pub mod pyproject;
pub mod setup_files;
pub mod source;
pub mod suite_run;
