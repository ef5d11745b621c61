//! Builds the sandbox's file system from nothing, and moves into it.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{chdir, pivot_root};

use super::spec::{HOME, Mount, Seed, Spec, WORKSPACE};
use super::{host, remedy};
use crate::support::files::parent;

/// The new root is put together on top of a folder that every host has.
const STAGE: &str = "/dev";
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
pub(crate) const WRITABLE: [&str; 4] = [WORKSPACE, HOME, "/tmp", "/dev/shm"];
/// The kernel keeps process ids below this for itself once they have wrapped around.
const RESERVED_PIDS: u64 = 300;

pub(crate) fn under(root: &Path, inside: &Path) -> PathBuf {
    root.join(inside.strip_prefix("/").unwrap_or(inside))
}

/// Gives the root of the volume that holds every writable folder.
pub(crate) fn build(spec: &Spec, is_agent: bool) -> Result<File> {
    refuse_overlaps(spec)?;
    mount(None::<&str>, "/", None::<&str>, MsFlags::MS_REC | MsFlags::MS_PRIVATE, None::<&str>)
        .context("cannot make mounts private")?;
    // A shared mapping of /dev/zero is memory that no limit sees. /dev/full reads the same, and cannot be mapped.
    let source = |device| if is_agent && device == "/dev/zero" { "/dev/full" } else { device };
    let devices = DEVICES.into_iter().filter(|device| Path::new(source(device)).exists());
    let devices = devices.map(|device| Mount::bind(source(device), device));
    let mounts: Vec<Mount> = devices.chain(spec.mounts.iter().cloned()).collect();
    // Sources are opened before the stage covers any of them.
    let sources = mounts.iter().map(open_source).collect::<Result<Vec<_>>>()?;
    let root = Path::new(STAGE);
    tmpfs(root, "mode=755")?;
    let volume = writable_folders(root, spec.limits.disk)?;
    for (mount, source) in mounts.iter().zip(&sources) {
        apply(root, mount, source.as_ref()).with_context(|| format!("cannot set up {mount:?}"))?;
    }
    kernel_folders(root, spec.limits.processes)?;
    for seed in &spec.seeds {
        let path = plant(root, seed)?;
        if seed.locked {
            bind(&path, &path)?;
        }
    }
    // Stacking the old root on the new one needs no spare folder, and detaching it leaves no way back.
    chdir(root)?;
    pivot_root(".", ".").context("cannot change the root")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    chdir("/")?;
    make_read_only()?;
    Ok(volume)
}

/// With no namespaces, links and copies under `root` stand in for mounts.
pub(crate) fn imitate(root: &Path, spec: &Spec) -> Result<File> {
    WRITABLE.iter().try_for_each(|folder| fs::create_dir_all(under(root, Path::new(folder))))?;
    let make_room = |target: &Path| fs::create_dir_all(parent(&under(root, target))).map(|()| under(root, target));
    for mount in &spec.mounts {
        match mount {
            Mount::Bind { source, target } => symlink(source, make_room(target)?)?,
            Mount::Program { source, target } => drop(fs::copy(source, make_room(target)?)?),
            Mount::Symlink { target, link } => symlink(link, make_room(target)?)?,
            Mount::Hide { .. } => {}
        }
    }
    for seed in &spec.seeds {
        plant(root, seed)?;
    }
    Ok(File::open(root)?)
}

/// Through a bind over a writable folder or over a seed, the host's own files would be written to.
fn refuse_overlaps(spec: &Spec) -> Result<()> {
    for mount in &spec.mounts {
        let mut written = WRITABLE.iter().map(Path::new).chain(spec.seeds.iter().map(|seed| seed.path.as_path()));
        if let Mount::Bind { target, .. } = mount
            && let Some(own) = written.find(|own| own.starts_with(target))
        {
            anyhow::bail!(
                "{} would cover the sandbox's own {}; mount a folder inside it",
                target.display(),
                own.display()
            );
        }
    }
    Ok(())
}

fn open_source(mount: &Mount) -> Result<Option<File>> {
    let (Mount::Bind { source, .. } | Mount::Program { source, .. }) = mount else { return Ok(None) };
    let opened = File::options().read(true).custom_flags(libc::O_PATH).open(source);
    Ok(Some(opened.with_context(|| format!("cannot open {}", source.display()))?))
}

fn tmpfs(target: &Path, options: &str) -> Result<()> {
    let flags = MsFlags::MS_NOSUID | MsFlags::MS_NODEV;
    mount(Some("tmpfs"), target, Some("tmpfs"), flags, Some(options))
        .with_context(|| format!("cannot mount a tmpfs on {}", target.display()))
}

fn bind(source: &Path, target: &Path) -> Result<()> {
    Ok(mount(Some(source), target, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)?)
}

