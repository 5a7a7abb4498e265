//! `probe mcp`: the operations as tools for an agent, over the Model Context Protocol.

mod abridged;
mod arguments;
pub mod bounds;
mod calls;
mod check;
mod protocol;
mod requests;
mod results;
mod saved_probes;
pub mod server;
mod tools;
mod upgrade;
