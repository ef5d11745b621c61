//! The tasks of one mode: loads and hashes them.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::entry::Entry;
use super::mode::Mode;
use super::task::{self, Task};
use super::variant::Variant;
use crate::support::digest::Digest;
use crate::support::{UsageError, files, parallel};
use crate::tla::SourceFile;
use crate::tla::lexical::Header;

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
    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.binary_search_by(|entry| entry.id.as_str().cmp(id)).ok().map(|index| &self.entries[index])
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

    pub(super) fn load_plain(&self, entry: &Entry) -> Result<Task> {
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
            let is_known = |name: &String| is_library(name) || modules.iter().any(|module| module.header.name == *name);
            for Summary { header, .. } in &modules {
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
            Ok(task::input_hash(modules.iter().map(|module| (module.header.name.as_str(), module.digest))))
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

struct Summary {
    header: Header,
    digest: Digest,
}

fn summarise(file: &SourceFile) -> Result<Summary> {
    let header = Header::read(&file.text).with_context(|| format!("{} has no `---- MODULE` line", file.name()))?;
    anyhow::ensure!(header.name == file.module, "{} holds a module named {}", file.name(), header.name);
    Ok(Summary { header, digest: Digest::of(&file.text) })
}
