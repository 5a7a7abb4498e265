//! A record as files that repeat it with plain Docker.

pub mod docker_flags;
pub mod files;
