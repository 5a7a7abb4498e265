//! Reads a bug report into experiments worth trying. A guess here chooses what to try, and never
//! what to conclude.

pub mod authored;
pub mod pieces;
pub mod readings;
pub mod sources;
pub mod trying;
