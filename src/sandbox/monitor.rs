//! The init's loop: reap, measure, enforce the limits, and leave nothing running.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::statvfs::fstatvfs;
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, SysconfVar, getpid, sysconf};

use super::exit::{Exit, Stop};
use super::handover::Supervisor;
use super::protocol::Plan;
use super::spec::Isolation;
use super::witness::Witness;

const TICK: Duration = Duration::from_millis(100);
/// Linux reports process times in these units on every architecture.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub(crate) fn watch(
    command: Pid,
    plan: &Plan,
    control: &UnixStream,
    signals: &SigSet,
    volume: &File,
    mut supervisor: Option<Supervisor>,
) -> Result<Exit> {
    let signals = SignalFd::with_flags(signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    let isolated = plan.isolation != Isolation::None;
    let started = Instant::now();
    let mut next_sample = started + TICK;
    let mut exit = Exit { status: -1, ..Exit::of_killed(Duration::ZERO) };
    let mut witness = Witness::default();
    while exit.status < 0 && exit.stop.is_none() {
        let sources = [Some(control.as_fd()), Some(signals.as_fd()), supervisor.as_ref().map(AsFd::as_fd)];
        let mut waiting: Vec<PollFd> =
            sources.into_iter().flatten().map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let pause = next_sample.saturating_duration_since(Instant::now()) + Duration::from_millis(1);
        match poll(&mut waiting, PollTimeout::try_from(pause)?) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let events: Vec<PollFlags> = waiting.iter().map(|fd| fd.revents().unwrap_or(PollFlags::empty())).collect();
        if !events[0].is_empty() {
            exit.stop = Some(Stop::Requested);
        }
        while let Some(signal) = signals.read_signal()? {
            // A sender outside the PID namespace has no process id in it.
            let from_outside = !isolated || (signal.ssi_pid == 0 && signal.ssi_code == libc::SI_USER);
            if signal.ssi_signo == Signal::SIGTERM as u32 && from_outside {
                exit.stop = Some(Stop::Signalled);
            }
        }
        if let Some(supervisor) = supervisor.as_mut().filter(|_| events[2].contains(PollFlags::POLLIN)) {
            supervisor.serve(&mut witness);
        }
        reap(command, &mut exit);
        if Instant::now() >= next_sample {
            exit.wall = started.elapsed();
            let broken = sample(plan, &mut exit);
            exit.stop = exit.stop.or(broken).or((isolated && is_full(volume)).then_some(Stop::Disk));
            next_sample = Instant::now() + TICK;
        }
    }
    exit.wall = started.elapsed();
    exit.killed_from_outside = witness.is_from_outside(exit.status);
    exit.stop = exit.stop.or((isolated && is_full(volume)).then_some(Stop::Disk));
    while reap(command, &mut exit) {
        let everyone =
            if isolated { vec![Pid::from_raw(-1)] } else { descendants().iter().map(|process| process.pid).collect() };
        for pid in everyone {
            let _ = kill(pid, Signal::SIGKILL);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    exit.cpu = exit.cpu.max(reaped_cpu());
    exit.peak_memory = exit.peak_memory.max(getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as u64 * 1024);
    Ok(exit)
}

/// Whether any child is left.
fn reap(command: Pid, exit: &mut Exit) -> bool {
    loop {
        match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
            Ok(WaitStatus::Exited(pid, code)) if pid == command => exit.status = code,
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == command => exit.status = 128 + signal as i32,
            Ok(WaitStatus::StillAlive) => return true,
            Err(Errno::ECHILD) => {
                // Death by a real-time signal has no WaitStatus, and so went unseen.
                exit.status = if exit.status < 0 { 128 } else { exit.status };
                return false;
            }
            _ => {}
        }
    }
}

fn reaped_cpu() -> Duration {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN);
    usage.map_or(Duration::ZERO, |usage| {
        Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64)
    })
}

fn is_full(volume: &File) -> bool {
    fstatvfs(volume).is_ok_and(|space| space.blocks_free() == 0 || space.files_free() == 0)
}

