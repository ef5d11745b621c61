//! Joins the shards of one run.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::folder::{RunFolder, SUBMISSIONS, task_folder};
use super::journal::{Entry, History, entries};
use super::settings::Settings;
use super::{Record, read};
use crate::support::files::{files_under, parent, write_atomic};

/// Copies the shards into `output`. Nothing is written unless they make up one whole run.
pub fn merge(shards: &[PathBuf], output: &RunFolder) -> Result<(Settings, Vec<Record>)> {
    let mut parts = Vec::new();
    for path in shards {
        let folder = RunFolder::new(path);
        let (settings, records) = read(&folder)?
            .with_context(|| format!("{} holds no run; give merge the --output-dir of each shard", path.display()))?;
        parts.push((folder, settings, records));
    }
    let mut merged = Settings { shard: None, ..parts.first().context("there is nothing to merge")?.1.clone() };
    let mut seen = HashSet::new();
    for (folder, settings, records) in &parts {
        let conflict = merged
            .conflict(settings)
            .or((merged.sorted_ids() != settings.sorted_ids()).then(|| "they were given different tasks".into()));
        let conflict = conflict.or((merged.timeout_secs != settings.timeout_secs
            || merged.max_continuations != settings.max_continuations)
            .then(|| "--timeout or --max-continuations differs".into()));
        if let Some(conflict) = conflict {
            bail!("{} and {} are not shards of one run: {conflict}", shards[0].display(), folder.root.display());
        }
        if let Some(repeated) = records.iter().find(|record| !seen.insert(record.benchmark.as_str())) {
            bail!(
                "{} is in {} and in another shard too; give each shard once",
                repeated.benchmark,
                folder.root.display()
            );
        }
        merged.absorb(settings);
        merged.started = merged.started.min(settings.started);
    }
    let missing: Vec<&str> = merged.sorted_ids().into_iter().filter(|id| !seen.contains(id)).collect();
    if !missing.is_empty() {
        bail!(
            "{} tasks have no result. Give every shard, and finish those that were cut short with --finish:\n  {}",
            missing.len(),
            missing.join("\n  ")
        );
    }
    let mut journal = Vec::new();
    for (folder, ..) in &parts {
        let own = entries(&folder.journal())?.0;
        // Every task may have a result while attempts or continuations are still to come.
        if !matches!(own.last(), Some(Entry::Finished)) {
            bail!("{} was cut short; finish it with --finish", folder.root.display());
        }
        journal.extend(own.into_iter().filter(|entry| !matches!(entry, Entry::Finished)));
    }
    journal.push(Entry::Finished);
    let lines = journal.iter().map(|entry| Ok(serde_json::to_string(entry)? + "\n")).collect::<Result<String>>()?;
    output.claim(false)?;
    // Merging again, after a shard has gone further, is fine. Losing a result is not.
    let known: HashSet<&str> = lines.lines().collect();
    if fs::read_to_string(output.journal()).is_ok_and(|existing| existing.lines().any(|line| !known.contains(line))) {
        bail!("{} already holds other results; choose another folder", output.root.display());
    }
    for (folder, _, records) in &parts {
        let names = records.iter().map(|record| task_folder(&record.benchmark)).chain([SUBMISSIONS.into()]);
        names
            .filter(|name| folder.root.join(name).exists())
            .try_for_each(|name| copy_folder(&folder.root.join(&name), &output.root.join(&name)))?;
    }
    output.save_settings(&merged)?;
    write_atomic(&output.journal(), lines)?;
    let records = History::from_iter(journal).records(&merged);
    output.save_results(&records)?;
    Ok((merged, records))
}

fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    if to.canonicalize().ok() == from.canonicalize().ok() {
        return Ok(());
    }
    for name in files_under(from)? {
        let target = to.join(&name);
        fs::create_dir_all(parent(&target))
            .and_then(|()| fs::copy(from.join(&name), &target))
            .with_context(|| format!("cannot write {}", target.display()))?;
    }
    Ok(())
}
