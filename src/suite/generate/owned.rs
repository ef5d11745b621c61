//! A folder that `generate` shares with its user. A ledger says which files are ours to replace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::refuse;
use crate::support::digest::Digest;
use crate::support::files::{read_json, read_text, stays_inside, write_atomic, write_file, write_json};

pub const LEDGER: &str = ".generated.json";

/// Text by relative path.
pub type Files<'a> = BTreeMap<String, &'a str>;

pub struct Owned {
    pub root: PathBuf,
    /// What we have written at each path. After a run that was cut short, a file may hold either of two texts.
    ledger: BTreeMap<String, BTreeSet<Digest>>,
}

impl Owned {
    pub fn open(root: &Path) -> Result<Self> {
        let path = root.join(LEDGER);
        let mut ledger: BTreeMap<String, _> = if path.exists() { read_json(&path)? } else { BTreeMap::new() };
        ledger.retain(|path, _| stays_inside(Path::new(path)));
        Ok(Self { root: root.to_owned(), ledger })
    }

    fn digest(&self, path: &str) -> Option<Digest> {
        Digest::of_file(&self.root.join(path)).ok()
    }

    fn is_ours(&self, path: &str) -> bool {
        let is_unchanged = |written: &BTreeSet<Digest>| self.digest(path).is_some_and(|now| written.contains(&now));
        !self.root.join(path).is_symlink() && self.ledger.get(path).is_some_and(is_unchanged)
    }

    /// Refuses if something of the user's is at `path`.
    pub fn claim(&self, path: &str) -> Result<()> {
        if self.root.join(path).symlink_metadata().is_ok() && !self.is_ours(path) {
            refuse!(
                "{} is in the way: `generate` did not write it, or it has changed since. Move it away, or choose another --output-dir",
                self.root.join(path).display()
            );
        }
        Ok(())
    }

    /// Those of `files` that are not there yet, if all of them may be written.
    pub fn changes<'a>(&self, mut files: Files<'a>) -> Result<Files<'a>> {
        let is_there = |path: &str, text: &str| read_text(&self.root.join(path)).is_ok_and(|found| found == text);
        files.retain(|path, text| !is_there(path, text));
        files.keys().try_for_each(|path| self.claim(path))?;
        Ok(files)
    }

    /// Writes what [`Self::changes`] gave, then removes our files that `is_wanted` does not pick.
    pub fn apply(mut self, changes: &Files, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let stale: Vec<String> = self.ledger.keys().filter(|path| !is_wanted(path)).cloned().collect();
        if changes.is_empty() && stale.is_empty() {
            return Ok(());
        }
        for (path, text) in changes {
            self.ledger.entry(path.clone()).or_default().insert(Digest::of(text));
        }
        self.save()?;
        // A list comes after the modules that it names, and is never seen in part.
        let (modules, lists): (Vec<_>, Vec<_>) = changes.iter().partition(|(path, _)| path.ends_with(".tla"));
        modules.into_iter().try_for_each(|(path, text)| write_file(&self.root.join(path), text))?;
        lists.into_iter().try_for_each(|(path, text)| write_atomic(&self.root.join(path), text))?;
        for path in stale {
            self.remove(&path)?;
        }
        self.ledger.extend(changes.iter().map(|(path, text)| (path.clone(), BTreeSet::from([Digest::of(text)]))));
        self.save()
    }

    fn remove(&mut self, path: &str) -> Result<()> {
        if self.is_ours(path) {
            let file = self.root.join(path);
            fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
            // Only an empty folder can be removed this way.
            let folders = file.ancestors().skip(1).take_while(|folder| *folder != self.root);
            folders.for_each(|folder| drop(fs::remove_dir(folder)));
        }
        self.ledger.remove(path);
        Ok(())
    }

    fn save(&self) -> Result<()> {
        write_json(&self.root.join(LEDGER), &self.ledger)
    }
}
