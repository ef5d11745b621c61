//! Writes tasks, their manifest and their sources as a suite.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::includes::{self, Includes};
use super::modules;
use super::owned::{Files, Owned};
use super::sources::{Source, Specification};
use super::tasks::{Dropped, Posed, Tasks};
use crate::refuse;
use crate::suite::{Entry, Mode, Suite, manifest};
use crate::support::digest::Digest;
use crate::support::files::{files_under, parent, read_json, read_text};

const MANIFEST: &str = "manifest.json";
const DROPPED: &str = "dropped.json";

pub struct Output {
    mode: Mode,
    folder: Owned,
    source_dir: PathBuf,
    /// What earlier runs made from other specifications.
    pub kept: Tasks,
}

impl Output {
    pub fn open(folder: &Path, mode: Mode, source_dir: &Path) -> Result<Self> {
        if folder.exists() && !folder.is_dir() {
            refuse!("{} is not a folder; choose another --output-dir", folder.display());
        }
        Ok(Self { mode, folder: Owned::open(folder)?, source_dir: source_dir.to_owned(), kept: Tasks::default() })
    }

    /// Refuses a folder that has lists of the user's. Found out first, this costs no time with the provers.
    pub fn claim(&self) -> Result<()> {
        [MANIFEST, DROPPED, includes::FILE].into_iter().try_for_each(|list| self.folder.claim(list))
    }

