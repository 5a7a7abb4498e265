//! One trial, and batches and searches of them.

pub mod batch;
pub mod change_search;
pub mod commit_search;
pub mod culprit_search;
pub mod downloads;
pub mod focus;
pub mod locked;
pub mod locker;
pub mod news_search;
pub mod own_day;
pub mod planner;
pub mod python_choice;
mod recording;
pub mod remote;
pub mod runner;
pub mod runs;
pub mod search;
pub mod series_builder;
pub mod setup;
pub mod shadowing;
pub mod system;
pub mod unreleased;
pub mod venue;
pub mod wheel_builder;
