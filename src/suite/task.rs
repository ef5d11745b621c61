//! One task, with its text in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::mode::Mode;
use super::unlisted::imported_files;
use crate::refuse;
use crate::support::digest::Digest;
use crate::support::files::read_text;
use crate::tla::SourceFile;
use crate::tla::lexical::Header;
use crate::tla::syntax::{Module, Node};
use crate::tla::template::{Hole, PLACEHOLDER, Template};

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self> {
        let module = path.file_stem().with_context(|| format!("{} is not a file", path.display()))?;
        Ok(Self { module: module.to_string_lossy().into_owned(), text: read_text(path)? })
    }

    pub(crate) fn parse(&self) -> Result<Module> {
        Module::parse(self.text.as_str()).with_context(|| format!("cannot read {}", self.name()))
    }
}

#[derive(Debug, Clone)]
pub struct Task {
    pub id: String,
    pub mode: Mode,
    pub file: SourceFile,
    pub context: Vec<SourceFile>,
    pub template: Template,
}

impl Task {
    pub fn new(id: &str, mode: Mode, file: SourceFile, context: Vec<SourceFile>) -> Result<Self> {
        require_module_names(context.iter().chain([&file]))?;
        let template = Template::parse(&file.text, mode != Mode::ProofCompletion)
            .map_err(|why| anyhow!("{} is not a task: {why}", file.name()))?;
        Ok(Self { id: id.to_owned(), mode, file, context, template })
    }

    pub fn read(id: &str, mode: Mode, path: &Path, context: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let context = context.into_iter().map(|path| SourceFile::read(&path)).collect::<Result<_>>()?;
        Self::new(id, mode, SourceFile::read(path)?, context)
    }

    /// The task at `path`, with the modules beside it that it imports as its context.
    pub fn with_siblings(path: &Path, mode: Mode) -> Result<Self> {
        let id = path.file_name().unwrap_or_default().to_string_lossy();
        Self::read(&id, mode, path, imported_files(path, &[])?)
    }

    /// Whether the helper region may hold instances of libraries.
    /// Marked from-scratch tasks import theirs in their fixed text.
    pub fn may_import_libraries(&self) -> bool {
        self.mode == Mode::ProofFromScratchModule || (self.mode == Mode::ProofFromScratch && !self.template.marked)
    }

    /// Whether its regions hold nothing but placeholders.
    pub fn is_untouched(&self) -> bool {
        let holes = self.template.locate(&self.file.text).unwrap_or_default();
        holes.into_iter().all(|hole| matches!(self.file.text[hole].trim(), "" | PLACEHOLDER | "PROOF OMITTED"))
    }

    /// The theorem of each proof region, in `posed`, which is the task's own file.
    pub fn theorems<'a>(&self, posed: &'a Module) -> Result<Vec<Node<'a>>> {
        let ranges = self.template.locate(posed.text()).ok().context("the task does not match its own regions")?;
        let proofs = self.template.holes.iter().zip(ranges).filter(|(hole, _)| **hole != Hole::Helpers);
        let theorem_before = |start: usize| {
            posed.units().take_while(|unit| unit.start_byte() < start).last().filter(|unit| unit.kind() == "theorem")
        };
        proofs.map(|(_, range)| theorem_before(range.start).context("a proof region has no theorem")).collect()
    }

    /// The task file, then its context.
    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        std::iter::once(&self.file).chain(&self.context)
    }

    pub fn input_hash(&self) -> Digest {
        input_hash(self.files().map(|file| (file.module.as_str(), Digest::of(&file.text))))
    }
}

/// The hash of the canonical JSON object that maps each module's name to the hash of its text.
pub fn input_hash<'a>(modules: impl Iterator<Item = (&'a str, Digest)>) -> Digest {
    Digest::of_json(&modules.collect::<BTreeMap<_, _>>())
}

/// A module that is no task, with all that it imports from beside it or from other folders.
pub struct OwnModule {
    pub file: SourceFile,
    pub context: Vec<SourceFile>,
}

impl OwnModule {
    pub fn read(path: &Path, folders: &[PathBuf]) -> Result<Self> {
        if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
            refuse!("-I {} is not a folder", missing.display());
        }
        let file = SourceFile::read(path)?;
        let context = imported_files(path, folders)?.into_iter().map(|path| SourceFile::read(&path));
        let context: Vec<SourceFile> = context.collect::<Result<_>>()?;
        require_module_names(context.iter().chain([&file]))?;
        Ok(Self { file, context })
    }

    pub fn missing_import(&self, is_library: impl Fn(&str) -> bool) -> Option<String> {
        let files = || self.context.iter().chain([&self.file]);
        let headers = files().filter_map(|file| Header::read(&file.text));
        let is_there = |name: &String| is_library(name) || files().any(|file| file.module == *name);
        headers.flat_map(|header| header.imports).find(|name| !is_there(name))
    }

    /// Stays the same while only the module itself is edited.
    pub fn context_hash(&self) -> Digest {
        let context = self.context.iter().map(|file| (file.module.as_str(), Digest::of(&file.text)));
        input_hash(context.chain([(self.file.module.as_str(), Digest::of(""))]))
    }
}

/// The names go into paths, command lines and prompts.
fn require_module_names<'a>(mut files: impl Iterator<Item = &'a SourceFile>) -> Result<()> {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    match files.find(|file| !is_name(&file.module)) {
        Some(odd) => anyhow::bail!("{:?} is not named like a TLA+ module", odd.name()),
        None => Ok(()),
    }
}
