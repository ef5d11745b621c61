//! Long proofs: cold, after an edit, ten times as large, and built lemma by lemma.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use tlaps_bench::run::folder::task_folder;
use tlaps_bench::suite::Mode;
use tlaps_bench::support::files::{files_under, read_text, write_file};
use tlaps_bench::tla::outline::{Outline, UnitKind};
use tlaps_bench::tla::rename::Renaming;
use tlaps_bench::tla::syntax::Module;

use crate::Options;
use crate::checker::recheck_as_agent;
use crate::measure::{OURS, Timed, alone, command, time, time_alone};
use crate::proofs::{Desk, Proof, human};

const TCP: &str = "tlaplus_examples_tcp/tcp_proof_SpecImpliesInv.tla";
const TCP_MODULE: &str = "tlaplus_examples_tcp/tcp_proof.tla";

fn show(name: &str, timed: &Timed) {
    println!("{name}: status {}, {:.1} s wall, {:.1} s CPU", timed.status, timed.wall, timed.cpu);
}

fn cold_and_edited(options: &Options, proof: &Proof) -> Result<()> {
    let (cold, edited) = recheck_as_agent(options, proof)?.context("its last step cannot be edited")?;
    let largest = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / 1000;
    println!("{}, {} lines, through check_proof_bin:", proof.task.id, proof.text.lines().count());
    println!(
        "  cold {:.1} s, after an edit {:.2} s; the largest process so far had {largest} MB",
        cold.wall, edited.wall
    );
    Ok(())
}

/// The longest proofs of three specifications, beside an earlier release if one is given.
pub fn long(options: &Options) -> Result<()> {
    let longest = |group: &str| -> Result<Proof> {
        let proofs = human(options, Mode::ProofCompletion, |id| id.contains(group))?;
        proofs.max_by_key(|proof| proof.text.len()).with_context(|| format!("the suite has no {group}"))
    };
    let proofs = [tcp(options)?, longest("Ben_or83")?, longest("tendermint")?];
    for proof in &proofs {
        show(&proof.task.id, &alone(|| Desk::new(&proof.task)?.check(None, proof, "--no-cache"))?);
    }
    println!("the largest process had {} MB", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / 1000);
    for (proof, previous) in proofs.iter().flat_map(|proof| Some((proof, options.previous.as_deref()?))) {
        let check = || Desk::new(&proof.task)?.check_with(previous, proof, "--no-cache");
        show(&format!("{}, the earlier release", proof.task.id), &alone(check)?);
    }
    Ok(())
}

fn tcp(options: &Options) -> Result<Proof> {
    human(options, Mode::ProofFromScratch, |id| id == TCP)?.next().context("the suite has no TCP proof")
}

/// The TCP proof with its helpers `--tasks` times over, under new names.
pub fn large(options: &Options) -> Result<()> {
    let proof = tcp(options)?;
    let helpers = proof.task.template.locate(&proof.text).ok().context("it does not fit its task")?.remove(0);
    let module = Module::parse(proof.text.as_str())?;
    let own = Outline::of(&module).units.into_iter().filter(|unit| helpers.contains(&unit.range.start));
    let names: Vec<String> = own.filter(|unit| unit.kind == UnitKind::Theorem).flat_map(|unit| unit.names).collect();
    let definitions = Outline::of(&module).units.into_iter().filter(|unit| unit.kind == UnitKind::Definition);
    let without_definitions = tlaps_bench::tla::blank(&proof.text, definitions.map(|unit| unit.range));
    let lemmas = Module::parse(without_definitions.as_str())?;
    let range = proof.task.template.locate(&without_definitions).ok().context("it does not fit its task")?.remove(0);
    let copy = |seed: u64| {
        let mut renaming = Renaming::avoiding(HashSet::new());
        names.iter().for_each(|name| renaming.add(name, seed));
        renaming.apply(&lemmas, range.clone())
    };
    let copies: String = (1..options.tasks.unwrap_or(10) as u64).map(copy).collect();
    let text = format!("{}{copies}{}", &proof.text[..helpers.end], &proof.text[helpers.end..]);
    cold_and_edited(options, &Proof { text, ..proof })
}

