//! Where each file of a run is.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Record;
use super::settings::{FORMAT_VERSION, PlannedTask, Settings};
use crate::agent::{Agent, prompt};
use crate::refuse;
use crate::suite::{Mode, SourceFile, Task, stem_of};
use crate::support::digest::Digest;
use crate::support::files::{read_json, stays_inside, write_atomic, write_file, write_json};

pub const SETTINGS: &str = "run.json";
pub const RESULTS: &str = "results.json";
pub const SUMMARY: &str = "summary.md";
pub const BUNDLE: &str = "bundle.tar.zst";
pub const SUBMISSIONS: &str = "submissions";
/// The task file's name among its inputs.
const TASK_FILE: &str = "benchmark.tla";

#[derive(Debug, Clone)]
pub struct RunFolder {
    pub root: PathBuf,
}

/// The folder of a task, below the run's.
pub fn task_folder(id: &str) -> PathBuf {
    PathBuf::from(id.trim_end_matches(".tla"))
}

/// The folder of one round of one attempt, below the run's. The first is the task's own.
pub fn round_folder(id: &str, attempt: usize, round: usize) -> PathBuf {
    let mut folder = task_folder(id);
    folder.extend((attempt > 1).then(|| format!("attempts/attempt-{attempt}")));
    folder.extend((round > 0).then(|| format!("continuations/round-{round}")));
    folder
}

pub fn submission_file(digest: Digest) -> PathBuf {
    Path::new(SUBMISSIONS).join(format!("{}.tla", digest.hex()))
}

impl RunFolder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub fn journal(&self) -> PathBuf {
        self.root.join("journal.jsonl")
    }

    /// Creates the folder, and refuses one whose results we would overwrite.
    pub(super) fn claim(&self, resuming: bool) -> Result<()> {
        let unwritable = || format!("cannot write in {}; choose another --output-dir", self.root.display());
        fs::create_dir_all(&self.root).and_then(|()| tempfile::tempfile_in(&self.root)).with_context(unwritable)?;
        if self.root.join(RESULTS).exists() && !self.journal().exists() {
            let what = if resuming { "cannot be resumed, as it has no journal" } else { "would be overwritten" };
            refuse!("the results in {} {what}; choose another --output-dir", self.root.display());
        }
        Ok(())
    }

    pub fn settings(&self) -> Result<Option<Settings>> {
        let path = self.root.join(SETTINGS);
        path.exists()
            .then(|| parse_settings(read_json(&path)?).with_context(|| format!("{} is not valid", path.display())))
            .transpose()
    }

    pub(super) fn save_settings(&self, settings: &Settings) -> Result<()> {
        if settings.from_task_list {
            write_json(
                &self.root.join("task-list.json"),
                &serde_json::json!({"mode": settings.mode, "tasks": settings.sorted_ids()}),
            )?;
        }
        write_json(&self.root.join(SETTINGS), settings)
    }

    pub(super) fn save_results(&self, records: &[Record]) -> Result<()> {
        write_json(&self.root.join(RESULTS), &records)
    }

    pub(super) fn save_input(&self, task: &Task, agent: &Agent) -> Result<()> {
        let input = self.root.join(task_folder(&task.id)).join("input");
        write_file(&input.join(TASK_FILE), &task.file.text)?;
        task.context.iter().try_for_each(|file| write_file(&input.join(file.name()), &file.text))?;
        agent
            .skills
            .files
            .iter()
            .try_for_each(|(name, content)| write_file(&input.join("skills").join(name), content))?;
        write_file(&input.join("prompt.txt"), prompt(task, agent.options.backend, agent.skills.folder(), false))
    }

    /// A task as it was posed. The original harness keeps it the same way.
    pub fn input(&self, id: &str, mode: Mode) -> Result<Task> {
        ensure!(stays_inside(Path::new(id)), "the task id {id:?} leaves the run's folder");
        let input = self.root.join(task_folder(id)).join("input");
        let file = SourceFile { module: stem_of(id).to_owned(), ..SourceFile::read(&input.join(TASK_FILE))? };
        let mut paths: Vec<PathBuf> = fs::read_dir(&input)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "tla") && !path.ends_with(TASK_FILE));
        paths.sort();
        Task::new(id, mode, file, paths.iter().map(|path| SourceFile::read(path)).collect::<Result<_>>()?)
    }

    pub(super) fn has_input(&self, task: &PlannedTask) -> bool {
        self.input(&task.id, Mode::default()).is_ok_and(|saved| saved.input_hash() == task.input)
    }

    /// On disk before the journal mentions it.
    pub(super) fn save_submission(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        let path = self.root.join(submission_file(digest));
        write_atomic(&path, bytes)?;
        fs::File::open(self.root.join(SUBMISSIONS))?.sync_all()?;
        Ok(digest)
    }

    pub fn submission(&self, digest: Digest) -> Result<Vec<u8>> {
        let path = self.root.join(submission_file(digest));
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(Digest::of(&bytes) == digest, "{} has been changed; restore it", path.display());
        Ok(bytes)
    }
}

/// Looks at the version first, so that a newer format is named as such.
pub fn parse_settings(json: serde_json::Value) -> Result<Settings> {
    ensure!(
        json["format"] == FORMAT_VERSION,
        "it has format {}, which this release does not know; upgrade tlaps-bench",
        json["format"]
    );
    Ok(serde_json::from_value(json)?)
}

/// Moves what an earlier launch left in `agent` to `agent/attempts/attempt-N`.
pub(super) fn shelve(agent: &Path) -> Result<()> {
    let left: Vec<_> =
        fs::read_dir(agent).into_iter().flatten().flatten().filter(|entry| entry.path().is_file()).collect();
    if left.is_empty() {
        return Ok(());
    }
    let shelf = (1..)
        .map(|number| agent.join(format!("attempts/attempt-{number}")))
        .find(|shelf| !shelf.exists())
        .expect("some number is free");
    fs::create_dir_all(&shelf)?;
    Ok(left.iter().try_for_each(|entry| fs::rename(entry.path(), shelf.join(entry.file_name())))?)
}
