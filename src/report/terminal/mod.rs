//! Each operation's result, as text for a person.

pub mod diff;
pub mod events;
pub mod news;
pub mod searches;
pub mod triage;
pub mod upkeep;
pub mod verify;
pub mod wrap;
