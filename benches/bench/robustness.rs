//! One set of submissions has one outcome id, whatever happens around it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use tlaps_bench::suite::Mode;
use tlaps_bench::support::files::write_file;
use tlaps_bench::support::parallel;

use crate::Options;
use crate::commands::{SOLVE, write_suite};
use crate::measure::{OURS, Timed, alone, beside_busy_loops, command, compare, time, time_alone};
use crate::proofs::{Proof, check_cold, drawn};

/// Puts submissions in `root`, of which one in twenty lacks a fact and one cheats. Gives them, and the `run` that grades them.
fn submit_some(options: &Options, root: &Path) -> Result<(Vec<Proof>, String)> {
    let mut proofs: Vec<_> = drawn(options, Mode::ProofCompletion)?.take(options.tasks.unwrap_or(100)).collect();
    for (number, proof) in proofs.iter_mut().enumerate() {
        let wrong = [proof.without_a_fact(0), Some(proof.cheating())];
        *proof = wrong.get(number % 20).cloned().flatten().unwrap_or(proof.clone());
        write_file(&root.join("solutions").join(&proof.task.id), &proof.text)?;
    }
    write_file(&root.join("list"), proofs.iter().map(|proof| format!("{}\n", proof.task.id)).collect::<String>())?;
    let suite = options.suite.display();
    Ok((proofs, format!("run --suite {suite} --backend reference --solutions solutions --task-list list")))
}

fn verdicts(run: &Timed) -> &str {
    run.output.lines().find(|line| line.starts_with("Verdicts")).unwrap_or_default()
}

/// Both sides check as many at once as there are cores.
pub fn reproduce(options: &Options) -> Result<()> {
    let (folder, jobs) = (tempfile::tempdir()?, parallel::cores());
    let (proofs, run) = submit_some(options, folder.path())?;
    println!("{}", verdicts(&time(command(OURS, &format!("{run} --jobs {jobs} --output-dir run"), folder.path()))?));
    let ours = time_alone(command(OURS, &format!("reproduce run/bundle.tar.zst --jobs {jobs}"), folder.path()))?;
    ensure!(ours.status == 0, "{}", ours.output);
    let check_all = |original: &Path| {
        let checked = parallel::map(&proofs, jobs, |proof| check_cold(Some(original), proof, ""));
        checked.into_iter().try_for_each(|one| one.map(drop)).map(|()| Timed::default())
    };
    let theirs = options.original.as_deref().map(|original| alone(|| check_all(original))).transpose()?;
    compare("reproduce", &[ours], theirs.as_slice());
    Ok(())
}

pub fn outcomes(options: &Options) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    std::fs::set_permissions(root, std::os::unix::fs::PermissionsExt::from_mode(0o777))?;
    std::fs::copy(OURS, root.join("tlaps-bench"))?;
    let (_, run) = submit_some(options, root)?;
    let line = |rest: &str| format!("{run} {rest}");
    let idle = time(command(OURS, &line("--jobs 1 --output-dir first"), root))?;
    println!("--jobs 1, idle: {}, {}", idle.outcome()?, verdicts(&idle));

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
        .filter(|line| line.contains("\"graded\"") && line.ends_with('\n'))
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
