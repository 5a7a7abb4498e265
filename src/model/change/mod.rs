//! A change to the user's project: what it adds, and whether it fixes anything.

pub mod added_tests;
pub mod hiding;
pub mod verdict;
pub mod written_test;
