//! From the text of a bug report to its answer.

pub mod authoring;
mod environment;
pub mod in_a_folder;
pub mod operation;
mod reading_runs;
pub mod request;
mod saving;
mod screening;
mod search;
pub mod steps;
#[cfg(test)]
mod tests;
pub mod trials;