/// Updates the measurements, and gives the limit that is broken.
fn sample(plan: &Plan, exit: &mut Exit) -> Option<Stop> {
    let limits = &plan.spec.limits;
    let processes = descendants();
    if processes.iter().map(|process| process.threads).sum::<u64>() > limits.processes {
        return Some(Stop::Processes);
    }
    exit.cpu =
        exit.cpu.max(reaped_cpu() + CLOCK_TICK * processes.iter().map(|process| process.cpu_ticks).sum::<u64>() as u32);
    // The resident size is cheap to read and never below the proportional one, which is dear.
    let in_kernel = if plan.gateway_port.is_some() { kernel_memory(&processes) } else { 0 };
    if in_kernel + processes.iter().map(|process| process.resident).sum::<u64>() > exit.peak_memory {
        let mapped: u64 = processes.iter().map(Running::proportional_size).sum();
        exit.peak_memory = exit.peak_memory.max(in_kernel + mapped);
    }
    let broken = [
        (exit.peak_memory > limits.memory, Stop::Memory),
        (limits.cpu.is_some_and(|limit| exit.cpu > limit), Stop::CpuTime),
        (limits.wall.is_some_and(|limit| exit.wall > limit), Stop::WallTime),
    ];
    broken.into_iter().find_map(|(is_broken, stop)| is_broken.then_some(stop))
}

/// Page tables, and the buffers of pipes and sockets. Those cannot be measured, so each descriptor past what ordinary
/// programs have open is taken to hold a full one.
fn kernel_memory(processes: &[Running]) -> u64 {
    const ORDINARY_DESCRIPTORS: usize = 512;
    const ORDINARY_FOR_EACH_PROCESS: usize = 8;
    const BUFFER_BYTES: u64 = 512 << 10;
    let descriptors: usize = processes.iter().map(Running::descriptors).sum();
    let unusual = descriptors.saturating_sub(ORDINARY_DESCRIPTORS + ORDINARY_FOR_EACH_PROCESS * processes.len());
    unusual as u64 * BUFFER_BYTES + processes.iter().map(Running::page_tables).sum::<u64>()
}

struct Running {
    pid: Pid,
    parent: Pid,
    /// With those of the children that it has waited for.
    cpu_ticks: u64,
    threads: u64,
    resident: u64,
}

impl Running {
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name before this is the process's to choose. Fields are numbered as in proc_pid_stat(5).
        let fields: Vec<u64> = stat.rsplit_once(") ")?.1.split(' ').map(|field| field.parse().unwrap_or(0)).collect();
        let field = |number: usize| fields.get(number - 3).copied().unwrap_or(0);
        let page = sysconf(SysconfVar::PAGE_SIZE).ok()?? as u64;
        let parent = Pid::from_raw(field(4) as i32);
        Some(Self {
            pid: Pid::from_raw(pid),
            parent,
            cpu_ticks: (14..=17).map(field).sum(),
            threads: field(20),
            resident: field(24) * page,
        })
    }

    fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid)).map_or(0, Iterator::count)
    }

    fn page_tables(&self) -> u64 {
        let status = fs::read(format!("/proc/{}/status", self.pid)).unwrap_or_default();
        super::host::kibibytes(&String::from_utf8_lossy(&status), "VmPTE:").unwrap_or(0)
    }

    fn proportional_size(&self) -> u64 {
        let rollup = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid)).unwrap_or_default();
        super::host::kibibytes(&rollup, "Pss:").unwrap_or(self.resident)
    }
}

fn descendants() -> Vec<Running> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut others: Vec<Running> =
        entries.filter_map(|entry| Running::read(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut family = HashSet::from([getpid()]);
    let mut found = Vec::new();
    loop {
        let before = found.len();
        found.extend(others.extract_if(.., |process| family.contains(&process.parent) && family.insert(process.pid)));
        if found.len() == before {
            return found;
        }
    }
}

/// Makes the kernel end `command`'s process with SIGXCPU after `seconds` of CPU time.
pub(crate) fn limit_own_cpu(command: &mut std::process::Command, seconds: u64) {
    // SAFETY: setrlimit is safe to call between fork and exec.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_CPU, seconds, seconds + 2)?)) };
}

/// Makes `command`'s process fail to map more than `bytes` of writable memory. What it only reserves is free.
pub(crate) fn limit_own_data(command: &mut std::process::Command, bytes: u64) {
    // To ask for more than the user's own limit would keep it from starting at all.
    let bytes = getrlimit(Resource::RLIMIT_DATA).map_or(bytes, |(_, most)| bytes.min(most));
    // SAFETY: as above.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_DATA, bytes, bytes)?)) };
}
