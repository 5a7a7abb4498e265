//! One operation for each command: a request in, a result out, events on the way.

pub mod backlog;
pub mod causes;
pub mod check;
pub mod cluster;
#[cfg(test)]
pub mod fake;
pub mod machine;
pub mod parts;
pub mod probes;
pub mod project;
pub mod records;
pub mod reduce;
pub mod releases;
pub mod session;
pub mod triage;
