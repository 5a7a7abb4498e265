//! Tests through the real binary, engine and packages. `./dev test` installs what they need.
//! A test that takes a quarter of a minute or more by itself goes in its file's module `slow`.

mod action;
mod attachments;
mod bases;
mod blame;
mod cluster_plans;
mod commits;
mod diff;
mod engines;
mod evidence;
mod faults;
mod hard_limits;
mod indexes;
mod input;
mod laws;
mod locking;
mod machine;
mod mcp;
mod native;
mod old_releases;
mod ranges;
mod real;
mod recheck;
mod reports;
mod requirement_files;
mod sandbox;
mod services;
mod shells;
mod stand_ins;
mod support;
mod symptoms;
mod system;
mod test_files;
mod transcripts;
mod triage;
