//! Tests of the real binary, with real namespaces, provers and agent CLIs. Only the model is scripted.
//!
//! A test whose needs this machine does not meet is reported as ignored.

mod backends;
mod baseline;
mod bundles;
mod checker;
mod downloads;
mod failures;
mod gateway;
mod generate;
mod harness;
mod isolation;
mod mistakes;
mod model;
mod runs;
mod scores;
mod suites;

use libtest_mimic::{Arguments, Trial};

fn main() -> std::process::ExitCode {
    // A test that calls the library starts sandboxes by running this program again.
    if let Some((result, _)) = tlaps_bench::cli::internal() {
        return result.unwrap().into();
    }
    let groups = [
        ("backends", backends::TESTS),
        ("baseline", baseline::TESTS),
        ("bundles", bundles::TESTS),
        ("checker", checker::TESTS),
        ("downloads", downloads::TESTS),
        ("failures", failures::TESTS),
        ("gateway", gateway::TESTS),
        ("generate", generate::TESTS),
        ("isolation", isolation::TESTS),
        ("mistakes", mistakes::TESTS),
        ("runs", runs::TESTS),
        ("scores", scores::TESTS),
        ("suites", suites::TESTS),
    ];
    let trials = groups.into_iter().flat_map(|(group, tests)| {
        tests.iter().map(move |(name, body, needs)| {
            let run = || {
                body();
                Ok(())
            };
            Trial::test(format!("{group}::{name}"), run).with_ignored_flag(!needs.iter().all(harness::Need::is_met))
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
