//! `grade`: its verdicts, throughput and memory; and the likeness of real submissions to the human proofs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tlaps_bench::suite::likeness::{NEAR_COPY, likeness};
use tlaps_bench::suite::reference::human_proof;
use tlaps_bench::suite::{Entry, Mode, Suite, Task};
use tlaps_bench::support::files::{files_under, parent, read_text, write_file};
use tlaps_bench::support::parallel;
use tlaps_bench::tla::SourceFile;
use tlaps_bench::tla::lexical::Header;

use crate::Options;
use crate::measure::{OURS, Timed, command, own_usage, time_alone};
use crate::proofs::{Desk, Proof, drawn};

/// Three right, two nearly right and three broken.
fn candidates(proof: &Proof, seed: u64) -> Vec<Proof> {
    let truncated = Proof { text: proof.text.replacen("BY ", "BY (", 1), ..proof.clone() };
    let spoiled = [
        proof.edited(),
        proof.edited(),
        proof.without_a_fact(seed),
        proof.without_a_fact(seed + 1),
        proof.without_a_step(seed),
    ];
    let spoiled = spoiled.into_iter().map(|one| one.unwrap_or_else(|| proof.cheating()));
    spoiled.chain([proof.clone(), truncated, proof.cheating()]).collect()
}

fn line(id: usize, proof: &Proof) -> String {
    json!({"id": id, "task": proof.task.id, "file": proof.text}).to_string() + "\n"
}

/// The original takes an hour for all the tasks.
const ORIGINAL_GETS_ONE_IN: usize = 10;

fn candidates_by_task(options: &Options) -> Result<Vec<Vec<Proof>>> {
    let proofs = drawn(options, Mode::ProofCompletion)?.take(options.tasks.unwrap_or(250));
    Ok(proofs.zip(0..).map(|(proof, seed)| candidates(&proof, 2 * seed)).collect())
}

pub fn against_check(options: &Options) -> Result<()> {
    compare_with_check(options, &candidates_by_task(options)?, None)
}

pub fn against_the_original(options: &Options) -> Result<()> {
    let sample: Vec<Vec<Proof>> = candidates_by_task(options)?.into_iter().step_by(ORIGINAL_GETS_ONE_IN).collect();
    compare_with_check(options, &sample, Some(options.original.as_deref().context("give --original")?))
}

/// `check` gets a task's candidates in one folder, so that its own cache helps it, and a task for each core.
fn compare_with_check(options: &Options, by_task: &[Vec<Proof>], original: Option<&Path>) -> Result<()> {
    let Graded { replies, wall } = grade(options, &by_task.concat())?;
    let check_all = |candidates: &Vec<Proof>| -> Result<Vec<Timed>> {
        let (desk, flags) = (Desk::new(&candidates[0].task)?, if original.is_some() { "" } else { "--json" });
        candidates.iter().map(|candidate| desk.check(original, candidate, flags)).collect()
    };
    let started = Instant::now();
    let checked = parallel::map(by_task, parallel::cores(), check_all).into_iter().collect::<Result<Vec<_>>>()?;
    let (name, took) = (if original.is_some() { "the original's" } else { "our" }, started.elapsed().as_secs_f64());
    let agrees = |reply: &Value, checked: &Timed| match original {
        Some(_) => (reply["verdict"] == "PASS") == (checked.status == 0),
        None => checked.output.contains(&format!("{{\"verdict\":{}", reply["verdict"])),
    };
    let differing = replies.iter().zip(checked.iter().flatten()).filter(|(reply, checked)| !agrees(reply, checked));
    let differing: Vec<String> =
        differing.map(|(reply, _)| format!("{} {} {}", reply["id"], reply["task"], reply["verdict"])).collect();
    println!("{name} check: {took:.1} s, {:.1} times as long; other verdicts on {differing:#?}", took / wall);
    Ok(())
}

struct Graded {
    /// In the order of the candidates.
    replies: Vec<Value>,
    wall: f64,
}

