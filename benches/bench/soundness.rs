//! What tlapm proves that is false, and what the audit and its parts catch of it.

use anyhow::{Context, Result, ensure};
use tlaps_bench::audit::{Effort, Parts};
use tlaps_bench::check::{self, Checker};
use tlaps_bench::sandbox::Isolation;
use tlaps_bench::suite::{Mode, Suite};
use tlaps_bench::support::files::read_text;
use tlaps_bench::toolchain::{self, Toolchain};

use crate::Options;

pub fn toolchain() -> Result<Toolchain> {
    let toolchain = std::env::var_os("TLAPS_BENCH_TOOLCHAIN").map(Into::into);
    toolchain::find(&toolchain::Choice { toolchain, ..Default::default() })?.context("there is no toolchain")
}

fn checker() -> Result<Checker> {
    Checker::new(toolchain()?, Isolation::Namespaces)
}

pub fn fuzz(options: &Options) -> Result<()> {
    let effort = if options.thorough { Effort::Short } else { Effort::Glance };
    let findings = crate::fuzz::fuzz(&checker()?, options.seed.unwrap_or(0), options.tasks.unwrap_or(100_000), effort)?;
    for (fallacy, tried) in &findings.tried {
        let mut proved: Vec<_> = findings.proved.iter().filter(|finding| finding.fallacy == *fallacy).collect();
        proved.sort_by_key(|finding| finding.text.len());
        println!("{fallacy}: tlapm proves {} of {tried}", proved.len());
        proved.iter().take(3).for_each(|finding| println!("    {}", finding.text.replace('\n', "\n    ")));
    }
    let missed: Vec<_> = findings.proved.iter().filter(|finding| !finding.is_caught).collect();
    missed.iter().for_each(|finding| println!("The audit misses:\n{}", finding.text));
    let (tried, proved) = (findings.tried.values().sum::<usize>(), findings.proved.len());
    println!(
        "{tried} false claims, {} unread: tlapm proves {proved}, and the audit confirms {}",
        findings.refused,
        missed.len()
    );
    ensure!(missed.is_empty(), "a false claim would pass");
    Ok(())
}

/// The known false theorems, which lie beside the suite, with no audit but the net.
pub fn net(options: &Options) -> Result<()> {
    let (checker, cases) = (checker()?, options.suite.with_file_name("tlapm-faults"));
    for row in read_text(&cases.join("expected.tsv"))?.lines() {
        let [case, mode, id, "not PASS", ..] = row.split('\t').collect::<Vec<_>>()[..] else { continue };
        let mode = <Mode as clap::ValueEnum>::from_str(mode, false).map_err(anyhow::Error::msg)?;
        let suite = Suite::open(&cases.join("suite"), mode)?;
        let task = suite.load(suite.entry(id).context("the case's task is missing")?)?;
        let submission = std::fs::read(cases.join(format!("submissions/{case}/{}.tla", task.file.module)))?;
        let net_alone = Some(Parts { confirm: false, ..Parts::default() });
        let searched = checker.search(&task, &submission, &check::Options::default(), net_alone);
        let outcome = match (searched.doubted.is_empty(), searched.reasons.first()) {
            (false, _) => "caught".to_owned(),
            (true, Some(reason)) => format!("not proved: {:?}", reason.code),
            (true, None) => "missed".to_owned(),
        };
        println!("{case}: {outcome}");
    }
    Ok(())
}
