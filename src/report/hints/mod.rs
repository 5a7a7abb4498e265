//! What to try next.

pub mod after_trial;
pub mod downloads;
pub mod near_miss;
pub mod system_names;
