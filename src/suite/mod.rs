//! Tasks: where suites come from, and how tasks are listed, chosen, loaded and hashed.

pub mod find;
pub mod generate;
mod git;
pub mod index;
pub mod likeness;
mod manifest;
pub mod problem_sets;
pub mod reference;
mod select;
pub mod source;
mod task;
mod unlisted;
mod variant;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use self::select::{Sample, Selection};
pub use self::task::{OwnModule, SourceFile, Task, input_hash};
pub use self::unlisted::imported_files;
pub use self::variant::Variant;
use crate::refuse;
use crate::support::digest::Digest;
use crate::support::{UsageError, files, parallel};
use crate::tla::lexical::Header;

/// tlapm's libraries of theorems. None has a parameter, so an instance of one substitutes nothing.
pub const PROOF_LIBRARIES: [&str; 8] = [
    "TLAPS",
    "NaturalsInduction",
    "WellFoundedInduction",
    "FiniteSetTheorems",
    "FunctionTheorems",
    "SequenceTheorems",
    "SequencesExtTheorems",
    "BagsTheorems",
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    ProofCompletion,
    ProofFromScratch,
    ProofFromScratchModule,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::ProofCompletion, Self::ProofFromScratch, Self::ProofFromScratchModule];

    pub fn name(self) -> &'static str {
        match self {
            Self::ProofCompletion => "proof-completion",
            Self::ProofFromScratch => "proof-from-scratch",
            Self::ProofFromScratchModule => "proof-from-scratch-module",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

/// A task as a suite lists it. Paths are relative to the mode's folder.
#[derive(Debug, Clone)]
pub struct Entry {
    pub id: String,
    pub spec_id: String,
    pub context: Vec<String>,
    pub reference_proof_steps: Option<u64>,
}

/// The tasks of one mode.
#[derive(Debug, Clone)]
pub struct Suite {
    pub mode: Mode,
    /// The folder that was opened.
    pub root: PathBuf,
    /// The mode's folder.
    pub folder: PathBuf,
    /// Sorted by id.
    pub entries: Vec<Entry>,
    /// How its tasks are respelled as they are loaded.
    pub variant: Option<Variant>,
}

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

    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.binary_search_by(|entry| entry.id.as_str().cmp(id)).ok().map(|index| &self.entries[index])
    }

    /// The task with the id that a user has typed.
    pub fn task(&self, id: &str) -> Result<Task> {
        self.load(select::known(self, id)?)
    }

    pub fn load(&self, entry: &Entry) -> Result<Task> {
        let task = self.load_plain(entry)?;
        self.variant.as_ref().map(|variant| variant.of(&task)).unwrap_or(Ok(task))
    }

    /// `answer`, which was written for the task in its own names, for the task as it is loaded.
    pub fn translated(&self, entry: &Entry, answer: Vec<u8>) -> Result<Vec<u8>> {
        match &self.variant {
            Some(variant) => {
                Ok(variant.translated(&self.load_plain(entry)?, &files::decode_text(&answer))?.into_bytes())
            }
            None => Ok(answer),
        }
    }

    fn load_plain(&self, entry: &Entry) -> Result<Task> {
        Task::read(
            &entry.id,
            self.mode,
            &self.folder.join(&entry.id),
            entry.context.iter().map(|path| self.folder.join(path)),
        )
    }

    /// Each task's input hash, after checking that its files are whole. A file that tasks share is read once.
    pub fn inspect(&self, entries: &[&Entry], is_library: &(dyn Fn(&str) -> bool + Sync)) -> Result<Vec<Digest>> {
        let mut paths: Vec<&String> = entries.iter().flat_map(|entry| &entry.context).collect();
        paths.sort();
        paths.dedup();
        let summaries =
            parallel::map(&paths, parallel::cores(), |path| summarise(&SourceFile::read(&self.folder.join(path))?));
        let summaries: HashMap<_, _> = paths.into_iter().zip(summaries).collect();
        let inspect = |entry: &Entry| -> Result<Digest> {
            let task = Task::read(&entry.id, self.mode, &self.folder.join(&entry.id), [])?;
            let own = summarise(&task.file)?;
            let mut modules = vec![&own];
            for path in &entry.context {
                modules.push(summaries[path].as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))?);
            }
            let is_known = |name: &String| is_library(name) || modules.iter().any(|(header, _)| header.name == *name);
            for (header, _) in &modules {
                if let Some(missing) = header.imports.iter().find(|name| !is_known(name)) {
                    anyhow::bail!(
                        "{} imports {missing}, which is in neither the task's context nor the libraries",
                        header.name
                    );
                }
            }
            if self.variant.is_some() {
                return Ok(self.load(entry)?.input_hash());
            }
            Ok(task::input_hash(modules.iter().map(|(header, digest)| (header.name.as_str(), *digest))))
        };
        let inspected = parallel::map(entries, parallel::cores(), |entry| {
            inspect(entry).map_err(|error| UsageError(format!("task {} is broken: {error:#}", entry.id)).into())
        });
        inspected.into_iter().collect()
    }

    /// The folder of specifications with human proofs, where the suite has one.
    pub fn sources(&self) -> Option<PathBuf> {
        let beside_benchmark = self.folder.ancestors().skip(1).take(2).map(|folder| folder.join("source"));
        beside_benchmark.into_iter().find(|folder| folder.is_dir())
    }

    /// Folders that hold answers or other tasks, and so must stay out of every sandbox.
    pub fn private_folders(&self) -> Vec<PathBuf> {
        [self.root.clone(), files::parent(&self.folder).to_owned()].into_iter().chain(self.sources()).collect()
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

fn summarise(file: &SourceFile) -> Result<(Header, Digest)> {
    let header = Header::read(&file.text).with_context(|| format!("{} has no `---- MODULE` line", file.name()))?;
    anyhow::ensure!(header.name == file.module, "{} holds a module named {}", file.name(), header.name);
    Ok((header, Digest::of(&file.text)))
}

/// The group that a task id belongs to in tables: its first folder.
pub fn module_of(id: &str) -> &str {
    id.split_once('/').map_or("", |(folder, _)| folder)
}

/// A task's file name, without `.tla`.
pub fn stem_of(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id).trim_end_matches(".tla")
}
