//! Finds specifications, and reads each with the modules beside it that it imports.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use walkdir::{DirEntry, WalkDir};

use super::libraries;
use super::owned::LEDGER;
use crate::refuse;
use crate::suite::{PROOF_LIBRARIES, stem_of, unlisted};
use crate::support::digest::Digest;
use crate::support::files::{parent, read_text};
use crate::tla::lexical::{Header, without_comments};
use crate::tla::outline::Outline;
use crate::tla::syntax::Module;
use crate::tla::{BUILT_IN_MODULES, SourceFile};

/// A specification that has not been read yet.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    /// Its path in the suite's folder of sources.
    pub id: String,
    pub path: PathBuf,
    /// Where the modules are that it imports and does not have beside it.
    pub include: Vec<PathBuf>,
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
                let id = path.strip_prefix(folder)?.to_string_lossy().into_owned();
                sources.push(Self { id, path, include: Vec::new() });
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
        let id = match inside(parent(path), folder) {
            Some(inner) => inner.join(&*name).to_string_lossy().into_owned(),
            None => format!("{}/{name}", stem_of(&name)),
        };
        Ok(Self { id, path: path.to_owned(), include: Vec::new() })
    }

    /// Of two equal tasks the first is kept. Modules get copied into larger projects, so small folders go first.
    pub fn originals_first(mut sources: Vec<Self>) -> Vec<Self> {
        let folder = |source: &Self| parent(Path::new(&source.id)).to_owned();
        let mut sizes = HashMap::<_, usize>::new();
        sources.iter().for_each(|source| *sizes.entry(folder(source)).or_default() += 1);
        sources.sort_by_cached_key(|source| (sizes[&folder(source)], source.id.clone()));
        sources
    }

    /// A file that states nothing need not be readable, unless another imports it.
    pub(super) fn has_a_theorem(&self) -> Result<bool> {
        let code = without_comments(&read_text(&self.path)?);
        Ok(["THEOREM", "LEMMA", "PROPOSITION", "COROLLARY"].iter().any(|keyword| code.contains(keyword)))
    }

    /// As for tlapm, a module of the author's comes before a library of its name, for the libraries too.
    pub fn read(&self) -> Result<Specification> {
        let mut specification = Specification {
            id: self.id.clone(),
            digest: Digest::of_file(&self.path)?,
            modules: vec![Parsed::read(&self.path)?],
            include: self.include.clone(),
            needed_by_libraries: BTreeSet::new(),
            missing: BTreeSet::new(),
        };
        let mut pending = specification.modules[0].imports();
        let mut seen = BTreeSet::from([specification.modules[0].file.module.clone()]);
        while let Some(name) = pending.pop() {
            if !seen.insert(name.clone()) {
                continue;
            }
            match self.file_of(&name) {
                Some(path) if BUILT_IN_MODULES.contains(&name.as_str()) => {
                    tracing::warn!("{} is not used: tlapm reads its own {name}", path.display());
                }
                Some(path) => {
                    let parsed = Parsed::read(&path)?;
                    pending.extend(parsed.imports());
                    specification.modules.push(parsed);
                }
                None if libraries::is_known(&name) => {
                    pending.extend(libraries::imports(&name).map(str::to_owned));
                    specification.needed_by_libraries.extend(libraries::imports(&name).map(str::to_owned));
                }
                None => _ = specification.missing.insert(name),
            }
        }
        specification.modules[1..].sort_by(|a, b| a.file.module.cmp(&b.file.module));
        Ok(specification)
    }

    fn file_of(&self, module: &str) -> Option<PathBuf> {
        unlisted::module_file(module, &self.path, &self.include)
    }
}

/// The path of the folder `inner` from `folder`, if it is in there.
pub(super) fn inside(inner: &Path, folder: &Path) -> Option<PathBuf> {
    Some(inner.canonicalize().ok()?.strip_prefix(folder.canonicalize().ok()?).ok()?.to_owned())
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
    pub(in crate::suite) modules: Vec<Parsed>,
    pub(super) include: Vec<PathBuf>,
    /// What is imported by the libraries that it reaches.
    needed_by_libraries: BTreeSet<String>,
    /// What it imports that is neither the author's nor a library that we know.
    pub missing: BTreeSet<String>,
}

impl Specification {
    /// The folder of its tasks.
    pub(super) fn group(&self) -> &str {
        self.id.split_once('/').map_or(stem_of(&self.id), |(folder, _)| folder)
    }

    pub(super) fn position(&self, module: &str) -> Option<usize> {
        self.modules.iter().position(|parsed| parsed.file.module == module)
    }

    /// Whether the module at `position` takes the place of a library, and so must stay whole.
    pub(super) fn stands_in(&self, position: usize) -> bool {
        let name = &self.modules[position].file.module;
        let is_a_root = |name: &str| self.needed_by_libraries.contains(name) || PROOF_LIBRARIES.contains(&name);
        let roots = self.modules[1..].iter().filter(|parsed| is_a_root(&parsed.file.module));
        let mut imported = roots.flat_map(|root| self.reached_from(&root.file.module));
        position > 0 && imported.any(|other| other == *name)
    }

    /// `module` and all that it imports, directly or not, libraries included.
    pub(super) fn reached_from(&self, module: &str) -> BTreeSet<String> {
        let imports = |name: &str| match self.position(name).filter(|position| *position > 0) {
            Some(position) => self.modules[position].imports(),
            None => libraries::imports(name).map(str::to_owned).collect(),
        };
        unlisted::closure([module.to_owned()], |name| Ok(Some(imports(name)))).expect("no file is read")
    }
}

/// Only `file` has comments, so nothing that is made from the syntax tree can leak one.
pub(in crate::suite) struct Parsed {
    pub path: PathBuf,
    pub file: SourceFile,
    pub module: Module,
    pub outline: Outline,
}

impl Parsed {
    pub fn read(path: &Path) -> Result<Self> {
        let file = SourceFile::read(path)?;
        let module = Module::parse(without_comments(&file.text))
            .map_err(|error| anyhow!("{}: {error}; correct it, or choose other files with --filter", path.display()))?;
        Ok(Self { path: path.to_owned(), outline: Outline::of(&module), file, module })
    }

    fn imports(&self) -> Vec<String> {
        Header::read(self.module.text()).unwrap_or_default().imports
    }
}
