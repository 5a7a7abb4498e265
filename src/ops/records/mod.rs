//! Operations on stored records.

pub mod audit;
pub mod export;
pub mod report;
pub mod verify;
