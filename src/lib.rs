//! Measures how well AI writes TLA+ proofs. A module imports only from those listed above it.

pub mod support;

pub mod tla;

pub mod sandbox;

pub mod suite;

pub mod toolchain;

pub mod ending;

pub mod gateway;

pub mod audit;

pub mod check;

pub mod validate;

pub mod agent;

pub mod reward;

pub mod run;

pub mod bundle;

pub mod report;

pub mod cli;

/// Settings for a property test that tries the same `cases` inputs on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