/// An agent adds the TCP proof to its module task one lemma at a time, and is killed half-way.
pub fn lemmas(options: &Options) -> Result<()> {
    let proof = human(options, Mode::ProofFromScratchModule, |id| id == TCP_MODULE)?
        .next()
        .context("the suite has no TCP proof")?;
    let (folder, template) = (tempfile::tempdir()?, &proof.task.template);
    let regions = template.locate(&proof.text).ok().context("it does not fit its task")?;
    let lemmas = Outline::parse(&proof.text)?.units.into_iter().filter(|unit| unit.kind == UnitKind::Theorem);
    let ends: Vec<usize> = lemmas.map(|unit| unit.range.end).filter(|end| *end <= regions[0].end).collect();
    // A lemma is checked once a theorem cites it.
    let names = |end: usize| -> Result<Vec<String>> {
        let units = Outline::parse(&proof.text)?.units.into_iter();
        Ok(units
            .filter(|unit| unit.kind == UnitKind::Theorem && unit.range.end <= end)
            .flat_map(|unit| unit.names)
            .collect())
    };
    for (number, end) in ends.iter().enumerate() {
        let so_far = format!("<1> USE {}\n<1> QED BY PTL", names(*end)?.join(", "));
        let bodies =
            std::iter::once(&proof.text[regions[0].start..*end]).chain(regions[1..].iter().map(|_| so_far.as_str()));
        write_file(&folder.path().join(format!("drafts/{number:03}")), template.fill(&bodies.collect::<Vec<_>>()))?;
    }
    write_file(&folder.path().join("drafts/999"), &proof.text)?;
    write_file(&folder.path().join("list"), TCP_MODULE)?;
    let (suite, drafts) = (options.suite.display(), folder.path().join("drafts"));
    let line = format!(
        "run --suite {suite} --mode {} --task-list list --output-dir run --backend command --agent-mount {}",
        proof.task.mode,
        drafts.display()
    );
    // It goes on after the draft that its file is.
    let agent = format!(
        "all=$(ls {0}/*); for draft in {0}/*; do cmp -s $draft $TLAPS_TASK && all=$(echo \"$all\" | sed \"1,\\\\|$draft|d\"); done; \
         for draft in $all; do cat $draft > $TLAPS_TASK; check_proof_bin $TLAPS_TASK | tail -3; done",
        drafts.display()
    );
    let mut first = command(OURS, &line, folder.path()).args(["--agent-command", &agent]).spawn()?;
    let checks =
        || read_text(&folder.path().join("run/journal.jsonl")).unwrap_or_default().matches("\"checked\"").count();
    while checks() < ends.len() / 2 {
        ensure!(first.try_wait()?.is_none(), "the run ended early");
        std::thread::sleep(Duration::from_millis(100));
    }
    first.kill().and_then(|()| first.wait())?;
    let before = checks();
    let resumed = time(command(OURS, "run --output-dir run --resume", folder.path()))?;
    println!("{} lemmas; {before} checks before the kill, and {} after it", ends.len(), checks() - before);
    show("the rest, with grading", &resumed);
    let verdict = read_text(&folder.path().join("run").join(task_folder(TCP_MODULE)).join("grading/check.result"))?;
    println!("{verdict}");
    ensure!(verdict.ends_with("PASS\n"), "it does not pass");
    Ok(())
}

/// The proofs of tlapm's own library and of the community modules, beside stock tlapm.
pub fn libraries() -> Result<()> {
    let parts = crate::soundness::toolchain()?.parts.context("there is no toolchain")?;
    let folders = [&parts.community, &parts.stdlib].map(Clone::clone);
    for folder in &folders {
        for name in files_under(folder)?.iter().filter(|name| name.to_string_lossy().ends_with("_proofs.tla")) {
            let (desk, name) = (tempfile::tempdir()?, name.display().to_string());
            std::fs::copy(folder.join(&name), desk.path().join(&name))?;
            let ours = time_alone(command(OURS, &format!("check {name} --no-task --no-cache --json"), desk.path()))?;
            let report: serde_json::Value = serde_json::from_str(ours.output.lines().last().unwrap_or_default())?;
            let reasons = report["reasons"].as_array().into_iter().flatten();
            let failures: Vec<String> =
                reasons.map(|reason| format!("{} at {}", reason["code"], reason["line"])).collect();
            show(&format!("{name} {failures:?}"), &ours);
            let line = format!("--strict --nofp -I {} {name}", parts.community.display());
            let stock = time_alone(command(Path::new(&parts.tlapm).join("bin/tlapm"), &line, desk.path()))?;
            let failed = stock.output.split("\n[ERROR]: Could not prove").collect::<Vec<_>>();
            let places: Vec<_> = failed
                .iter()
                .rev()
                .skip(1)
                .filter_map(|before| before.rsplit_once(", line ")?.1.split(',').next())
                .collect();
            show(&format!("  stock tlapm {places:?}"), &stock);
        }
    }
    Ok(())
}
