//! What an upgrade breaks, as text, a comment and a page.

pub mod account;
mod commands;
pub mod formats;
