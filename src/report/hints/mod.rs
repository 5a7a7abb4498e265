//! What to try next.

pub mod after_trial;
pub mod authors;
pub mod downloads;
pub mod near_miss;
pub mod system_names;
