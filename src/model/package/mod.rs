//! Packages as data: targets, releases, requirements, locks, and the base that they go on.

pub mod base;
pub mod import_names;
pub mod lock;
pub mod lock_files;
pub mod project;
pub mod python;
pub mod release_tags;
pub mod repository_links;
pub mod requirement;
pub mod requirement_list;
pub mod system;
pub mod tags;
pub mod target;
