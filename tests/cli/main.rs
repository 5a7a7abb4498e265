//! Tests through the real binary, engine and packages. `./dev test` installs what they need.

mod attachments;
mod bases;
mod blame;
mod diff;
mod engines;
mod evidence;
mod faults;
mod indexes;
mod input;
mod laws;
mod locking;
mod machine;
mod native;
mod packaging;
mod ranges;
mod real;
mod recheck;
mod reports;
mod requirement_files;
mod sandbox;
mod shells;
mod support;
mod symptoms;
mod test_files;
mod transcripts;
