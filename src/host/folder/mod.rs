//! Reads the user's own project, and packs it for the sandbox. Nothing in it is run or changed.

pub mod archives;
pub mod checkout;
pub mod copy;
pub mod files;
pub mod needs;
pub mod project;
mod requirement_files;
