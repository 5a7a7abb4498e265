//! Sentences that several formats share.

pub mod assumption_words;
pub mod behaviour_words;
pub mod cause_words;
pub mod commit_words;
pub mod differences;
pub mod experiment_words;
pub mod range_words;
pub mod reduction_words;
pub mod requests;
pub mod words;
