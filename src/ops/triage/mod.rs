//! From the text of a bug report to its answer.

mod bench;
pub mod case;
mod inquiry;
mod saving;
mod screening;
mod search;
pub mod whole;
