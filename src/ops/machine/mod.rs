//! Operations on the engine and the cache.

pub mod doctor;
pub mod gc;
