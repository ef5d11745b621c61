//! The older layout, with no manifest: a task is a file with exactly one `PROOF OBVIOUS` line.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::entry::{Entry, stem_of};
use crate::support::files::{files_under, parent, read_text};
use crate::tla::lexical::Header;
use crate::tla::template::placeholder_lines;

struct Found {
    id: String,
    is_task: bool,
    imports: Vec<String>,
}

pub fn scan(folder: &Path) -> Result<Vec<Entry>> {
    let mut folders: BTreeMap<PathBuf, BTreeMap<String, Found>> = BTreeMap::new();
    for path in
        files_under(folder)?.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "tla"))
    {
        let text = read_text(&folder.join(&path))?;
        let id = path.to_string_lossy().into_owned();
        let found = Found {
            is_task: placeholder_lines(&text).len() == 1,
            imports: Header::read(&text).unwrap_or_default().imports,
            id,
        };
        folders.entry(parent(&path).to_owned()).or_default().insert(stem_of(&found.id).to_owned(), found);
    }
    let mut entries = Vec::new();
    for siblings in folders.values() {
        for (name, task) in siblings.iter().filter(|(_, file)| file.is_task) {
            let shared = siblings.iter().filter(|(_, file)| !file.is_task).map(|(name, _)| name.clone());
            let reached =
                closure(shared.chain([name.clone()]), |name| Ok(siblings.get(name).map(|file| file.imports.clone())))?;
            let context =
                reached.iter().filter(|other| *other != name).map(|other| siblings[other].id.clone()).collect();
            entries.push(Entry {
                id: task.id.clone(),
                spec_id: specification_of(&task.id),
                context,
                reference_proof_steps: None,
            });
        }
    }
    ensure!(
        !entries.is_empty(),
        "{} has neither a manifest.json nor a file with one `PROOF OBVIOUS` line",
        folder.display()
    );
    Ok(entries)
}

/// Task files are named `<Specification>_<Theorem>.tla`.
fn specification_of(id: &str) -> String {
    let folder = id.len() - stem_of(id).len() - ".tla".len();
    id[folder..].rfind('_').map_or_else(|| id.to_owned(), |at| format!("{}.tla", &id[..folder + at]))
}

/// The modules that `path` imports, directly or not, from beside it or else from the first of `folders` that has them.
pub fn imported_files(path: &Path, folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let file = |name: &str| module_file(name, path, folders);
    let imports = |path: &Path| Ok(Header::read(&read_text(path)?).unwrap_or_default().imports);
    let reached = closure(imports(path)?, |name| file(name).map(|file| imports(&file)).transpose())?;
    Ok(reached.iter().filter_map(|name| file(name)).filter(|other| other.file_name() != path.file_name()).collect())
}

/// The file of the module `name`, beside `importer` or else in the first of `folders` that has it.
pub fn module_file(name: &str, importer: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    let folders = std::iter::once(parent(importer)).chain(folders.iter().map(PathBuf::as_path));
    folders.map(|folder| folder.join(format!("{name}.tla"))).find(|file| file.is_file())
}

/// The names reached from `roots`, without those for which `imports` gives `None`.
pub fn closure(
    roots: impl IntoIterator<Item = String>,
    imports: impl Fn(&str) -> Result<Option<Vec<String>>>,
) -> Result<BTreeSet<String>> {
    let mut pending: Vec<String> = roots.into_iter().collect();
    let mut reached = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if !reached.contains(&name)
            && let Some(next) = imports(&name)?
        {
            reached.insert(name);
            pending.extend(next);
        }
    }
    Ok(reached)
}
