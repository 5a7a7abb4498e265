//! One pure function from the records and notes of a probe to all that may be said of it.

pub mod caveats;
pub mod conclude;
pub mod contrast;
pub mod dependencies;
pub mod key_trials;
pub mod lifetime;
pub mod obstacle;
pub mod status;
