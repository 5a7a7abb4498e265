//! How records combine into findings.

pub mod changes;
pub mod crossing;
pub mod gather;
pub mod ranges;
pub mod series;
pub mod summary;
pub mod variation;
