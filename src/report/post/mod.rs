//! The finished comment for an issue or an evidence forum.

mod body;
mod findings;
pub mod json;
mod repeat;
mod subject;

pub use body::{AIM, Options};
pub use subject::Post;
