//! The finished comment for an issue or an evidence forum.

mod body;
mod findings;
mod repeat;
mod subject;

pub use body::{AIM, Options};
pub use subject::Post;
