//! `probe` settles bug reports about Python packages by experiment.
//!
//! docs/architecture.md says what each folder is for. Imports point one way:
//! `cli` → `mcp` → `report` → `ops` → `trial` → `sandbox` → `python` → `host` → `model`.

mod cli;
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