fn writable_folders(root: &Path, size: u64) -> Result<File> {
    let store = root.join(".volume");
    fs::create_dir(&store)?;
    tmpfs(&store, &format!("mode=755,size={size},nr_inodes={}", (size / 4096).max(1024)))?;
    for folder in WRITABLE.map(Path::new) {
        fs::create_dir_all(under(&store, folder))?;
        fs::create_dir_all(under(root, folder))?;
        bind(&under(&store, folder), &under(root, folder))?;
    }
    let volume = File::open(&store)?;
    // Detached, it is out of the command's sight, and stays writable for the runner.
    umount2(&store, MntFlags::MNT_DETACH)?;
    fs::remove_dir(store)?;
    Ok(volume)
}

fn apply(root: &Path, mount: &Mount, source: Option<&File>) -> Result<()> {
    let (Mount::Bind { target, .. }
    | Mount::Program { target, .. }
    | Mount::Symlink { target, .. }
    | Mount::Hide { target }) = mount;
    let target = under(root, target);
    match (mount, source) {
        (Mount::Symlink { link, .. }, _) => {
            Ok(fs::create_dir_all(parent(&target)).and_then(|()| symlink(link, &target))?)
        }
        (_, None) if target.is_dir() => tmpfs(&target, "mode=555"),
        (_, None) if target.is_file() => bind(&under(root, Path::new("/dev/null")), &target),
        (_, None) => Ok(()),
        (_, Some(source)) => {
            if source.metadata()?.is_dir() {
                fs::create_dir_all(&target)?;
            } else if !target.exists() {
                fs::create_dir_all(parent(&target))?;
                File::create(&target)?;
            }
            bind(Path::new(&format!("/proc/self/fd/{}", source.as_raw_fd())), &target)
        }
    }
}

fn kernel_folders(root: &Path, processes: u64) -> Result<()> {
    let (proc, terminals) = (root.join("proc"), root.join("dev/pts"));
    fs::create_dir(&proc)?;
    fs::create_dir(&terminals)?;
    let plain = MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
    mount(Some("proc"), &proc, Some("proc"), plain | MsFlags::MS_NODEV, None::<&str>).context(remedy::NO_PROC)?;
    mount(Some("devpts"), &terminals, Some("devpts"), plain, Some("newinstance,ptmxmode=0666,mode=620"))
        .context("cannot mount /dev/pts")?;
    // RLIMIT_NPROC does not bind root, but this does. Before Linux 6.14 the file is the host's own.
    if host::kernel_is_at_least(6, 14) {
        let _ = fs::write(proc.join("sys/kernel/pid_max"), (processes * 2 + RESERVED_PIDS).to_string());
    }
    let links =
        [("ptmx", "pts/ptmx"), ("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2")];
    Ok(links.iter().try_for_each(|(name, link)| symlink(link, root.join("dev").join(name)))?)
}

fn plant(root: &Path, seed: &Seed) -> Result<PathBuf> {
    let path = under(root, &seed.path);
    let mode = if seed.locked { 0o444 } else { 0o644 } | if seed.executable { 0o111 } else { 0 };
    fs::create_dir_all(parent(&path))
        .and_then(|()| File::options().write(true).create(true).truncate(true).mode(mode).open(&path))
        .and_then(|mut file| file.write_all(&seed.content))
        .with_context(|| format!("cannot create {} in the sandbox", seed.path.display()))?;
    Ok(path)
}

/// Goes by the mount table, because a recursive bind brings along mounts that nobody listed.
/// `/proc` is among them: when the runner is root, its files would otherwise change the host.
fn make_read_only() -> Result<()> {
    for line in String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?).lines() {
        let escaped = line.split(' ').nth(4).context("the mount table is malformed")?;
        let point = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")]
            .iter()
            .fold(escaped.to_owned(), |text, (code, c)| text.replace(code, c));
        if WRITABLE.contains(&point.as_str()) || point == "/dev/pts" {
            continue;
        }
        match remount_read_only(&point) {
            // A mount that is covered, or behind a folder that we may not enter, is out of the command's reach too.
            Ok(()) | Err(Errno::ENOENT | Errno::EACCES) => {}
            Err(error) => return Err(error).with_context(|| format!("cannot make {point} read-only")),
        }
    }
    Ok(())
}

/// Flags inherited from the host are locked, and must be repeated.
fn remount_read_only(point: &str) -> nix::Result<()> {
    let current = statvfs(point)?.flags();
    let mut flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID;
    flags.set(MsFlags::MS_NODEV, current.contains(FsFlags::ST_NODEV));
    flags.set(MsFlags::MS_NOEXEC, current.contains(FsFlags::ST_NOEXEC));
    mount(None::<&str>, point, None::<&str>, flags, None::<&str>)
}
