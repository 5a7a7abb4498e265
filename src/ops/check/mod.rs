//! Says whether a change to the user's project fixes what it should.

mod example;
pub mod operation;
mod own_tests;
pub mod sides;
mod test_writing;
