//! An adapter for each command, or for a few that are alike.

mod backlog;
mod blame;
mod check;
pub mod dispatch;
mod export;
mod machine;
pub mod mcp;
mod probes;
mod ranges;
mod recheck;
mod reduce;
mod report;
mod run;
pub mod triage;
mod upgrade;
mod verify;
mod worker;
