//! The append-only record of a run. Every other result file is derived from it.
//!
//! An agent's work and its grade are separate entries, so a crash between them costs a check and
//! never a second payment.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::settings::{PlannedTask, Settings};
use super::{Record, Termination};
use crate::agent::Ended;
use crate::check::{Code, Reason, Report, Status, TheoremVerdict, Verdict};
use crate::gateway::Usage;
use crate::support::digest::Digest;
use crate::support::excerpt;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Slot {
    pub task: String,
    /// From 1.
    pub attempt: usize,
    /// From 0. Later ones are continuations.
    pub round: usize,
    /// From 1. Each `--resume` of a finished run begins another.
    pub pass: u32,
}

/// One launch of the agent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub slot: Slot,
    pub termination: Termination,
    pub ended: Option<Ended>,
    pub status: i32,
    pub submission: Result<Digest, Reason>,
    /// What cut it short.
    pub trouble: Option<String>,
    pub usage: Usage,
    pub refused_requests: u64,
    pub time_secs: f64,
    pub cpu_secs: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

/// A report without the text of its obligations, which stays in the task's folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grade {
    pub slot: Slot,
    pub verdict: Verdict,
    pub reasons: Vec<Code>,
    pub message: String,
    pub failed_gates: Vec<String>,
    pub cheat_checks: Vec<String>,
    pub sany_valid: Option<bool>,
    pub obligations: usize,
    pub obligations_failed: usize,
    pub cpu_limited: bool,
    /// Every step that failed would have gone to Isabelle next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacked_isabelle: bool,
    pub theorems: Vec<TheoremVerdict>,
}

impl Grade {
    pub fn of(slot: Slot, report: &Report) -> Self {
        // Results are published, and the lines after the first would quote the proof.
        let describe =
            |reason: &Reason| excerpt(reason.to_string().lines().next().unwrap_or_default().trim_end_matches(':'), 600);
        Self {
            slot,
            verdict: report.verdict,
            reasons: report.codes(),
            message: report.reasons.first().map(describe).unwrap_or_default(),
            failed_gates: report.failed_gates(),
            cheat_checks: report.cheat_checks(),
            sany_valid: report.sany_valid,
            obligations: report.obligations.len(),
            obligations_failed: report.count(Status::Failed),
            cpu_limited: report.obligations.iter().any(|obligation| obligation.cpu_limited)
                || report.codes().contains(&Code::CheckTimeout),
            lacked_isabelle: report.lacked_isabelle(),
            theorems: report.theorems.clone(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Entry {
    Began { pass: u32 },
    Launched(Launch),
    Graded(Grade),
    Finished,
}

#[derive(Debug, Clone, Default)]
pub struct Round {
    /// All but the last were cut short.
    pub launches: Vec<Launch>,
    pub grade: Option<Grade>,
}

impl Round {
    /// Its grade, if that says something about the model.
    pub fn scored(&self) -> Option<(&Launch, &Grade)> {
        self.launches
            .last()
            .zip(self.grade.as_ref())
            .filter(|(launch, grade)| launch.termination.is_the_models_own() || grade.verdict == Verdict::Pass)
    }
}

/// An attempt's rounds.
pub type Attempt = Vec<Round>;

#[derive(Default)]
pub struct History {
    tasks: HashMap<String, Vec<Attempt>>,
    pass: u32,
    finished: bool,
    spent: f64,
}

/// The entries of a journal, and the length of the part that holds them. A torn last line is no entry.
pub fn entries(path: &Path) -> Result<(Vec<Entry>, u64)> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
    let lines =
        bytes[..whole].split(|byte| *byte == b'\n').enumerate().filter(|(_, line)| !line.trim_ascii().is_empty());
    let parse = |(index, line)| {
        serde_json::from_slice(line).with_context(|| {
            format!("line {} of {} is damaged; remove that line to go on without it", index + 1, path.display())
        })
    };
    Ok((lines.map(parse).collect::<Result<_>>()?, whole as u64))
}

impl History {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(entries(path)?.0.into_iter().collect())
    }

    fn apply(&mut self, entry: Entry) {
        self.finished = matches!(entry, Entry::Finished);
        match entry {
            Entry::Began { pass } => self.pass = self.pass.max(pass),
            Entry::Launched(launch) => {
                self.spent += launch.usage.cost_usd.unwrap_or(0.0);
                self.round(&launch.slot.clone()).launches.push(launch);
            }
            Entry::Graded(grade) => drop(self.round(&grade.slot.clone()).grade.replace(grade)),
            Entry::Finished => {}
        }
    }

    fn round(&mut self, slot: &Slot) -> &mut Round {
        fn at<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
            let index = index.min(items.len());
            items.extend((index == items.len()).then(T::default));
            &mut items[index]
        }
        at(at(self.tasks.entry(slot.task.clone()).or_default(), slot.attempt.saturating_sub(1)), slot.round)
    }

    pub fn attempts(&self, task: &str) -> &[Attempt] {
        self.tasks.get(task).map_or(&[], Vec::as_slice)
    }

    pub fn records(&self, settings: &Settings) -> Vec<Record> {
        let mut records: Vec<Record> =
            settings.tasks.iter().filter_map(|task| Record::of(settings, task, self.attempts(&task.id))).collect();
        records.sort_by(|a, b| a.benchmark.cmp(&b.benchmark));
        records
    }
}

impl FromIterator<Entry> for History {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut history = Self::default();
        entries.into_iter().for_each(|entry| history.apply(entry));
        history
    }
}

