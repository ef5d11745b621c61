//! The folder given to `--solutions`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use crate::refuse;
use crate::suite::{Entry, Suite};
use crate::support::files::files_under;

/// A task with no file is left out of the scores, so a misnamed file would raise them.
pub(crate) fn refuse_misnamed(folder: &Path, suite: &Suite, selected: &[&Entry]) -> Result<()> {
    let gist = |path: &str| path.rsplit(['/', '\\']).next()?.split('.').next().map(str::to_lowercase);
    let names = files_under(folder)?.into_iter().map(|path| path.to_string_lossy().into_owned());
    let strays = names.filter(|name| name.to_lowercase().contains(".tla") && suite.entry(name).is_none());
    let strays: HashMap<_, _> = strays.map(|name| (gist(&name), name)).collect();
    for entry in selected.iter().filter(|entry| !folder.join(&entry.id).is_file()) {
        if let Some(stray) = strays.get(&gist(&entry.id)) {
            refuse!("{stray} in {} is the name of no task; rename it to {}, or remove it", folder.display(), entry.id);
        }
    }
    Ok(())
}
