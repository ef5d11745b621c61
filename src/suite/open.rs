//! Finds the folder of a mode, and lists its tasks.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::catalogue::Suite;
use super::mode::Mode;
use super::{generate, manifest, unlisted};
use crate::refuse;
use crate::support::UsageError;

impl Suite {
    /// `root` holds the mode's folder, or a `benchmark/` that does.
    pub fn open(root: &Path, mode: Mode) -> Result<Self> {
        let Some(folder) = mode_folder(root, mode).map_or_else(|| derived_folder(root, mode), |own| Ok(Some(own)))?
        else {
            refuse!(
                "{} has no {mode} folder; give --suite a folder that has one, or choose another --mode",
                root.display()
            );
        };
        let manifest = folder.join("manifest.json");
        let listed = if manifest.exists() { manifest::read(&manifest, mode) } else { unlisted::scan(&folder) };
        let mut entries = listed.map_err(|error| UsageError(format!("{error:#}")))?;
        entries.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { mode, root: root.to_owned(), folder, entries, variant: None })
    }

    pub fn has_mode(root: &Path, mode: Mode) -> bool {
        mode_folder(root, mode).is_some()
    }
}

fn mode_folder(root: &Path, mode: Mode) -> Option<PathBuf> {
    let candidates = [root.to_owned(), root.join("benchmark")].map(|base| base.join(mode.to_string()));
    candidates.into_iter().find(|folder| folder.is_dir()).and_then(|folder| folder.canonicalize().ok())
}

/// A suite with from-scratch tasks and their sources has module tasks too, whether or not it ships them.
fn derived_folder(root: &Path, mode: Mode) -> Result<Option<PathBuf>> {
    if mode != Mode::ProofFromScratchModule || !Suite::has_mode(root, Mode::ProofFromScratch) {
        return Ok(None);
    }
    let theorems = Suite::open(root, Mode::ProofFromScratch)?;
    theorems.sources().map(|sources| generate::derive(&theorems, &sources)).transpose()
}
