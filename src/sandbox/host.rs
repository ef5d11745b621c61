//! What this machine has.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::support::env_var;

pub(crate) fn kernel_is_at_least(major: u32, minor: u32) -> bool {
    let Ok(names) = nix::sys::utsname::uname() else { return false };
    let release = names.release().to_string_lossy();
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse().unwrap_or(0));
    (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= (major, minor)
}

/// The bytes on a line such as `MemTotal: 16 kB`.
pub(super) fn kibibytes(table: &str, label: &str) -> Option<u64> {
    let line = table.lines().find_map(|line| line.strip_prefix(label))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// glibc gives each of many threads a heap of its own and returns little of any, so every job
/// that once rewrote the results would keep that much memory.
pub(crate) fn limit_heaps() {
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt only sets a parameter of the allocator.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2)
    };
}

pub(crate) fn free_memory() -> u64 {
    kibibytes(&fs::read_to_string("/proc/meminfo").unwrap_or_default(), "MemAvailable:").unwrap_or(u64::MAX)
}

/// The least of the machine's memory, this process's cgroup limits and its Slurm allocation.
pub(crate) fn usable_memory() -> u64 {
    let read = |path: &Path| fs::read_to_string(path).unwrap_or_default();
    let mut limits: Vec<u64> = kibibytes(&read(Path::new("/proc/meminfo")), "MemTotal:").into_iter().collect();
    for line in read(Path::new("/proc/self/cgroup")).lines() {
        let (folder, file) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", path] => (format!("/sys/fs/cgroup{path}"), "memory.max"),
            [_, "memory", path] => (format!("/sys/fs/cgroup/memory{path}"), "memory.limit_in_bytes"),
            _ => continue,
        };
        limits.extend(
            Path::new(&folder).ancestors().filter_map(|group| read(&group.join(file)).trim().parse::<u64>().ok()),
        );
    }
    let number = |name| env_var(name).and_then(|value| value.parse::<u64>().ok()).filter(|number| *number > 0);
    let per_cpu = number("SLURM_MEM_PER_CPU").zip(number("SLURM_CPUS_ON_NODE")).map(|(memory, cpus)| memory * cpus);
    limits.extend(number("SLURM_MEM_PER_NODE").or(per_cpu).map(|mebibytes| mebibytes << 20));
    limits.into_iter().min().unwrap_or(u64::MAX)
}

/// This program's files. A static build has no loader and no libraries.
pub(super) struct OwnProgram {
    pub path: PathBuf,
    pub libraries: Vec<PathBuf>,
    pub loader: Option<OsString>,
}

pub(super) fn own_program() -> Result<&'static OwnProgram> {
    static FOUND: OnceLock<OwnProgram> = OnceLock::new();
    if let Some(found) = FOUND.get() {
        return Ok(found);
    }
    unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, paths: *mut libc::c_void) -> i32 {
        // SAFETY: the loader passes a valid entry with a C string for a name, and `paths` is the vector below.
        unsafe {
            let name = std::ffi::CStr::from_ptr((*info).dlpi_name).to_string_lossy();
            (*paths.cast::<Vec<PathBuf>>()).extend(name.starts_with('/').then(|| PathBuf::from(&*name)));
        }
        0
    }
    let mut libraries: Vec<PathBuf> = Vec::new();
    // SAFETY: `libraries` outlives the call, and only `collect` touches it meanwhile.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut libraries).cast()) };
    let mut names = libraries.iter().filter_map(|path| path.file_name());
    let loader = names.find(|name| name.to_string_lossy().starts_with("ld-")).map(OsString::from);
    let path = std::env::current_exe().context("cannot find this program's own file")?;
    Ok(FOUND.get_or_init(|| OwnProgram { path, libraries, loader }))
}
