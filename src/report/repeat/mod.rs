//! What a reader needs to repeat a trial with `probe`: the files to save, and the command.

pub mod command;
pub mod example;
mod saved_script;
