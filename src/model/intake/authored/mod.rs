//! Examples that are not the report's own, and how they are held to its symptom.

pub mod doubts;
pub mod example;
pub mod prompt;
mod quote;
pub mod readings;
pub mod reply;
