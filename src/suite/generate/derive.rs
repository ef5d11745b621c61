//! Module tasks for a suite that has none.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::Output;
use super::sources::Source;
use super::targets::Options;
use super::tasks::{Harvest, Tasks};
use crate::suite::{Mode, Suite};
use crate::support::digest::Digest;
use crate::support::files::{cache_dir, install_once};
use crate::support::parallel;

/// The folder of the module tasks of a suite that has only `theorems`, made once from its `sources`.
pub fn derive(theorems: &Suite, sources: &Path) -> Result<PathBuf> {
    let mode = Mode::ProofFromScratchModule;
    let stamps = [sources, &theorems.folder.join("manifest.json"), &std::env::current_exe()?];
    let stamps = stamps.map(|path| Digest::of_metadata(path, usize::MAX).ok());
    let root = cache_dir()?.join("suites").join(format!("modules-{}", Digest::of_json(&stamps).short()));
    install_once(&root, |draft| {
        let only = Some(theorems.entries.iter().map(|entry| entry.id.clone()).collect());
        let options = Options { mode: Mode::ProofFromScratch, allow_no_proof: true, only };
        let ids: BTreeSet<&String> = theorems.entries.iter().map(|entry| &entry.spec_id).collect();
        let listed: Vec<Source> =
            ids.iter().map(|id| Source::in_suite(theorems, sources, id)).collect::<Result<_>>()?;
        let Harvest { mut tasks, specifications } = Tasks::read(&listed, &options, parallel::cores())?;
        tasks.keep_those_of(theorems);
        let modules = tasks.as_modules(&specifications, &options);
        for dropped in &modules.dropped {
            tracing::warn!("{} is in no module task: {}", dropped.id, dropped.reason);
        }
        Output::open(&draft.join(mode.to_string()), mode, sources)?.write(&modules, &specifications)
    })?;
    Ok(root.join(mode.to_string()))
}
