//! Where code runs: one interface, its policy, and the engines behind it.

pub mod base_choice;
pub mod bases;
mod bytecode;
mod capture;
mod docker;
pub mod environment;
#[cfg(test)]
pub mod fake;
mod fault;
pub mod interface;
pub mod job;
pub mod login;
mod module_batch;
#[cfg(target_os = "linux")]
pub mod native;
mod notes;
pub mod open;
pub mod policy;
pub mod pull_errors;
mod runtime;
pub mod settings;
pub mod slots;
mod trace_notes;
pub mod watchdog;
pub mod wheels;
