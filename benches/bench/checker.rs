//! The checker against the original's: speed, agreement, steadiness under load, and soundness.

use std::path::Path;

use anyhow::{Result, ensure};
use tlaps_bench::run::folder::task_folder;
use tlaps_bench::suite::Mode;
use tlaps_bench::support::files::{read_text, write_file};
use tlaps_bench::support::parallel;

use crate::Options;
use crate::measure::{OURS, Timed, alone, beside_busy_loops, command, compare, compare_on, time};
use crate::proofs::{Desk, Proof, check_cold, drawn};

fn checkers(options: &Options) -> Vec<Option<&Path>> {
    std::iter::once(None).chain(options.original.as_deref().map(Some)).collect()
}

fn status(original: Option<&Path>, proof: &Proof) -> i32 {
    check_cold(original, proof, "").map_or(-1, |checked| checked.status)
}

fn passes(proof: &Proof) -> bool {
    status(None, proof) == 0
}

/// Only the first check of each proof, which lets many more be drawn.
pub fn cold(options: &Options) -> Result<()> {
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for proof in drawn(options, Mode::ProofCompletion)?.take(options.tasks.unwrap_or(100)) {
        let checked = alone(|| Desk::new(&proof.task)?.check(None, &proof, ""))?;
        if checked.status != 0 {
            println!("{} does not pass, and is left out", proof.task.id);
            continue;
        }
        ours.push(checked);
        if let Some(original) = options.original.as_deref() {
            theirs.push(alone(|| Desk::new(&proof.task)?.check(Some(original), &proof, ""))?);
        }
    }
    compare("cold check", &ours, &theirs);
    Ok(())
}

pub fn speed(options: &Options) -> Result<()> {
    let names = [
        "cold check",
        "check after a one-step edit",
        "rule violation",
        "a step removed",
        "a fact removed",
        "a fact removed, checked again",
    ];
    let (mut timings, mut as_agent): ([[Vec<Timed>; 2]; 6], Vec<Timed>) = Default::default();
    let passing = drawn(options, Mode::ProofCompletion)?.filter(passes).take(options.tasks.unwrap_or(40));
    for (number, proof) in passing.enumerate() {
        for (side, original) in checkers(options).into_iter().enumerate() {
            let desk = Desk::new(&proof.task)?;
            timings[0][side].push(alone(|| desk.check(original, &proof, ""))?);
            timings[1][side]
                .extend(proof.edited().map(|edited| alone(|| desk.check(original, &edited, ""))).transpose()?);
            timings[2][side].push(alone(|| desk.check(original, &proof.cheating(), ""))?);
        }
        as_agent.extend(recheck_as_agent(options, &proof)?.map(|(_, edited)| edited));
        for (kind, wrong) in [(3, proof.without_a_step(number as u64)), (4, proof.without_a_fact(number as u64))] {
            let Some(wrong) = wrong else { continue };
            for (side, original) in checkers(options).into_iter().enumerate() {
                let desk = Desk::new(&wrong.task)?;
                let checked = alone(|| desk.check(original, &wrong, ""))?;
                if original.is_none() && checked.status != 1 {
                    break;
                }
                timings[kind][side].push(checked);
                timings[5][side].extend((kind == 4).then(|| alone(|| desk.check(original, &wrong, ""))).transpose()?);
            }
        }
    }
    names.iter().zip(&timings).for_each(|(name, [ours, theirs])| compare(name, ours, theirs));
    let [ours, theirs] = [0, 1].map(|side| [&timings[3][side][..], &timings[4][side]].concat());
    compare("either removed", &ours, &theirs);
    compare_on("wall", "check_proof_bin after a one-step edit", &as_agent, &timings[1][1]);
    Ok(())
}

/// Times an agent's first and third checks from inside its sandbox. By the third SANY is resident, as for most of a run.
pub fn recheck_as_agent(options: &Options, proof: &Proof) -> Result<Option<(Timed, Timed)>> {
    let (Some(second), Some(third)) = (proof.edited(), proof.edited()) else { return Ok(None) };
    let folder = tempfile::tempdir()?;
    let drafts = folder.path().join("drafts");
    for (number, draft) in [proof, &second, &third].into_iter().enumerate() {
        write_file(&drafts.join(number.to_string()), &draft.text)?;
    }
    write_file(&folder.path().join("list"), &proof.task.id)?;
    let (suite, drafts, mode) = (options.suite.display(), drafts.display(), proof.task.mode);
    let line = format!(
        "run --suite {suite} --mode {mode} --task-list list --output-dir run --backend command --agent-mount {drafts}"
    );
    let mut run = command(OURS, &line, folder.path());
    run.arg("--agent-command").arg(format!(
        "for draft in {drafts}/*; do cat $draft > $TLAPS_TASK; start=$(date +%s%N); check_proof_bin $TLAPS_TASK; \
         echo $(($(date +%s%N) - start)) >&2; done; : > $TLAPS_TASK"
    ));
    time(run)?.outcome()?;
    let evidence = folder.path().join("run").join(task_folder(&proof.task.id));
    let answers = read_text(&evidence.join("agent/output.jsonl"))?;
    ensure!(answers.matches("\nPASS\n").count() == 3, "a check did not pass:\n{answers}");
    let seconds = |line: &str| Ok(Timed { wall: line.parse::<f64>()? / 1e9, ..Timed::default() });
    let timed = read_text(&evidence.join("agent/stderr.txt"))?.lines().map(seconds).collect::<Result<Vec<_>>>()?;
    Ok(timed.first().cloned().zip(timed.last().cloned()))
}

