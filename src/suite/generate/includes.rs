//! Where a suite keeps the modules that its specifications import from other folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::sources::{Parsed, Source, Specification, inside};
use crate::suite::Suite;
use crate::support::digest::Digest;
use crate::support::files::{parent, read_json, stays_inside};

pub const FILE: &str = "includes.json";
/// Hidden, so that what is copied there is not taken for a specification.
const COPIES: &str = ".included";

/// For each specification that needs any, folders in the suite's folder of sources, in the order of the search.
pub type Includes = BTreeMap<String, Vec<PathBuf>>;

/// Those of the tasks in `folder`.
pub fn read(folder: &Path) -> Result<Includes> {
    let path = folder.join(FILE);
    let includes: Includes = if path.exists() { read_json(&path)? } else { Includes::new() };
    let is_safe = |folder: &PathBuf| folder.as_os_str().is_empty() || stays_inside(folder);
    ensure!(includes.values().flatten().all(is_safe), "{} names a folder outside the suite", path.display());
    Ok(includes)
}

impl Source {
    /// One of the specifications in `sources`, which `suite` was made from.
    pub fn in_suite(suite: &Suite, sources: &Path, id: &str) -> Result<Self> {
        let folders = read(&suite.folder)?.remove(id).unwrap_or_default();
        let include = folders.iter().map(|folder| sources.join(folder)).collect();
        Ok(Self { id: id.to_owned(), path: sources.join(id), include })
    }
}

impl Specification {
    /// Each module as its author wrote it, by its path in the suite's folder of sources.
    pub(super) fn files(&self, source_dir: &Path) -> impl Iterator<Item = (String, &str)> {
        let beside = Path::new(&self.id).parent().unwrap_or(Path::new(""));
        self.modules.iter().map(move |parsed| {
            let folder = self.folder_of(parsed, source_dir).unwrap_or_else(|| beside.to_owned());
            (folder.join(parsed.file.name()).to_string_lossy().into_owned(), parsed.file.text.as_str())
        })
    }

    /// The folders in which [`Self::files`] puts what is not beside it.
    pub(super) fn included(&self, source_dir: &Path) -> Vec<PathBuf> {
        let mut folders: Vec<PathBuf> =
            self.modules.iter().filter_map(|parsed| self.folder_of(parsed, source_dir)).collect();
        // A copy is alone in its folder, so it can go first. The others may hide each other's modules.
        let turn =
            |folder: &PathBuf| self.include.iter().position(|given| inside(given, source_dir).as_ref() == Some(folder));
        folders.sort_by_cached_key(|folder| (turn(folder), folder.clone()));
        folders.dedup();
        folders
    }

    /// `None` for a module beside the specification.
    fn folder_of(&self, module: &Parsed, source_dir: &Path) -> Option<PathBuf> {
        let folder = Some(parent(&module.path)).filter(|folder| *folder != parent(&self.modules[0].path))?;
        let for_a_copy = || Path::new(COPIES).join(Digest::of(&module.file.text).short());
        Some(inside(folder, source_dir).unwrap_or_else(for_a_copy))
    }
}
