//! The comment that answers a bug report, in a maintainer's words.

pub mod asking;
pub mod body;
mod example;
mod opening;
mod proof;
mod table;
