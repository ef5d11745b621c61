//! One set of submissions has one outcome id, whatever happens around it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use tlaps_bench::suite::Mode;
use tlaps_bench::support::files::write_file;

use crate::Options;
use crate::commands::{SOLVE, write_suite};
use crate::measure::{OURS, beside_busy_loops, command, time};
use crate::proofs::{check_cold, drawn};

pub fn outcomes(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    std::fs::set_permissions(root, std::os::unix::fs::PermissionsExt::from_mode(0o777))?;
    std::fs::copy(OURS, root.join("tlaps-bench"))?;
    let mut proofs: Vec<_> = drawn(options, Mode::ProofCompletion)?.take(options.tasks.unwrap_or(100)).collect();
    for (number, proof) in proofs.iter_mut().enumerate() {
        *proof =
            [proof.spoiled(0), Some(proof.cheating())].get(number % 20).cloned().flatten().unwrap_or(proof.clone());
        write_file(&root.join("solutions").join(&proof.task.id), &proof.text)?;
    }
    write_file(&root.join("list"), proofs.iter().map(|proof| format!("{}\n", proof.task.id)).collect::<String>())?;
    let line = |rest: &str| {
        format!(
            "run --suite {} --backend reference --solutions solutions --task-list list {rest}",
            options.suite.display()
        )
    };
    let idle = time(command(OURS, &line("--jobs 1 --output-dir first"), root))?;
    println!(
        "--jobs 1, idle: {}, {}",
        idle.outcome()?,
        idle.output.lines().find(|line| line.starts_with("Verdicts")).unwrap_or_default()
    );

    let mut other = command("sh", "-c", root);
    other.arg(format!("umask 077; exec ./tlaps-bench {}", line("--jobs 8 --output-dir elsewhere/second")));
    other.env("HOME", root).env("TZ", "Asia/Tokyo").env("LC_ALL", "tr_TR.UTF-8").env_remove("TLAPS_BENCH_CACHE");
    if nix::unistd::geteuid().is_root() {
        other.uid(65534).gid(65534);
    }
    let loaded = beside_busy_loops(2, || time(other))?;
    println!(
        "--jobs 8, beside 2 busy loops, with another user, folder, time zone, locale and umask: {}",
        loaded.outcome()?
    );
    ensure!(idle.outcome()? == loaded.outcome()?, "the outcomes differ:\n{}\n{}", idle.output, loaded.output);

    let again = time(command(OURS, "reproduce first/bundle.tar.zst --jobs 1", root))?;
    ensure!(again.status == 0, "{}", again.output);
    println!("reproduce, one at a time: {:.1} s wall, {:.1} s CPU", again.wall, again.cpu);
    if let Some(original) = &options.original {
        let checked = proofs.iter().map(|proof| check_cold(Some(original), proof, "")).collect::<Result<Vec<_>>>()?;
        let (wall, cpu) = checked.iter().fold((0.0, 0.0), |sum, one| (sum.0 + one.wall, sum.1 + one.cpu));
        println!(
            "the original's checker, one at a time: {wall:.1} s wall, {cpu:.1} s CPU; {:.1}x and {:.1}x",
            wall / again.wall,
            cpu / again.cpu
        );
    }
    Ok(())
}

fn sandboxed_processes(marker: &str) -> Result<usize> {
    let command_lines =
        std::fs::read_dir("/proc")?.flatten().filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    Ok(command_lines.filter(|line| String::from_utf8_lossy(line).contains(marker)).count())
}

fn launches(run: &Path) -> Vec<String> {
    let journal = std::fs::read_to_string(run.join("journal.jsonl")).unwrap_or_default();
    journal
        .split_inclusive('\n')
        .filter(|line| line.contains("\"launched\"") && line.ends_with('\n'))
        .map(str::to_owned)
        .collect()
}

pub fn kills(options: &Options) -> Result<()> {
    const KILLS: usize = 100;
    let (folder, tasks) = (tempfile::tempdir()?, options.tasks.unwrap_or(120));
    let (root, marker) = (folder.path(), format!("86400.{}", std::process::id()));
    write_suite(&root.join("suite"), tasks)?;
    let runner = |output: &str| -> Command {
        let mut runner = command(
            OURS,
            &format!("run --suite suite --backend command --jobs 2 --finish --output-dir {output} --agent-command"),
            root,
        );
        runner.arg(format!("sleep {marker} & sleep 0.2; case $TLAPS_TASK in *0.tla) {SOLVE};; *) sed -i 's/^PROOF OBVIOUS/<1> QED/' $TLAPS_TASK;; esac"));
        runner
    };
    let undisturbed = time(runner("whole"))?;
    let (mounts, mut random) =
        (std::fs::read_to_string("/proc/self/mountinfo")?, fastrand::Rng::with_seed(options.seed.unwrap_or(0)));
    let (mut landed, mut finished) = (0, Vec::new());
    while landed < KILLS {
        let mut child = runner("killed").stdout(Stdio::null()).spawn()?;
        std::thread::sleep(Duration::from_millis(random.u64(..500)));
        ensure!(child.try_wait()?.is_none(), "the run ended after {landed} kills; give more --tasks");
        child.kill()?;
        child.wait()?;
        landed += 1;
        let now = launches(&root.join("killed"));
        ensure!(now.starts_with(&finished), "a finished attempt was lost");
        finished = now;
    }
    let resumed = time(runner("killed"))?;
    ensure!(launches(&root.join("killed")).len() == tasks, "an attempt was made twice");
    ensure!(resumed.outcome()? == undisturbed.outcome()?, "the outcomes differ");
    ensure!(
        sandboxed_processes(&marker)? == 0 && mounts == std::fs::read_to_string("/proc/self/mountinfo")?,
        "a process or a mount was left"
    );
    println!(
        "{KILLS} kills over the first {} of {tasks} tasks: one launch on record for each, nothing left behind, the same outcome id",
        finished.len()
    );
    Ok(())
}