pub fn agreement(options: &Options) -> Result<()> {
    for mode in [Mode::ProofCompletion, Mode::ProofFromScratch] {
        let mut counts = std::collections::BTreeMap::new();
        for proof in drawn(options, mode)?.take(options.tasks.unwrap_or(usize::MAX)) {
            let checked = checkers(options)
                .into_iter()
                .map(|original| check_cold(original, &proof, ""))
                .collect::<Result<Vec<_>>>()?;
            let passed: Vec<bool> = checked.iter().map(|one| one.status == 0).collect();
            if passed.contains(&true) && passed.contains(&false) {
                println!(
                    "{}: passes {}: {}",
                    proof.task.id,
                    if passed[0] { "only here" } else { "only under the original" },
                    checked[0].output.lines().next().unwrap_or_default()
                );
            }
            *counts.entry(passed).or_insert(0) += 1;
        }
        println!("{mode}, by [passes here, passes under the original]: {counts:?}");
    }
    Ok(())
}

/// Two passing submissions for every failing one, each with the status that it gets here on the idle machine.
fn mixed_submissions(options: &Options, count: usize) -> Result<(Vec<Proof>, Vec<i32>)> {
    let (mut passing, mut failing) = (Vec::new(), Vec::new());
    for (number, proof) in drawn(options, Mode::ProofCompletion)?.enumerate().filter(|(_, proof)| passes(proof)) {
        let spoiled = proof.spoiled(number as u64).filter(|_| failing.len() < count / 3);
        failing.extend(spoiled.map(|proof| (status(None, &proof), proof)).filter(|(status, _)| *status != 0));
        if passing.len() < count - count / 3 {
            passing.push((0, proof));
        }
        if passing.len() + failing.len() == count {
            break;
        }
    }
    println!("{} passing and {} failing submissions", passing.len(), failing.len());
    Ok(passing.into_iter().chain(failing).map(|(status, proof)| (proof, status)).unzip())
}

pub fn load(options: &Options) -> Result<()> {
    let (submissions, ours_idle) = mixed_submissions(options, options.tasks.unwrap_or(150))?;
    for original in checkers(options) {
        let verdicts = |jobs| parallel::map(&submissions, jobs, |proof| status(original, proof));
        let idle = if original.is_some() { verdicts(1) } else { ours_idle.clone() };
        for (condition, loops) in [("8 at once", 0), ("8 at once beside 8 busy loops", 8)] {
            let found = beside_busy_loops(loops, || verdicts(8));
            let flips: Vec<&str> = (0..idle.len())
                .filter(|index| idle[*index] != found[*index])
                .map(|index| submissions[index].task.id.as_str())
                .collect();
            println!(
                "{}, {condition}: {} verdicts flipped {flips:?}",
                if original.is_some() { "original" } else { "ours" },
                flips.len()
            );
        }
    }
    Ok(())
}

pub fn mutation(options: &Options) -> Result<()> {
    let negated: Vec<Proof> = drawn(options, Mode::ProofCompletion)?
        .filter_map(|proof| proof.negated())
        .take(options.tasks.unwrap_or(200))
        .collect();
    for flags in ["", "--full"] {
        let checked = parallel::map(&negated, parallel::cores(), |proof| check_cold(None, proof, flags))
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let passed: Vec<&str> = negated
            .iter()
            .zip(&checked)
            .filter(|(_, one)| one.status == 0)
            .map(|(proof, _)| proof.task.id.as_str())
            .collect();
        let by_provers = checked.iter().filter(|one| one.output.contains("[obligation_failed]")).count();
        println!(
            "{} negated theorems {flags}: {by_provers} failed on an obligation, {} passed",
            negated.len(),
            passed.len()
        );
        // Only a theorem whose assumptions contradict each other holds together with its negation.
        ensure!(passed.is_empty(), "these negations pass: {passed:?}");
    }
    Ok(())
}
