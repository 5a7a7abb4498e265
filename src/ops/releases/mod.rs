//! Operations that test releases.

pub mod bisect;
pub mod diff;
pub mod recheck;
pub mod run;
pub mod sweep;
#[cfg(test)]
pub mod tests;
