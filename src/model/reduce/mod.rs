//! Makes a reproduction small. Nothing here runs one.

mod cuts;
pub mod header;
mod layout;
pub mod reproduction;
mod rewrites;
pub mod sameness;
pub mod search;
#[cfg(test)]
mod tests;
