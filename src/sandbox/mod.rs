//! Where code runs.

pub mod capture;
pub mod docker;
