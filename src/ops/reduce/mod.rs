//! Makes a reproduction small, by trying smaller ones on a release that has the bug and one that lacks it.

mod candidate_runs;
pub mod of_a_report;
pub mod operation;
mod preparation;
pub mod shrinking;
