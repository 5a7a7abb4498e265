//! Tests through the real binary, engine and packages. `./dev test` installs what they need.

mod bases;
mod blame;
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
mod sandbox;
mod support;
mod symptoms;
