//! `probe` settles bug reports about Python packages by experiment.
//!
//! docs/architecture.md says what each folder is for. Imports point one way:
//! `cli` → `mcp` → `report` → `ops` → `trial` → `sandbox` → `python` → `host` → `model`.

mod cli;
#[cfg(any(test, feature = "fuzzing"))]
#[doc(hidden)]
pub mod fuzzing;
mod host;
mod mcp;
mod model;
mod ops;
mod python;
mod report;
mod sandbox;
#[cfg(test)]
mod simulator;
mod trial;

pub use cli::main;
