//! `probe` settles bug reports about Python packages by experiment.
//!
//! | module | job |
//! |---|---|
//! | `model` | pure data and logic: targets, probes, verdicts, records, ranges, searches |
//! | `host` | the outside: index, resolver, git, cache, store and container engine |
//! | `lab` | joins those into trials and commands, and emits events |
//! | `report` | pure: records in, text out |
//! | `cli` | arguments, progress and exit codes; the only printer |
//!
//! Imports point one way: `cli` → `lab` → `host` → `model`, and `cli` → `report` → `model`.
//! `guest/` holds the Python programs that run inside containers.

mod cli;
mod host;
mod lab;
mod model;
mod python;
mod report;
mod sandbox;

pub use cli::main;
