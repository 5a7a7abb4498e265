//! The comment that answers a bug report, in a maintainer's words.

pub mod asking;
pub mod body;
mod lead;
mod proof;
mod table;
