//! Answers many reports, and later only those of which something is new.

pub mod answer;
pub mod folder;
pub mod operation;
