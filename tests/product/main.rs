//! Tests of the real binary, with real namespaces, provers and agent CLIs. Only the model is scripted.
//!
//! A test whose needs this machine does not meet is reported as ignored.

mod audit;
mod backends;
mod baseline;
mod bills;
mod browser;
mod built_in;
mod bundles;
mod checker;
mod contamination;
mod downloads;
mod endings;
mod experiments;
mod failures;
mod free_passes;
mod frontier;
mod gateway;
mod generate;
mod harness;
mod isolation;
mod leaks;
mod ledger;
mod mistakes;
mod model;
mod own_specifications;
mod page;
mod providers;
mod rewards;
mod runs;
mod scores;
mod status;
mod suites;
mod toolchains;

use std::collections::BTreeMap;

use libtest_mimic::{Arguments, Trial};

fn main() -> std::process::ExitCode {
    // A test that calls the library starts sandboxes by running this program again.
    if let Some(status) = tlaps_bench::cli::internal() {
        return status;
    }
    let groups = [
        ("audit", audit::TESTS),
        ("backends", backends::TESTS),
        ("baseline", baseline::TESTS),
        ("bills", bills::TESTS),
        ("built_in", built_in::TESTS),
        ("bundles", bundles::TESTS),
        ("checker", checker::TESTS),
        ("downloads", downloads::TESTS),
        ("endings", endings::TESTS),
        ("experiments", experiments::TESTS),
        ("failures", failures::TESTS),
        ("free_passes", free_passes::TESTS),
        ("gateway", gateway::TESTS),
        ("generate", generate::TESTS),
        ("isolation", isolation::TESTS),
        ("leaks", leaks::TESTS),
        ("ledger", ledger::TESTS),
        ("mistakes", mistakes::TESTS),
        ("own_specifications", own_specifications::TESTS),
        ("page", page::TESTS),
        ("contamination", contamination::TESTS),
        ("frontier", frontier::TESTS),
        ("rewards", rewards::TESTS),
        ("providers", providers::TESTS),
        ("runs", runs::TESTS),
        ("scores", scores::TESTS),
        ("status", status::TESTS),
        ("suites", suites::TESTS),
        ("toolchains", toolchains::TESTS),
    ];
    let (mut trials, mut skipped) = (Vec::new(), BTreeMap::<String, Vec<String>>::new());
    for (group, tests) in groups {
        for (name, body, needs) in tests {
            let name = format!("{group}::{name}");
            let unmet = needs.iter().find(|need| !need.is_met());
            unmet.iter().for_each(|need| skipped.entry(format!("{need:?}")).or_default().push(name.clone()));
            let run = || {
                body();
                Ok(())
            };
            trials.push(Trial::test(name, run).with_ignored_flag(unmet.is_some()));
        }
    }
    let arguments = Arguments::from_args();
    let conclusion = libtest_mimic::run(&arguments, trials);
    if !arguments.list && arguments.filter.is_none() {
        for (need, names) in skipped {
            println!("skipped for lack of {need} ({}): {}", names.len(), names.join(", "));
        }
    }
    conclusion.exit_code()
}