    /// Keeps all that is there and does not come from `replaced`.
    pub fn keep_others(&mut self, replaced: &[Source]) -> Result<()> {
        let root = &self.folder.root;
        if !root.join(MANIFEST).exists() {
            return Ok(());
        }
        let is_other = |spec_id: &str| replaced.iter().all(|source| source.id != spec_id);
        let entries = manifest::read(&root.join(MANIFEST), self.mode)?;
        let suite = Suite { mode: self.mode, root: root.clone(), folder: root.clone(), entries, variant: None };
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
    fn sources(&self) -> Option<PathBuf> {
        let source_dir = &self.source_dir;
        let beside_tasks = parent(&self.folder.root).join("source");
        let existing = [beside_tasks.clone(), self.suite()?.join("source")].into_iter().find(|folder| folder.is_dir());
        // Beside a folder that is not named `benchmark`, one named `source` may be anything, and gets no copies.
        let above = parent(&self.folder.root).join("../source");
        let is_source_dir = above.canonicalize().is_ok_and(|real| source_dir.canonicalize().ok() == Some(real));
        Some(existing.unwrap_or(if is_source_dir { above } else { beside_tasks }))
    }

    /// Writes nothing unless all of it can be written.
    pub fn write(self, tasks: &Tasks, specifications: &[Specification]) -> Result<()> {
        let entries: Vec<&Entry> = self.kept.posed.iter().chain(&tasks.posed).map(|posed| &posed.entry).collect();
        let lists = self.lists(tasks, specifications)?;
        let files = Self::files(tasks, &lists);
        let changes = self.folder.changes(files)?;
        if let Some(folder) = self.sources() {
            let used: HashSet<&String> = tasks.posed.iter().map(|posed| &posed.entry.spec_id).collect();
            let copies =
                specifications.iter().filter(|one| used.contains(&one.id)).flat_map(|one| one.files(&self.source_dir));
            let sources = Owned::open(&folder)?;
            let changes = sources.changes(copies.collect())?;
            // The tasks of the other mode may rest on any of them.
            sources.apply(&changes, |_| true)?;
        }
        let listed = entries.iter().flat_map(|entry| entry.paths()).map(String::as_str);
        let wanted: HashSet<&str> = listed.chain(lists.iter().map(|(name, _)| *name)).collect();
        self.folder.apply(&changes, |path| wanted.contains(path))
    }

    /// How what is there differs from `tasks`, a line for each file.
    pub fn differences(&self, tasks: &Tasks, specifications: &[Specification]) -> Result<Vec<String>> {
        let (root, lists) = (&self.folder.root, self.lists(tasks, specifications)?);
        let mut fresh = Self::files(tasks, &lists);
        fresh.remove(DROPPED);
        let differs = |(path, text): (&String, &&str)| match read_text(&root.join(path)) {
            Ok(found) => (found != *text).then(|| format!("{path} differs from a fresh copy")),
            Err(_) => Some(format!("{path} is missing")),
        };
        let kept: HashSet<&String> = self.kept.posed.iter().flat_map(|posed| posed.entry.paths()).collect();
        let present = files_under(root).unwrap_or_default().into_iter().map(|path| path.to_string_lossy().into_owned());
        let extra = present.filter(|path| path.ends_with(".tla") && !fresh.contains_key(path) && !kept.contains(path));
        Ok(fresh.iter().filter_map(differs).chain(extra.map(|path| format!("{path} belongs to no task"))).collect())
    }

    fn files<'a>(tasks: &'a Tasks, lists: &'a [(&str, String)]) -> Files<'a> {
        let mut files: Files = lists.iter().map(|(name, text)| (name.to_string(), text.as_str())).collect();
        for Posed { entry, task } in &tasks.posed {
            files.extend(entry.paths().cloned().zip(task.files().map(|file| file.text.as_str())));
        }
        files
    }

    fn lists(&self, tasks: &Tasks, specifications: &[Specification]) -> Result<Vec<(&'static str, String)>> {
        let mut dropped: Vec<&Dropped> = self.kept.dropped.iter().chain(&tasks.dropped).collect();
        dropped.sort();
        let manifest = match self.mode {
            Mode::ProofFromScratchModule => self.module_manifest(tasks, specifications)?,
            _ => self.manifest(self.kept.posed.iter().chain(&tasks.posed).map(|posed| &posed.entry)),
        };
        let pretty = |list: Value| format!("{list:#}\n");
        let includes = Some(self.includes(tasks, specifications)?).filter(|includes| !includes.is_empty());
        let mut lists = vec![(MANIFEST, pretty(manifest)), (DROPPED, pretty(json!(dropped)))];
        lists.extend(includes.map(|includes| (includes::FILE, pretty(json!(includes)))));
        Ok(lists)
    }

    fn includes(&self, tasks: &Tasks, specifications: &[Specification]) -> Result<Includes> {
        let has_task = |tasks: &Tasks, id: &str| tasks.posed.iter().any(|posed| posed.entry.spec_id == id);
        let mut includes = includes::read(&self.folder.root)?;
        includes.retain(|id, _| has_task(&self.kept, id));
        let fresh = specifications.iter().map(|one| (one.id.clone(), one.included(&self.source_dir)));
        includes.extend(fresh.filter(|(id, folders)| !folders.is_empty() && has_task(tasks, id)));
        Ok(includes)
    }

    /// The manifest of the from-scratch tasks beside these, which choose the theorems of module tasks.
    pub fn theorem_manifest(&self) -> Option<PathBuf> {
        let path = parent(&self.folder.root).join(Mode::ProofFromScratch.to_string()).join(MANIFEST);
        Some(path).filter(|path| self.mode == Mode::ProofFromScratchModule && path.is_file())
    }

    fn module_manifest(&self, tasks: &Tasks, specifications: &[Specification]) -> Result<Value> {
        let id = |record: &Value| record["spec"]["task_id"].as_str().map(str::to_owned);
        let earlier: Value = read_json(&self.folder.root.join(MANIFEST)).unwrap_or_default();
        let mut records = earlier["module_tasks"].as_array().cloned().unwrap_or_default();
        records.retain(|record| self.kept.posed.iter().any(|kept| id(record).as_ref() == Some(&kept.entry.id)));
        for specification in specifications {
            let posed = tasks.posed.iter().find(|posed| posed.entry.id == specification.id);
            records.extend(posed.map(|posed| modules::record(posed, specification.digest)));
        }
        records.sort_by_key(id);
        let corpus = self.theorem_manifest().map(|path| Digest::of_file(&path)).transpose()?.unwrap_or(Digest::of(""));
        Ok(json!({ "format_version": 1, "corpus_sha256": corpus.hex(), "complete": true, "module_tasks": records }))
    }

    fn manifest<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Value {
        let record = |entry: &Entry| {
            let mut record = json!({ "spec_id": entry.spec_id, "context": entry.context });
            if self.mode == Mode::ProofCompletion {
                record["reference_proof_steps"] = json!(entry.reference_proof_steps);
            }
            record
        };
        json!(entries.map(|entry| (&entry.id, record(entry))).collect::<BTreeMap<_, _>>())
    }
}
