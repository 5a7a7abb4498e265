//! Reads a bug report into experiments worth trying. A guess here chooses what to try, and never
//! what to conclude.

pub mod attempt;
pub mod attempt_result;
pub mod blocks;
pub mod commands;
pub mod draft;
pub mod errors;
pub mod list_attempts;
pub mod names;
pub mod outputs;
pub mod package_guess;
pub mod pieces;
pub mod python_text;
pub mod report;
pub mod rewrite;
pub mod roles;
pub mod scripts;
pub mod starts;
pub mod steps;
pub mod unfenced;
pub mod versions;