fn grade(options: &Options, candidates: &[Proof]) -> Result<Graded> {
    let folder = tempfile::tempdir()?;
    let input = folder.path().join("input");
    write_file(&input, candidates.iter().enumerate().map(|(id, proof)| line(id, proof)).collect::<String>())?;
    let mut grade = command(OURS, &format!("grade --suite {}", options.suite.display()), folder.path());
    grade.stdin(File::open(input)?);
    let Timed { output, wall, cpu, .. } = time_alone(grade)?;
    let mut replies: Vec<Value> = output.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    replies.sort_by_key(|reply| reply["id"].as_u64());
    ensure!(replies.len() == candidates.len(), "some lines have no answer:\n{output}");
    let mut counts = BTreeMap::<&str, usize>::new();
    for reason in replies.iter().map(|reply| &reply["reasons"][0]) {
        let is_refuted = reason["message"].as_str().is_some_and(|message| message.contains("countermodel"));
        *counts.entry(if is_refuted { "refuted" } else { reason["code"].as_str().unwrap_or("pass") }).or_default() += 1;
    }
    println!("grade, {} candidates: {wall:.1} s wall, {cpu:.1} s CPU; {counts:?}", candidates.len());
    Ok(Graded { replies, wall })
}

/// Each line is a new text, and most break a rule, so that the provers' time does not hide the stream's own cost.
pub fn memory(options: &Options) -> Result<()> {
    let proofs: Vec<Proof> = drawn(options, Mode::ProofCompletion)?.take(50).collect();
    let lines = options.tasks.unwrap_or(100_000);
    let mut grade = command(OURS, &format!("grade --suite {}", options.suite.display()), Path::new("."));
    let mut process = grade.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = (process.stdin.take().context("no input")?, process.stdout.take().context("no output")?);
    let feed = move || -> std::io::Result<std::process::ChildStdin> {
        for (id, proof) in proofs.iter().cycle().take(lines).enumerate() {
            let candidate = proof.edited().filter(|_| id % 101 == 0).unwrap_or_else(|| proof.cheating());
            input.write_all(line(id, &candidate).as_bytes())?;
        }
        Ok(input)
    };
    let feeder = std::thread::spawn(feed);
    for (count, _) in (1..=lines).zip(BufReader::new(output).lines()).filter(|(count, _)| count % (lines / 5) == 0) {
        println!("after {count} lines: at most {:.0} MB", own_usage(process.id()).context("it has ended")?.0);
    }
    drop(feeder.join());
    Ok(process.wait().map(drop)?)
}

/// `--results` is a folder of the original's results, with a `benchmark.tla` and a `solution.tla` for each submission.
pub fn calibration(options: &Options) -> Result<()> {
    let (suite, results) =
        (Suite::open(&options.suite, Mode::ProofCompletion)?, options.results.as_ref().context("give --results")?);
    let sources = files_under(&suite.sources().context("the suite has no sources")?)?;
    let (mut found, mut too_short) = (Vec::new(), 0);
    let is_submission =
        |path: &&PathBuf| path.ends_with("solution.tla") && results.join(parent(path)).join("benchmark.tla").is_file();
    for solution in files_under(results)?.iter().filter(is_submission) {
        let folder = results.join(parent(solution));
        let text = read_text(&folder.join("benchmark.tla"))?;
        let module = Header::read(&text).context("no module")?.name;
        let group = parent(&folder).file_name().unwrap_or_default();
        let is_its_source = |source: &&PathBuf| {
            source.starts_with(group)
                && source.file_stem().is_some_and(|stem| module.starts_with(&format!("{}_", stem.display())))
        };
        let Some(source) = sources.iter().find(is_its_source) else { continue };
        let entry = Entry {
            id: module.clone(),
            spec_id: source.display().to_string(),
            context: Vec::new(),
            reference_proof_steps: None,
        };
        let mode = if solution.starts_with("level1") { Mode::ProofCompletion } else { Mode::ProofFromScratch };
        let Ok(task) = Task::new(&entry.id, mode, SourceFile { module, text }, Vec::new()) else { continue };
        let Ok(Some(human)) = human_proof(&suite, &entry, &task, &|_| None) else { continue };
        match likeness(&task, &read_text(&folder.join("solution.tla"))?, &human) {
            Some(share) => found.push((share, parent(solution).to_owned())),
            None => too_short += 1,
        }
    }
    found.sort_by(|a, b| a.0.total_cmp(&b.0));
    let tenths = (0..=10).map(|tenth| found.iter().filter(|(share, _)| (share * 10.0) as usize == tenth).count());
    println!(
        "{} compared, {too_short} too short or unreadable; by tenths: {:?}",
        found.len(),
        tenths.collect::<Vec<_>>()
    );
    found
        .iter()
        .filter(|(share, _)| *share >= NEAR_COPY / 2.0)
        .for_each(|(share, path)| println!("{share:.2} {}", path.display()));
    Ok(())
}
