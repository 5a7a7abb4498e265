//! Pure data and logic. Nothing here touches a file, a process or the network.

pub mod change;
pub mod conclusion;
pub mod digest;
pub mod event;
pub mod evidence;
pub mod failure;
pub mod folder;
pub mod hint;
pub mod intake;
pub mod json_name;
pub mod limits;
pub mod masks;
pub mod package;
pub mod privacy;
pub mod probe;
pub mod reduce;
pub mod search;
pub mod setting;
pub mod signal;
pub mod suggest;
pub mod syntax;
pub mod text;
pub mod trial;
pub mod units;

/// The same cases on every machine, so that a failure can be repeated.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(65532),
        failure_persistence: None,
        ..Default::default()
    }
}
