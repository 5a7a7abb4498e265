//! How records combine into findings. docs/evidence.md gives the rules.

pub mod assumption;
pub mod author;
pub mod behaviours;
pub mod cell;
pub mod changes;
pub mod commit_change;
pub mod common_limits;
pub mod course;
pub mod crossing;
pub mod finding;
pub mod flakiness;
pub mod gather;
pub mod history;
pub mod identity;
pub mod note;
pub mod ranges;
pub mod series;
pub mod shortfall;
pub mod standing_commits;
pub mod steady_output;
pub mod stretch;
pub mod summary;
pub mod triaged;
pub mod variation;
