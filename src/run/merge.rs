//! Joins the shards of one run.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::entry::Entry;
use super::folder::{RunFolder, SUBMISSIONS, task_folder};
use super::journal::{self, Line};
use super::next::is_complete;
use super::record::Record;
use super::settings::{FORMAT_VERSION, Settings};
use super::stored::{Results, Stored, read};
use crate::support::digest::Digest;
use crate::support::files::{files_under, parent, write_atomic_with};

struct Part {
    folder: RunFolder,
    run: Stored,
    records: Vec<Record>,
}

/// Copies the shards into `output`. Nothing is written unless they make up one whole run.
pub(crate) fn merge(shards: &[PathBuf], output: &RunFolder) -> Result<Results> {
    let parts = shards.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;
    let settings = joint_settings(&parts)?;
    require_whole(&parts, &settings)?;
    output.claim(false)?;
    require_nothing_lost(&parts, output)?;
    for Part { folder, records, .. } in &parts {
        let names = records.iter().map(|record| task_folder(&record.benchmark)).chain([SUBMISSIONS.into()]);
        names
            .filter(|name| folder.root.join(name).exists())
            .try_for_each(|name| copy_folder(&folder.root.join(&name), &output.root.join(&name)))?;
    }
    output.save_settings(&settings)?;
    let mut flags = parts[0].run.flags.clone();
    flags.retain(|name, _| !matches!(name.as_str(), "shard" | "max-cost"));
    write_atomic_with(&output.journal(), |out| {
        out.write_all(Line::now(Entry::Planned { settings: Box::new(settings), flags }).text()?.as_bytes())?;
        parts.iter().try_for_each(|part| each_line(&part.folder, |text| Ok(out.write_all(text.as_bytes())?)))
    })?;
    let merged = read(output)?.context("the merged run has no settings")?;
    output.save_results(&merged.records)?;
    Ok(merged)
}

fn open(path: &Path) -> Result<Part> {
    let folder = RunFolder::new(path);
    let run = Stored::read(&folder)?
        .with_context(|| format!("{} holds no run; give merge the --output-dir of each shard", path.display()))?;
    Ok(Part { folder, records: run.records(), run })
}

fn joint_settings(parts: &[Part]) -> Result<Settings> {
    let first = parts.first().context("there is nothing to merge")?;
    let mut merged = Settings { shard: None, format: FORMAT_VERSION, ..first.run.settings.clone() };
    for Part { folder, run: Stored { settings, .. }, .. } in parts {
        let other_tasks =
            (merged.sorted_ids() != settings.sorted_ids()).then(|| "they were given different tasks".into());
        if let Some(conflict) = merged.conflict(settings).or(other_tasks) {
            bail!(
                "{} and {} are not shards of one run: {conflict}",
                first.folder.root.display(),
                folder.root.display()
            );
        }
        merged.absorb(settings);
        merged.started = merged.started.min(settings.started);
    }
    Ok(merged)
}

fn require_whole(parts: &[Part], settings: &Settings) -> Result<()> {
    let mut seen = HashSet::new();
    for Part { folder, records, .. } in parts {
        if let Some(repeated) = records.iter().find(|record| !seen.insert(record.benchmark.as_str())) {
            bail!(
                "{} is in {} and in another shard too; give each shard once",
                repeated.benchmark,
                folder.root.display()
            );
        }
    }
    let missing: Vec<&str> = settings.sorted_ids().into_iter().filter(|id| !seen.contains(id)).collect();
    ensure!(
        missing.is_empty(),
        "{} tasks have no result. Give every shard, and finish those that were cut short with --finish:\n  {}",
        missing.len(),
        missing.join("\n  ")
    );
    // Every task may have a result while attempts or continuations are still to come.
    match parts
        .iter()
        .find(|part| !(part.run.history.has_finished && is_complete(&part.run.history, &part.run.settings)))
    {
        Some(part) => bail!("{} was cut short; finish it with --finish", part.folder.root.display()),
        None => Ok(()),
    }
}

/// Merging again, after a shard has gone further, is fine. Losing a result is not.
fn require_nothing_lost(parts: &[Part], output: &RunFolder) -> Result<()> {
    if !output.journal().exists() {
        return Ok(());
    }
    let mut known = HashSet::new();
    for part in parts {
        each_line(&part.folder, |text| {
            known.insert(Digest::of(text));
            Ok(())
        })?;
    }
    each_line(output, |text| {
        let root = output.root.display();
        ensure!(known.contains(&Digest::of(text)), "{root} already holds other results; choose another folder");
        Ok(())
    })
}

/// All but the settings, which the merged run has of its own.
fn each_line(folder: &RunFolder, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let visit = |line: Line| if matches!(line.entry, Entry::Planned { .. }) { Ok(()) } else { visit(&line.text()?) };
    journal::scan(&folder.journal(), visit).map(drop)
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
