//! The example in a comment, and the command that repeats its trial. A post shows the same.

pub use crate::report::repeat::command::command;
pub use crate::report::repeat::example::example;
