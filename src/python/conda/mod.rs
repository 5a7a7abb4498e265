//! Packages from conda-forge. They are only unpacked: none of their scripts is ever run.

pub mod archive;
pub mod channel;
pub mod layer;
pub mod solve;
