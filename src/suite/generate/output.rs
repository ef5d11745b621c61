//! Writes tasks, their manifest and their sources as a suite.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::owned::{Files, Owned};
use super::{Dropped, Posed, Specification, Tasks};
use crate::refuse;
use crate::suite::{Entry, Mode, Suite, manifest};
use crate::support::files::{parent, read_json};

const MANIFEST: &str = "manifest.json";
const DROPPED: &str = "dropped.json";

pub struct Output {
    mode: Mode,
    folder: Owned,
    /// What earlier runs made from other specifications.
    pub kept: Tasks,
}

impl Output {
    pub fn open(folder: &Path, mode: Mode) -> Result<Self> {
        if folder.exists() && !folder.is_dir() {
            refuse!("{} is not a folder; choose another --output-dir", folder.display());
        }
        let folder = Owned::open(folder)?;
        // Found out now, this costs no time with the provers.
        [MANIFEST, DROPPED].into_iter().try_for_each(|list| folder.claim(list))?;
        Ok(Self { mode, folder, kept: Tasks::default() })
    }

    /// Keeps all that is there and does not come from `replaced`.
    pub fn keep_others(&mut self, replaced: &[Specification]) -> Result<()> {
        let root = &self.folder.root;
        if !root.join(MANIFEST).exists() {
            return Ok(());
        }
        let is_other = |spec_id: &str| replaced.iter().all(|specification| specification.id != spec_id);
        let entries = manifest::read(&root.join(MANIFEST), self.mode)?;
        let suite = Suite { mode: self.mode, root: root.clone(), folder: root.clone(), entries };
        for entry in suite.entries.iter().filter(|entry| is_other(&entry.spec_id)) {
            self.kept.posed.push(Posed { entry: entry.clone(), task: suite.load(entry)? });
        }
        self.kept.dropped = read_json(&root.join(DROPPED)).unwrap_or_default();
        self.kept.dropped.retain(|dropped| is_other(&dropped.spec_id));
        Ok(())
    }

    /// What `--suite` takes to find these tasks. `None` if their folder is not named after their mode.
    pub fn suite(&self) -> Option<&Path> {
        let holder = self.folder.root.ends_with(self.mode.to_string()).then(|| parent(&self.folder.root))?;
        Some(if holder.ends_with("benchmark") { parent(holder) } else { holder })
    }

    /// The folder in which [`Suite::sources`] will look. If that is `source_dir`, its copies are already there.
    fn sources(&self, source_dir: &Path) -> Option<PathBuf> {
        let beside_tasks = parent(&self.folder.root).join("source");
        let existing = [beside_tasks.clone(), self.suite()?.join("source")].into_iter().find(|folder| folder.is_dir());
        // Beside a folder that is not named `benchmark`, one named `source` may be anything, and gets no copies.
        let above = parent(&self.folder.root).join("../source");
        let is_source_dir = above.canonicalize().is_ok_and(|real| source_dir.canonicalize().ok() == Some(real));
        Some(existing.unwrap_or(if is_source_dir { above } else { beside_tasks }))
    }

    /// Writes nothing unless all of it can be written.
    pub fn write(self, tasks: &Tasks, specifications: &[Specification], source_dir: &Path) -> Result<()> {
        let entries: Vec<&Entry> = self.kept.posed.iter().chain(&tasks.posed).map(|posed| &posed.entry).collect();
        let mut dropped: Vec<&Dropped> = self.kept.dropped.iter().chain(&tasks.dropped).collect();
        dropped.sort();
        let (manifest, dropped) = (self.manifest(&entries)?, serde_json::to_string_pretty(&dropped)? + "\n");
        let mut files = Files::from([(MANIFEST.to_owned(), manifest.as_str()), (DROPPED.to_owned(), dropped.as_str())]);
        for Posed { entry, task } in &tasks.posed {
            files.extend(entry.paths().cloned().zip(task.files().map(|file| file.text.as_str())));
        }
        let changes = self.folder.changes(files)?;
        if let Some(folder) = self.sources(source_dir) {
            let used: HashSet<&String> = tasks.posed.iter().map(|posed| &posed.entry.spec_id).collect();
            let copies = specifications.iter().filter(|one| used.contains(&one.id)).flat_map(Specification::files);
            let sources = Owned::open(&folder)?;
            let changes = sources.changes(copies.collect())?;
            // The tasks of the other mode may rest on any of them.
            sources.apply(&changes, |_| true)?;
        }
        let listed = entries.iter().flat_map(|entry| entry.paths()).map(String::as_str);
        let wanted: HashSet<&str> = listed.chain([MANIFEST, DROPPED]).collect();
        self.folder.apply(&changes, |path| wanted.contains(path))
    }

    fn manifest(&self, entries: &[&Entry]) -> Result<String> {
        let record = |entry: &Entry| {
            let mut record = json!({ "spec_id": entry.spec_id, "context": entry.context });
            if self.mode == Mode::ProofCompletion {
                record["reference_proof_steps"] = json!(entry.reference_proof_steps);
            }
            record
        };
        let records: BTreeMap<_, _> = entries.iter().map(|entry| (&entry.id, record(entry))).collect();
        Ok(serde_json::to_string_pretty(&records)? + "\n")
    }
}
