//! The writable folders of a sandbox.
//!
//! They live in one size-limited tmpfs that no host path leads to. This handle keeps it alive,
//! so there is nothing to clean up, even after `kill -9`.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::mounts::under;
use super::spec::Seed;

#[derive(Clone)]
pub(crate) struct Volume {
    root: Arc<File>,
    _scratch: Option<Arc<TempDir>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unreadable {
    Missing,
    /// A link, a pipe, a folder or a device.
    NotRegular,
    TooLarge,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Stamp {
    length: u64,
    changed_secs: i64,
    changed_nanos: i64,
}

impl Volume {
    pub(super) fn new(root: File, scratch: Option<TempDir>) -> Self {
        Self { root: Arc::new(root), _scratch: scratch.map(Arc::new) }
    }

    pub(super) fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.root.as_raw_fd()).into()
    }

    /// Follows no link. Nothing can change under it, as the sandbox has no process left.
    fn locate(&self, inside: &Path) -> Result<PathBuf, Unreadable> {
        let mut path = self.path();
        let mut found: Option<fs::Metadata> = None;
        for part in inside.strip_prefix("/").unwrap_or(inside) {
            if found.is_some_and(|folder| !folder.is_dir()) {
                return Err(Unreadable::NotRegular);
            }
            path.push(part);
            let meta = path.symlink_metadata().map_err(|_| Unreadable::Missing)?;
            if !meta.is_symlink() {
                // The command may have taken away its own permissions, which are also ours.
                let _ = fs::set_permissions(
                    &path,
                    Permissions::from_mode(meta.permissions().mode() | if meta.is_dir() { 0o700 } else { 0o400 }),
                );
            }
            found = Some(meta);
        }
        found.map(|_| path).ok_or(Unreadable::Missing)
    }

    /// For a sandbox that has ended.
    pub(crate) fn read(&self, inside: impl AsRef<Path>, limit: u64) -> Result<Vec<u8>, Unreadable> {
        self.locate(inside.as_ref())?;
        self.peek(inside.as_ref(), limit)
    }

    /// Safe while the command runs, for a file directly in a writable folder: those are mounts, and cannot be swapped.
    pub(crate) fn peek(&self, inside: &Path, limit: u64) -> Result<Vec<u8>, Unreadable> {
        let path = under(&self.path(), inside);
        let opened = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(&path);
        let meta = opened.as_ref().map_or_else(|_| path.symlink_metadata(), File::metadata);
        match meta.map_err(|_| Unreadable::Missing)? {
            meta if !meta.is_file() => return Err(Unreadable::NotRegular),
            meta if meta.len() > limit => return Err(Unreadable::TooLarge),
            _ => {}
        }
        let mut bytes = Vec::new();
        opened.and_then(|file| file.take(limit).read_to_end(&mut bytes)).map_err(|_| Unreadable::Missing)?;
        Ok(bytes)
    }

    /// Changes when the file does.
    pub(crate) fn stamp(&self, inside: &Path) -> Option<Stamp> {
        let meta = under(&self.path(), inside).symlink_metadata().ok()?;
        Some(Stamp { length: meta.len(), changed_secs: meta.ctime(), changed_nanos: meta.ctime_nsec() })
    }

    /// The regular files under `folder`, ready to start another sandbox with. Any past `limit` bytes are left out.
    pub(crate) fn snapshot(&self, folder: &str, mut limit: u64) -> Vec<Seed> {
        const COST_OF_A_NAME: u64 = 1024;
        let is_a_folder = |path: &PathBuf| path.symlink_metadata().is_ok_and(|meta| meta.is_dir());
        let Some(root) = self.locate(Path::new(folder)).ok().filter(is_a_folder) else {
            return Vec::new();
        };
        let mut seeds = Vec::new();
        for entry in walkdir::WalkDir::new(&root).sort_by_file_name().into_iter().flatten() {
            let path = Path::new(folder).join(entry.path().strip_prefix(&root).unwrap_or(entry.path()));
            if limit > COST_OF_A_NAME
                && let Ok(content) = self.read(&path, limit - COST_OF_A_NAME)
            {
                limit -= content.len() as u64 + COST_OF_A_NAME;
                let executable = entry.path().metadata().is_ok_and(|meta| meta.permissions().mode() & 0o100 != 0);
                seeds.push(Seed { executable, ..Seed::new(path, content) });
            }
        }
        seeds
    }
}