/// Open for writing, by one runner at a time.
pub struct Journal {
    file: Mutex<(File, u64)>,
    history: Mutex<History>,
}

impl Journal {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .open(path)
            .with_context(|| format!("cannot write {}; choose another --output-dir", path.display()))?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => bail!(
                "another runner is working in {}; wait for it, or choose another --output-dir",
                crate::support::files::parent(path).display()
            ),
            Err(TryLockError::Error(error)) => {
                tracing::warn!("this file system has no locks ({error}), so start only one runner in this folder")
            }
        }
        let (entries, length) = entries(path)?;
        file.set_len(length)?;
        Ok(Self { file: Mutex::new((file, length)), history: Mutex::new(entries.into_iter().collect()) })
    }

    /// Returns once the entry is on disk.
    pub fn append(&self, entry: Entry) -> Result<()> {
        let line = serde_json::to_string(&entry)? + "\n";
        let written = {
            let (file, length) = &mut *self.file.lock().unwrap();
            // Where there are no locks, this is how a second runner is noticed before it does harm.
            if file.metadata()?.len() != *length {
                bail!("another runner has written to the journal; let only one work in a folder");
            }
            // On a full disk, half a line must not stay in front of a later whole one.
            file.write_all(line.as_bytes())
                .inspect_err(|_| drop(file.set_len(*length)))
                .context("cannot write the journal")?;
            *length += line.len() as u64;
            file.try_clone()?
        };
        written.sync_data().context("cannot write the journal")?;
        self.history.lock().unwrap().apply(entry);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.history.lock().unwrap().tasks.is_empty()
    }

    /// The current pass, and whether it has finished.
    pub fn pass(&self) -> (u32, bool) {
        let history = self.history.lock().unwrap();
        (history.pass, history.finished)
    }

    pub fn spent(&self) -> f64 {
        self.history.lock().unwrap().spent
    }

    pub fn attempts(&self, task: &str) -> Vec<Attempt> {
        self.history.lock().unwrap().attempts(task).to_vec()
    }

    pub fn record(&self, settings: &Settings, task: &PlannedTask) -> Option<Record> {
        Record::of(settings, task, &self.attempts(&task.id))
    }

    pub fn records(&self, settings: &Settings) -> Vec<Record> {
        self.history.lock().unwrap().records(settings)
    }
}
