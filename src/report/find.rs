//! From the paths that a user gives to the runs at or below them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bstr::ByteSlice;
use walkdir::WalkDir;

use super::load::Run;
use super::naming::{name_by_differences, namesakes};
use crate::run::folder::{JOURNAL, RESULTS};
use crate::support::files::read_prefix;

pub struct Found {
    pub runs: Vec<Run>,
    /// Some were not named one by one, so nobody has said that they belong together.
    pub has_searched: bool,
}

fn is_run_folder(path: &Path) -> bool {
    path.join(JOURNAL).is_file() || path.join(RESULTS).is_file()
}

/// The folders of runs, and the files that lie outside any, in the order of their names.
pub fn below(root: &Path) -> Vec<PathBuf> {
    let is_in_sight =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_in_sight);
    let mut found = Vec::new();
    while let Some(entry) = walk.next() {
        match entry {
            Ok(entry) if entry.file_type().is_file() => found.push(entry.into_path()),
            Ok(entry) if entry.file_type().is_dir() && is_run_folder(entry.path()) => {
                walk.skip_current_dir();
                found.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) => tracing::warn!("{error}; no run there is counted"),
        }
    }
    found
}

fn looks_like_results(file: &Path) -> bool {
    let name = file.to_string_lossy().to_lowercase();
    let has_verdicts = || read_prefix(file, 1 << 20).is_ok_and(|start| start.contains_str("\"check_verdict\""));
    name.ends_with(".tar.zst") || (name.ends_with(".json") && has_verdicts())
}

fn search(root: &Path) -> Result<Vec<Run>> {
    let (folders, files): (Vec<_>, Vec<_>) = below(root).into_iter().partition(|path| path.is_dir());
    let mut runs = Vec::new();
    for path in folders.into_iter().chain(files.into_iter().filter(|file| looks_like_results(file))) {
        match Run::load(&path) {
            Ok(run) => runs.push(run),
            // Not every archive is a bundle, and a run that has only just begun has nothing to read.
            Err(error) => tracing::warn!("{} is not counted: {error:#}", path.display()),
        }
    }
    // A run's bundle is often kept beside it.
    let mut seen = HashSet::new();
    runs.retain(|run| seen.insert((run.id.clone(), run.outcome)));
    if runs.is_empty() {
        bail!("{} holds no run; give a run's folder, a folder above some, a results.json or a bundle", root.display());
    }
    Ok(runs)
}

/// A run that is given keeps the name of its file or folder, unless another has the same.
pub fn runs_at(paths: &[PathBuf]) -> Result<Found> {
    let (mut runs, mut was_found) = (Vec::new(), Vec::new());
    for path in paths {
        let is_above_runs = path.is_dir() && !is_run_folder(path);
        runs.extend(if is_above_runs { search(path)? } else { vec![Run::load(path)?] });
        was_found.resize(runs.len(), is_above_runs);
    }
    let found = runs.iter_mut().zip(&was_found).filter_map(|(run, was_found)| was_found.then_some(run));
    name_by_differences(&mut found.collect::<Vec<_>>());
    namesakes(runs.iter_mut()).iter_mut().for_each(|alike| name_by_differences(alike));
    Ok(Found { runs, has_searched: was_found.contains(&true) })
}
