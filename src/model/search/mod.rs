//! What to test next. Nothing here does the testing.

pub mod bisection;
pub mod commits;
#[cfg(test)]
mod culprit_tests;
pub mod culprits;
pub mod parts;
pub mod shard;
pub mod smallest_set;
