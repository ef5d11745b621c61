//! Times commands, and loads the machine.

use std::io::Read;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, waitpid};

pub const OURS: &str = env!("CARGO_BIN_EXE_tlaps-bench");

#[derive(Clone, Default)]
pub struct Timed {
    pub status: i32,
    pub output: String,
    pub wall: f64,
    /// Of the whole process tree. Right only while no other child of ours ends.
    pub cpu: f64,
}

impl Timed {
    pub fn outcome(&self) -> Result<&str> {
        let line = self
            .output
            .lines()
            .find(|line| line.starts_with("Outcome:"))
            .with_context(|| format!("no outcome in:\n{}", self.output))?;
        Ok(line.split_whitespace().last().unwrap_or_default())
    }
}

pub fn children_cpu() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// `line` is split at spaces.
pub fn command(program: impl AsRef<Path>, line: &str, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(line.split_whitespace()).current_dir(folder).stdin(Stdio::null());
    command
}

pub fn time(mut command: Command) -> Result<Timed> {
    let (mut reader, writer) = std::io::pipe()?;
    command.stdout(OwnedFd::from(writer.try_clone()?)).stderr(OwnedFd::from(writer));
    let (started, cpu, mut output) = (Instant::now(), children_cpu()?, Vec::new());
    let mut child = command.spawn().with_context(|| format!("cannot run {command:?}"))?;
    drop(command);
    reader.read_to_end(&mut output)?;
    let status = child.wait()?.code().unwrap_or(-1);
    Ok(Timed {
        status,
        output: String::from_utf8_lossy(&output).into_owned(),
        wall: started.elapsed().as_secs_f64(),
        cpu: children_cpu()? - cpu,
    })
}

/// tlapm leaves the provers that it kills to init, whose children's CPU time we could not count.
pub fn adopt_orphans() -> Result<()> {
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

fn reap_orphans() {
    while waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok_and(|status| status.pid().is_some()) {}
}

/// Gives `work`'s wall and CPU seconds, with those of its orphans. No other thread may have a child meanwhile.
pub fn alone(work: impl FnOnce() -> Result<Timed>) -> Result<Timed> {
    reap_orphans();
    let (started, cpu) = (Instant::now(), children_cpu()?);
    let timed = work()?;
    let wall = started.elapsed().as_secs_f64();
    reap_orphans();
    Ok(Timed { wall, cpu: children_cpu()? - cpu, ..timed })
}

pub fn time_alone(command: Command) -> Result<Timed> {
    alone(|| time(command))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

/// Prints the median and the total of each side, and how many times faster ours is.
pub fn compare(name: &str, ours: &[Timed], theirs: &[Timed]) {
    compare_on("wall", name, ours, theirs);
    compare_on("CPU", name, ours, theirs);
}

pub fn compare_on(measure: &str, name: &str, ours: &[Timed], theirs: &[Timed]) {
    let seconds = |timed: &Timed| if measure == "wall" { timed.wall } else { timed.cpu };
    let [(median, total), (their_median, their_total)] =
        [ours, theirs].map(|side| (median(side.iter().map(seconds)), side.iter().map(seconds).sum::<f64>()));
    let against = format!(
        "; original {their_median:.3} s and {their_total:.1} s; {:.1}x and {:.1}x",
        their_median / median,
        their_total / total
    );
    println!(
        "{name}, {measure}, n={}: median {median:.3} s, total {total:.1} s{}",
        ours.len(),
        if theirs.is_empty() { "" } else { &against }
    );
}

pub fn beside_busy_loops<T>(loops: usize, work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..loops {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let result = work();
        done.store(true, Ordering::Relaxed);
        result
    })
}

/// The most memory that a process has held so far, in megabytes, and the CPU seconds of its own threads.
pub fn own_usage(pid: u32) -> Option<(f64, f64)> {
    let (status, stat) = (
        std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?,
        std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?,
    );
    let peak: f64 =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()?;
    let ticks: f64 =
        stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2).filter_map(|field| field.parse::<f64>().ok()).sum();
    Some((peak * 1024.0 / 1e6, ticks / 100.0))
}
