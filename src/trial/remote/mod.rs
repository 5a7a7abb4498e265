//! Trials made by workers on other machines, for a client that holds the plan and the store.

mod acceptance;
mod conversation;
mod fixed_bases;
pub mod messages;
mod patience;
pub mod pool;
pub mod serving;
mod shares;
