//! From requirements to exact files.

pub mod filter;
pub mod interface;
mod mirror;
pub mod relax;
pub mod solve;
pub mod uv;
