//! Where each file of a run is.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::history::{History, Plan};
use super::record::Record;
use super::settings::{FORMAT_VERSION, PlannedTask, Settings};
use crate::agent::Agent;
use crate::refuse;
use crate::sandbox::{Seed, WORKSPACE};
use crate::suite::{Mode, Task, stem_of};
use crate::support::archive::{self, Member};
use crate::support::digest::Digest;
use crate::support::files::{parent, read_text, stays_inside, write_atomic, write_file, write_json};
use crate::tla::SourceFile;
use crate::tla::lexical::Header;

pub(crate) const SETTINGS: &str = "run.json";
pub(crate) const RESULTS: &str = "results.json";
pub(crate) const SUMMARY: &str = "summary.md";
pub(crate) const BUNDLE: &str = "bundle.tar.zst";
pub(crate) const SUBMISSIONS: &str = "submissions";
pub(crate) const JOURNAL: &str = "journal.jsonl";
/// In a task's folder: the files that its agents had checked.
const CHECKED: &str = "checked";
/// In a task's folder, until it is graded: what its agents would go on from.
pub(crate) const DRAFTS: &str = "drafts";
/// The task file's name among its inputs.
const TASK_FILE: &str = "benchmark.tla";

#[derive(Debug, Clone)]
pub(crate) struct RunFolder {
    pub root: PathBuf,
}

/// The folder of a task, below the run's.
pub fn task_folder(id: &str) -> PathBuf {
    PathBuf::from(id.trim_end_matches(".tla"))
}

/// The folder of one round of one attempt, below the run's. The first is the task's own.
pub(crate) fn round_folder(id: &str, attempt: usize, round: usize) -> PathBuf {
    let mut folder = task_folder(id);
    folder.extend((attempt > 1).then(|| format!("attempts/attempt-{attempt}")));
    folder.extend((round > 0).then(|| format!("continuations/round-{round}")));
    folder
}

pub(crate) fn submission_file(digest: Digest) -> PathBuf {
    Path::new(SUBMISSIONS).join(format!("{}.tla", digest.hex()))
}

impl RunFolder {
    pub(crate) fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.root.join(JOURNAL)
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

    /// The journal has the settings. `run.json` stands in for it in format 1, and where a line is `damaged`.
    pub(super) fn plan(&self, history: &History, damaged: &[usize]) -> Result<Option<Plan>> {
        let path = self.root.join(SETTINGS);
        let flags = history.plan.as_ref().map(|plan| plan.flags.clone()).unwrap_or_default();
        let settings = match &history.plan {
            Some(Plan { settings, .. }) if damaged.is_empty() || !path.exists() => {
                require_known(settings.format).map(|()| settings.clone())
            }
            _ if path.exists() => read_text(&path).and_then(|text| parse_settings(text.as_bytes())),
            _ if history.is_empty() => return Ok(None),
            _ => bail!(
                "{} is missing, so nothing says what made this run; restore it, from {BUNDLE} if there is one",
                path.display()
            ),
        };
        Ok(Some(Plan { settings: settings.with_context(|| format!("{} is not valid", path.display()))?, flags }))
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
        // A stray module would be taken for a part of the task.
        let _ = fs::remove_dir_all(&input);
        write_file(&input.join(TASK_FILE), &task.file.text)?;
        task.context.iter().try_for_each(|file| write_file(&input.join(file.name()), &file.text))?;
        agent
            .skills
            .files
            .iter()
            .try_for_each(|file| write_file(&input.join("skills").join(&file.path), &file.content))?;
        write_file(&input.join("prompt.txt"), agent.prompt(task, false))
    }

