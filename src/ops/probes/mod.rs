//! Operations that help to write and choose probes.

pub mod choose;
pub mod complete;
pub mod from_record;
pub mod list;
pub mod new;
pub mod shell;
pub mod source;
