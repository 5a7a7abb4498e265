//! One operation for each command: a request in, a result out, events on the way.

pub mod audit;
pub mod bisect;
pub mod blame;
pub mod cluster_sweep;
#[cfg(test)]
mod cluster_tests;
pub mod commits;
pub mod complete;
pub mod diff;
pub mod doctor;
pub mod export;
#[cfg(test)]
pub mod fake;
pub mod gc;
pub mod list;
pub mod new;
pub mod probes;
pub mod recheck;
pub mod report;
pub mod run;
pub mod session;
pub mod shell;
pub mod source;
pub mod sweep;
#[cfg(test)]
mod tests;
pub mod triage;
pub mod verify;
pub mod worker;
pub mod worker_settings;
