//! Faults of the machine that would pass for failures of whatever runs in a sandbox.

use std::fs;
use std::os::unix::fs::MetadataExt;

use anyhow::{Result, ensure};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::getuid;

use super::host::own_program;

/// Threads for an agent and for a check of its proof, with Java and a prover.
const THREADS_PER_JOB: u64 = 96;
/// With fewer to spare, a process may well have failed to start.
const THREADS_IN_RESERVE: u64 = 32;

/// Raises the limits on descriptors and processes as far as they go, and refuses if that is too little.
pub(crate) fn make_room_for(jobs: usize) -> Result<()> {
    // Each job holds about a dozen descriptors.
    let (_, descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, descriptors.min(65_536), descriptors)?;
    let (_, processes) = getrlimit(Resource::RLIMIT_NPROC)?;
    setrlimit(Resource::RLIMIT_NPROC, processes, processes)?;
    require_threads(THREADS_IN_RESERVE + THREADS_PER_JOB * jobs as u64)
}

/// An error means that a failure which has just happened proves nothing.
pub(crate) fn confirm() -> Result<()> {
    require_own_file()?;
    require_threads(THREADS_IN_RESERVE)
}

/// Sandboxes get this program by its path.
fn require_own_file() -> Result<()> {
    let own = own_program()?;
    let identity = |meta: fs::Metadata| (meta.dev(), meta.ino());
    ensure!(
        own.path.metadata().map(identity).ok() == Some(identity(fs::metadata("/proc/self/exe")?)),
        "{} was removed or replaced while it ran",
        own.path.display()
    );
    Ok(())
}

fn require_threads(needed: u64) -> Result<()> {
    let (limit, _) = getrlimit(Resource::RLIMIT_NPROC)?;
    let is_ample = all_threads().is_some_and(|threads| threads + needed <= limit);
    if is_ample || getuid().is_root() {
        return Ok(());
    }
    let spare = limit.saturating_sub(own_threads());
    ensure!(
        spare >= needed,
        "the limit on this user's processes (`ulimit -u`) is {limit}, which leaves {spare} where {needed} are needed; \
         raise it, end other programs, or lower --jobs"
    );
    Ok(())
}

/// Of all users, which is far cheaper to learn.
fn all_threads() -> Option<u64> {
    fs::read_to_string("/proc/loadavg").ok()?.split_once('/')?.1.split(' ').next()?.parse().ok()
}

fn own_threads() -> u64 {
    let threads = |process: fs::DirEntry| -> Option<u64> {
        process.file_name().to_str()?.parse::<u32>().ok()?;
        let status = fs::read_to_string(process.path().join("status")).ok()?;
        let field =
            |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        field("Threads:").filter(|_| field("Uid:") == Some(u64::from(getuid().as_raw())))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(threads).sum()
}
