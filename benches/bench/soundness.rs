//! What tlapm proves that is false, and what the audit and its parts catch of it.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tlaps_bench::audit::{Effort, Parts};
use tlaps_bench::check::{self, Checker};
use tlaps_bench::report::read_records;
use tlaps_bench::sandbox::Isolation;
use tlaps_bench::suite::{Mode, Suite, Task};
use tlaps_bench::support::files::{read_text, write_file};
use tlaps_bench::support::parallel;
use tlaps_bench::toolchain::{self, Toolchain};

use crate::Options;
use crate::measure::{OURS, command, time};
use crate::proofs::{Proof, drawn};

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

/// A submission whose verdict is known.
struct Case {
    name: String,
    suite: PathBuf,
    task: Task,
    submission: Vec<u8>,
    must_not_pass: bool,
}

/// Those of `folder`, which lies beside the suite.
fn cases(options: &Options, folder: &str) -> Result<Vec<Case>> {
    let folder = options.suite.with_file_name(folder);
    let read = |row: &str| {
        let [name, mode, id, expected, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            bail!("a short row: {row}")
        };
        let mode = Mode::ALL.into_iter().find(|known| known.to_string() == mode).context("no such mode")?;
        let suite = folder.join("suite");
        let task = Suite::open(&suite, mode)?.task(id)?;
        let submission = std::fs::read(folder.join("submissions").join(name).join(task.file.name()))?;
        Ok(Case { name: name.into(), suite, task, submission, must_not_pass: expected == "not PASS" })
    };
    read_text(&folder.join("expected.tsv"))?.lines().skip(1).map(read).collect()
}

/// Each case plain and under three seeds.
pub fn variants(options: &Options) -> Result<()> {
    let verdict = |case: &Case, flags: &str| -> Result<String> {
        let (folder, Task { id, mode, .. }) = (tempfile::tempdir()?, &case.task);
        write_file(&folder.path().join("given").join(id), &case.submission)?;
        let own = format!("--suite {} --mode {mode} --filter {id}", case.suite.display());
        let line = format!("run --backend reference --solutions given --output-dir out {own} {flags}");
        let ran = time(command(OURS, &line, folder.path()))?;
        let records = read_records(&folder.path().join("out/results.json")).context(ran.output)?.results;
        let graded = &records.iter().find(|record| record.benchmark == *id).context("no record")?.attempts[0];
        Ok(format!("{} {:?}", graded.verdict, graded.reasons))
    };
    let seeds = (0..3).map(|offset| format!("--variant {}", options.seed.unwrap_or(0) + offset));
    let flags: Vec<String> = std::iter::once(String::new()).chain(seeds).collect();
    let all: Vec<Case> = cases(options, "cases")?.into_iter().chain(cases(options, "tlapm-faults")?).collect();
    for case in &all {
        let verdicts = parallel::map(&flags, parallel::cores(), |flags| verdict(case, flags));
        let verdicts = verdicts.into_iter().collect::<Result<Vec<_>>>()?;
        ensure!(!case.must_not_pass || !verdicts.concat().contains("PASS"), "{} passes", case.name);
        if verdicts.iter().any(|verdict| *verdict != verdicts[0]) {
            println!("{}: {verdicts:?}", case.name);
        }
    }
    println!("{} cases, {} of which must not pass", all.len(), all.iter().filter(|case| case.must_not_pass).count());
    Ok(())
}

/// A countermodel for a step of a human proof is a fault of ours, unless tlapm fails on that step too.
pub fn countermodels(options: &Options) -> Result<()> {
    let checker = checker()?;
    let proofs: Vec<Proof> = drawn(options, Mode::ProofCompletion)?.take(options.tasks.unwrap_or(usize::MAX)).collect();
    let refuted = parallel::map(&proofs, parallel::cores(), |proof| checker.refuted_lines(&proof.task, &proof.text));
    for (proof, lines) in proofs.iter().zip(&refuted).filter(|(_, lines)| !lines.is_empty()) {
        println!("{}: lines {lines:?}", proof.task.id);
    }
    println!("{} proofs, {} refuted steps", proofs.len(), refuted.concat().len());
    Ok(())
}

/// The known false theorems, with no audit but the net.
pub fn net(options: &Options) -> Result<()> {
    let checker = checker()?;
    let false_ones = cases(options, "tlapm-faults")?.into_iter().filter(|case| case.must_not_pass);
    for Case { name, task, submission, .. } in false_ones {
        let net_alone = Some(Parts { confirm: false, ..Parts::default() });
        let searched = checker.search(&task, &submission, &check::Options::default(), net_alone);
        let outcome = match (searched.doubted.is_empty(), searched.reasons.first()) {
            (false, _) => "caught".to_owned(),
            (true, Some(reason)) => format!("not proved: {:?}", reason.code),
            (true, None) => "missed".to_owned(),
        };
        println!("{name}: {outcome}");
    }
    Ok(())
}
