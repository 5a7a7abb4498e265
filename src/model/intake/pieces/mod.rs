//! Finds what a report holds: code, output, errors, files and versions.

pub mod blocks;
pub mod cut;
mod delimited;
pub mod errors;
mod heredocs;
pub mod names;
pub mod outputs;
pub mod python_text;
pub mod quotations;
pub mod report;
pub mod roles;
pub mod setup;
pub mod steps;
mod unfenced;
pub mod versions;
