//! One operation for each command: a request in, a result out, events on the way.

pub mod audit;
pub mod bisect;
pub mod blame;
pub mod doctor;
pub mod export;
pub mod gc;
pub mod list;
pub mod new;
pub mod probes;
pub mod recheck;
pub mod report;
pub mod run;
pub mod session;
pub mod shell;
pub mod sweep;
pub mod verify;
