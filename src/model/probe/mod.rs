//! A probe: its script, its header and its claims.

pub mod claims;
pub mod file;
pub mod header;
pub mod script;
pub mod starter;
pub mod symptom;
