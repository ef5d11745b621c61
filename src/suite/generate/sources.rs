//! Finds specifications, and reads each with the modules beside it that it imports.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use walkdir::{DirEntry, WalkDir};

use super::owned::LEDGER;
use crate::refuse;
use crate::suite::{PROOF_LIBRARIES, SourceFile, stem_of, unlisted};
use crate::support::digest::Digest;
use crate::support::files::parent;
use crate::tla::BUILT_IN_MODULES;
use crate::tla::lexical::without_comments;
use crate::tla::outline::Outline;
use crate::tla::syntax::Module;

/// What the proof libraries import. A trimmed copy of one in a task's context would break them.
const LIBRARY_IMPORTS: [&str; 4] = ["FiniteSets", "Functions", "Folds", "Bags"];

/// A specification that has not been read yet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    /// Its path in the suite's folder of sources.
    pub id: String,
    pub path: PathBuf,
}

impl Source {
    pub fn all_under(folder: &Path) -> Result<Vec<Self>> {
        if !folder.is_dir() {
            refuse!("there is no folder {}; give --source-dir the folder of your specifications", folder.display());
        }
        let mut sources = Vec::new();
        for entry in WalkDir::new(folder).into_iter().filter_entry(|entry| entry.depth() == 0 || !is_derived(entry)) {
            let path = entry?.into_path();
            if is_module_file(&path) {
                sources.push(Self { id: path.strip_prefix(folder)?.to_string_lossy().into_owned(), path });
            }
        }
        Ok(sources)
    }

    /// A file from outside `folder` counts as if it had a folder of its own there.
    pub fn named(path: &Path, folder: &Path) -> Result<Self> {
        if !is_module_file(path) {
            refuse!("{} is not a .tla file; name specifications, or give --source-dir their folder", path.display());
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let real = parent(path).canonicalize()?.join(&*name);
        let id = match folder.canonicalize().ok().and_then(|folder| real.strip_prefix(folder).ok()) {
            Some(inside) => inside.to_string_lossy().into_owned(),
            None => format!("{}/{name}", stem_of(&name)),
        };
        Ok(Self { id, path: path.to_owned() })
    }

    /// Of two equal tasks the first is kept. Modules get copied into larger projects, so small folders go first.
    pub fn originals_first(mut sources: Vec<Self>) -> Vec<Self> {
        let folder = |source: &Self| parent(Path::new(&source.id)).to_owned();
        let mut sizes = HashMap::<_, usize>::new();
        sources.iter().for_each(|source| *sizes.entry(folder(source)).or_default() += 1);
        sources.sort_by_cached_key(|source| (sizes[&folder(source)], source.id.clone()));
        sources
    }

    pub fn read(&self) -> Result<Specification> {
        let is_library = |path: &PathBuf| {
            let mut libraries = BUILT_IN_MODULES.iter().chain(&PROOF_LIBRARIES).chain(&LIBRARY_IMPORTS);
            libraries.any(|name| path.file_stem().is_some_and(|stem| stem == *name))
        };
        let imported = unlisted::imported_files(&self.path, &[])?.into_iter().filter(|path| !is_library(path));
        let modules = std::iter::once(self.path.clone()).chain(imported).map(|path| Parsed::read(&path));
        Ok(Specification {
            id: self.id.clone(),
            digest: Digest::of_file(&self.path)?,
            modules: modules.collect::<Result<_>>()?,
        })
    }
}

fn is_module_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tla") && path.is_file()
}

/// tlapm, the Toolbox and `generate` itself all keep copies of modules.
fn is_derived(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.')
        || name.ends_with(".tlaps")
        || name.ends_with(".toolbox")
        || entry.path().join(LEDGER).exists()
}

pub struct Specification {
    pub id: String,
    /// Of its own file's bytes.
    pub(super) digest: Digest,
    /// Its own module first.
    pub(super) modules: Vec<Parsed>,
}

impl Specification {
    /// The folder of its tasks.
    pub(super) fn group(&self) -> &str {
        self.id.split_once('/').map_or(stem_of(&self.id), |(folder, _)| folder)
    }

    pub(super) fn position(&self, module: &str) -> Option<usize> {
        self.modules.iter().position(|parsed| parsed.file.module == module)
    }

    /// Each module as its author wrote it, by its path in the suite's folder of sources.
    pub(super) fn files(&self) -> impl Iterator<Item = (String, &str)> {
        let path = |file: &SourceFile| Path::new(&self.id).with_file_name(file.name()).to_string_lossy().into_owned();
        self.modules.iter().map(move |parsed| (path(&parsed.file), parsed.file.text.as_str()))
    }
}

/// Only `file` has comments, so nothing that is made from the syntax tree can leak one.
pub(super) struct Parsed {
    pub file: SourceFile,
    pub module: Module,
    pub outline: Outline,
}

impl Parsed {
    fn read(path: &Path) -> Result<Self> {
        let file = SourceFile::read(path)?;
        let module = Module::parse(without_comments(&file.text))
            .map_err(|error| anyhow!("{}: {error}; correct it, or choose other files with --filter", path.display()))?;
        Ok(Self { outline: Outline::of(&module), file, module })
    }
}