    /// A task as it was posed. The original harness keeps it the same way.
    pub(crate) fn input(&self, id: &str, mode: Mode) -> Result<Task> {
        ensure!(stays_inside(Path::new(id)), "the task id {id:?} leaves the run's folder");
        let input = self.root.join(task_folder(id)).join("input");
        let text = read_text(&input.join(TASK_FILE))?;
        // A variant's module is not named after its id.
        let file =
            SourceFile { module: Header::read(&text).map_or(stem_of(id).to_owned(), |header| header.name), text };
        let mut paths: Vec<PathBuf> = fs::read_dir(&input)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "tla") && !path.ends_with(TASK_FILE));
        paths.sort();
        Task::new(id, mode, file, paths.iter().map(|path| SourceFile::read(path)).collect::<Result<_>>()?)
    }

    pub(super) fn has_input(&self, task: &PlannedTask) -> bool {
        self.input(&task.id, Mode::default()).is_ok_and(|saved| saved.input_hash() == task.input)
    }

    pub(super) fn save_submission(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        store(&self.root.join(submission_file(digest)), bytes).map(|()| digest)
    }

    pub(crate) fn submission(&self, digest: Digest) -> Result<Vec<u8>> {
        fetch(&self.root.join(submission_file(digest)), digest)
    }

    pub(super) fn save_checked(&self, task: &str, bytes: &[u8]) -> Result<()> {
        let name = format!("{}.tla", Digest::of(bytes).hex());
        write_file(&self.root.join(task_folder(task)).join(CHECKED).join(name), bytes)
    }

    fn draft_file(&self, task: &str, digest: Digest) -> PathBuf {
        self.root.join(task_folder(task)).join(DRAFTS).join(digest.hex())
    }

    pub(super) fn save_draft(&self, task: &str, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        store(&self.draft_file(task, digest), bytes).map(|()| digest)
    }

    pub(super) fn submit_draft(&self, task: &str, digest: Digest) -> Result<()> {
        let bytes = self.submission(digest).or_else(|_| fetch(&self.draft_file(task, digest), digest))?;
        self.save_submission(&bytes).map(drop)
    }

    /// One that stays only takes up space, here and in the next.
    pub(super) fn drop_draft(&self, task: &str, digest: Digest) {
        let _ = fs::remove_file(self.draft_file(task, digest));
    }

    pub(super) fn drop_drafts(&self, task: &str) {
        let _ = fs::remove_dir_all(self.root.join(task_folder(task)).join(DRAFTS));
    }

    pub(super) fn save_workspace(&self, task: &str, files: &[Seed]) -> Result<Digest> {
        let mut packed = Vec::new();
        let mut writer = archive::Writer::new(&mut packed)?;
        for file in files {
            writer.file(file.path.strip_prefix(WORKSPACE)?, &file.content, file.executable)?;
        }
        writer.finish()?;
        self.save_draft(task, &packed)
    }

    /// Empty if it has been cleared away.
    pub(super) fn workspace(&self, task: &str, digest: Digest) -> Result<Vec<Seed>> {
        const LIMITS: archive::Limits = archive::Limits { members: 1 << 20, bytes: 1 << 30, links: false };
        let (path, mut files) = (self.draft_file(task, digest), Vec::new());
        if path.exists() {
            archive::read_members(zstd::Decoder::new(&fetch(&path, digest)?[..])?, LIMITS, |name, member| {
                let Member::File { mode, content, .. } = member else { return Ok(()) };
                let mut file = Seed { executable: mode & 0o100 != 0, ..Seed::new(Path::new(WORKSPACE).join(name), []) };
                content.read_to_end(&mut file.content)?;
                files.push(file);
                Ok(())
            })?;
        }
        Ok(files)
    }
}

/// On disk before the journal mentions it.
fn store(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|stored| stored == bytes) {
        return Ok(());
    }
    write_atomic(path, bytes)?;
    Ok(fs::File::open(parent(path))?.sync_all()?)
}

fn fetch(path: &Path, digest: Digest) -> Result<Vec<u8>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(Digest::of(&bytes) == digest, "{} has been changed; restore it", path.display());
    Ok(bytes)
}

/// Looks at the version first, so that a newer format is named as such.
pub(crate) fn parse_settings(json: &[u8]) -> Result<Settings> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    require_known(serde_json::from_slice::<Versioned>(json)?.format)?;
    Ok(serde_json::from_slice(json)?)
}

fn require_known(format: u32) -> Result<()> {
    ensure!(
        (1..=FORMAT_VERSION).contains(&format),
        "it has format {format}, which this release does not know; upgrade tlaps-bench"
    );
    Ok(())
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

/// Refuses an output that would replace one of `inputs`, or a file that a run cannot do without.
pub(crate) fn keep_inputs(inputs: &[PathBuf], output: &Path) -> Result<()> {
    let precious =
        inputs.iter().flat_map(|input| [input.clone(), input.join(RESULTS), input.join(SETTINGS), input.join(JOURNAL)]);
    if let Ok(target) = output.canonicalize()
        && precious.filter_map(|path| path.canonicalize().ok()).any(|path| path == target)
    {
        refuse!("{} is one of the inputs; choose another output", output.display());
    }
    Ok(())
}
