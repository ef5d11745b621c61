//! Disk space that is held back, so that a full disk cannot keep finished work off the record.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::support::files::write_file;

const BYTES: usize = 128 << 10;

pub(crate) struct Reserve(PathBuf);

impl Reserve {
    pub(crate) fn hold(run: &Path) -> Result<Self> {
        let reserve = Self(run.join(".reserve"));
        // Some file systems store zeroes in no space.
        let noise: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(BYTES).collect();
        write_file(&reserve.0, noise).map(|()| reserve)
    }

    /// If `write` fails, gives up the space and tries again.
    pub(crate) fn ensure<T>(&self, write: impl Fn() -> Result<T>) -> Result<T> {
        write().or_else(|_| {
            let _ = fs::remove_file(&self.0);
            write()
        })
    }
}

impl Drop for Reserve {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
