//! A probe: its script, its header and its claims.

pub mod attachment;
mod cel_compile;
mod cel_evaluate;
mod cel_variables;
pub mod claims;
pub mod download;
pub mod file;
pub mod form;
pub mod header;
mod header_claims;
mod header_keys;
mod header_settings;
pub mod header_table;
pub mod installs;
pub mod metering;
pub mod outline;
pub mod paths;
mod pattern_cost;
pub mod prompts;
pub mod script;
pub mod services;
pub mod stand_ins;
pub mod starter;
pub mod statements;
pub mod symptom;
pub mod transcript;
pub mod workload;
