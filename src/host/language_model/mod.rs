//! Speaks to a language model. The only user of genai.

pub mod client;
pub mod provider;
mod refusal;
