//! Pure data and logic. Nothing here touches a file, a process or the network.

pub mod audit;
pub mod base;
pub mod changes;
pub mod claims;
pub mod digest;
pub mod evidence;
pub mod experiment;
pub mod factors;
pub mod failure;
pub mod header;
pub mod layers;
pub mod limits;
pub mod lock;
pub mod narrow;
pub mod observation;
pub mod probe;
pub mod project;
pub mod python;
pub mod ranges;
pub mod record;
pub mod requirement;
pub mod run;
pub mod sandbox;
pub mod script;
pub mod search;
pub mod study;
pub mod suggest;
pub mod tags;
pub mod target;
pub mod verdict;

/// The same cases on every machine, so that a failure can be repeated.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(65532),
        failure_persistence: None,
        ..Default::default()
    }
}
