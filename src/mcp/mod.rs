//! `probe mcp`: the operations as tools for an agent, over the Model Context Protocol.

mod arguments;
pub mod bounds;
mod protocol;
mod requests;
mod results;
pub mod server;
mod tools;
