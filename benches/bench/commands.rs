//! The commands that need no prover, on a small input and on a large one.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use tlaps_bench::support::files::write_file;

use crate::Options;
use crate::measure::{OURS, command, median, own_usage, time};

pub const SOLVE: &str = "sed -i 's/^PROOF OBVIOUS/BY DEF Value/' $TLAPS_TASK";

pub fn write_suite(root: &Path, tasks: usize) -> Result<()> {
    let (folder, mut manifest) = (root.join("proof-completion"), serde_json::Map::new());
    write_file(&folder.join("S/Given.tla"), "---- MODULE Given ----\nEXTENDS Integers\nValue == 1\n====\n")?;
    for number in 0..tasks {
        let text = format!(
            "---- MODULE T{number} ----\nEXTENDS Given\nTHEOREM Value + {number} > 0\n\\* BEGIN AGENT PROOF\nPROOF OBVIOUS\n\\* END AGENT PROOF\n====\n"
        );
        write_file(&folder.join(format!("S/T{number}.tla")), text)?;
        manifest.insert(format!("S/T{number}.tla"), json!({"spec_id": format!("S/Spec{}.tla", number / 7), "context": ["S/Given.tla"], "reference_proof_steps": number % 60}));
    }
    write_file(&folder.join("manifest.json"), json!(manifest).to_string())
}

/// Runs a trivial agent on `tasks` tasks into `root/run`. Its proofs break a rule, so no prover adds to the figures.
fn trivial_run(root: &Path, tasks: usize) -> Result<()> {
    write_suite(&root.join("suite"), tasks)?;
    let mut runner =
        command(OURS, "run --suite suite --backend command --jobs 64 --output-dir run --agent-command", root);
    runner.arg("seq 200; sed -i 's/^PROOF OBVIOUS/<1> QED/' $TLAPS_TASK").stdout(std::process::Stdio::null());
    let (started, mut child, mut usage) = (std::time::Instant::now(), runner.spawn()?, (0.0, 0.0));
    let before = crate::measure::children_cpu()?;
    while child.try_wait()?.is_none() {
        usage = own_usage(child.id()).unwrap_or(usage);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    ensure!(child.wait()?.success(), "the run failed");
    let each = |seconds: f64| seconds * 1000.0 / tasks as f64;
    println!(
        "run, {tasks} tasks at --jobs 64: {:.1} s; CPU a task {:.1} ms in the runner, {:.1} ms with its sandbox, git and agent; peak memory {:.0} MB",
        started.elapsed().as_secs_f64(),
        each(usage.1),
        each(crate::measure::children_cpu()? - before),
        usage.0
    );
    Ok(())
}

fn typical(program: &Path, line: &str, folder: &Path) -> Result<f64> {
    let runs = (0..3).map(|_| time(command(program, line, folder))).collect::<Result<Vec<_>>>()?;
    ensure!(runs[0].status == 0, "`{line}` failed:\n{}", runs[0].output);
    Ok(median(runs.iter().map(|run| run.wall)))
}

pub fn commands(options: &Options) -> Result<()> {
    for tasks in [200, options.tasks.unwrap_or(10_000)] {
        let folder = tempfile::tempdir()?;
        trivial_run(folder.path(), tasks)?;
        let lines = [
            "list --suite suite",
            "list --suite suite --json",
            "run --output-dir run --resume --dry-run",
            "status run",
            "score run --format csv",
            "score run",
            "score run/bundle.tar.zst",
            "verify run/bundle.tar.zst",
            "report run/bundle.tar.zst",
            "report run",
            "bundle run -o again",
            "reproduce run/bundle.tar.zst",
        ];
        for line in lines {
            println!("{line}, {tasks} tasks: {:.3} s", typical(Path::new(OURS), line, folder.path())?);
        }
        let same_work = "score --scoring equal run/results.json";
        let ours = typical(Path::new(OURS), same_work, folder.path())?;
        let theirs =
            options.original.as_ref().map(|original| typical(original, same_work, folder.path())).transpose()?;
        println!(
            "{same_work}, {tasks} tasks: {ours:.3} s{}",
            theirs.map(|theirs| format!("; original {theirs:.3} s; {:.1}x", theirs / ours)).unwrap_or_default()
        );
    }
    Ok(())
}
