//! Operations that look for what caused a change.

pub mod blame;
pub mod commits;
