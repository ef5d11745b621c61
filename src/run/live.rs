//! Follows a run from outside, by its folder alone. Each look reads only what the journal has gained.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::entry::{Check, Entry};
use super::folder::{RunFolder, round_folder};
use super::history::{History, TaskHistory};
use super::journal;
use super::next::{Action, next_step};
use super::policy::Policy;
use super::pulse::Pulse;
use super::record::Record;
use super::settings::{PlannedTask, Settings};
use super::spend::Spend;
use crate::agent::Spent;
use crate::check::Verdict;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Working,
    Grading,
    /// Its launch was cut short, and the next has not begun.
    Waiting,
    /// It was under way when its runner ended.
    Stopped,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct LiveTask {
    pub task: String,
    pub state: Phase,
    pub attempt: usize,
    pub round: usize,
    /// Of the attempt.
    #[serde(flatten)]
    pub spend: Spend,
    pub checks: u64,
    pub last_check: Option<Check>,
    /// Why it waits.
    pub trouble: Option<String>,
    /// When the journal last heard of it.
    pub heard: Option<Timestamp>,
    #[serde(skip)]
    pub agent_folder: PathBuf,
}

#[derive(Debug, Clone)]
pub(crate) enum Standing {
    Pending,
    Live(Box<LiveTask>),
    Done(Verdict),
}

pub(crate) struct TaskView {
    pub standing: Standing,
    /// Of all its launches.
    pub cost_usd: Option<f64>,
    pub launches: usize,
    /// Of its latest launch.
    pub agent_folder: Option<PathBuf>,
}

pub struct Follower {
    pub(crate) folder: RunFolder,
    pub(crate) settings: Settings,
    pub(crate) has_runner: bool,
    /// Of this shard, by id.
    pub(crate) tasks: BTreeMap<String, TaskView>,
    planned: HashMap<String, PlannedTask>,
    history: History,
    heard: HashMap<String, Option<Timestamp>>,
    inode: u64,
    offset: u64,
}

impl Follower {
    /// `None` until the run has its settings on record.
    pub(crate) fn open(folder: RunFolder) -> Result<Option<Self>> {
        let has_runner = Pulse::is_in(&folder.root);
        let Ok(inode) = folder.journal().metadata().map(|journal| journal.ino()) else { return Ok(None) };
        let (mut history, mut heard) = (History::default(), HashMap::new());
        let scan = journal::scan(&folder.journal(), |line| {
            heard.extend(line.entry.slot().map(|slot| (slot.task.clone(), line.at)));
            history.apply(line.entry);
            Ok(())
        })?;
        let Some(settings) = folder.plan(&history, &scan.damaged)?.map(|plan| plan.settings) else { return Ok(None) };
        let planned = settings.own_tasks().into_iter().map(|task| (task.id.clone(), task.clone())).collect();
        let (tasks, offset) = (BTreeMap::new(), scan.length);
        let mut follower = Self { folder, settings, has_runner, tasks, planned, history, heard, inode, offset };
        follower.tasks = follower.planned.values().map(|task| (task.id.clone(), follower.view(task))).collect();
        Ok(Some(follower))
    }

    pub(crate) fn catch_up(&mut self) -> Result<()> {
        // The pulse is taken first, so that a runner which ends meanwhile has had its last lines read.
        self.has_runner = Pulse::is_in(&self.folder.root);
        let path = self.folder.journal();
        let journal = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        let (mut changed, mut concerns_all) =
            (HashMap::new(), journal.ino() != self.inode || journal.len() < self.offset);
        if !concerns_all {
            let scan = journal::scan_from(&path, self.offset, |line| {
                concerns_all |= matches!(line.entry, Entry::Planned { .. } | Entry::Began { .. });
                changed.extend(line.entry.slot().map(|slot| (slot.task.clone(), line.at)));
                self.history.apply(line.entry);
                Ok(())
            })?;
            self.offset += scan.length;
        }
        if concerns_all {
            *self = Self::open(self.folder.clone())?.with_context(|| format!("{} is empty", path.display()))?;
            return Ok(());
        }
        self.heard.extend(changed.clone());
        for task in changed.keys().filter_map(|id| self.planned.get(id)) {
            self.tasks.insert(task.id.clone(), self.view(task));
        }
        Ok(())
    }

    fn view(&self, task: &PlannedTask) -> TaskView {
        let history = self.history.task(&task.id);
        let latest = history.launches().last().map(|launch| &launch.slot);
        TaskView {
            standing: self.standing(task, history),
            cost_usd: history.launches().map(|launch| launch.spent()).sum::<Spent>().usage.cost_usd,
            launches: history.launches().count(),
            agent_folder: latest.map(|slot| self.agent_folder(&slot.task, slot.attempt, slot.round)),
        }
    }

    fn agent_folder(&self, task: &str, attempt: usize, round: usize) -> PathBuf {
        self.folder.root.join(round_folder(task, attempt, round)).join("agent")
    }

    fn standing(&self, task: &PlannedTask, history: &TaskHistory) -> Standing {
        let Some(step) = next_step(&task.id, history, &Policy::of(&self.settings)) else {
            let record = Record::of(&self.settings, task, history);
            return Standing::Done(record.map_or(Verdict::Error, |record| record.check_verdict));
        };
        let Some((round, last)) = history.round(&step.slot).and_then(|round| Some((round, round.launches.last()?)))
        else {
            return Standing::Pending;
        };
        let state = match step.action {
            Action::Recover => Phase::Working,
            Action::Grade | Action::Salvage | Action::LeaveOut => Phase::Grading,
            Action::Launch { .. } => Phase::Waiting,
        };
        Standing::Live(Box::new(LiveTask {
            task: task.id.clone(),
            state,
            attempt: step.slot.attempt,
            round: step.slot.round,
            spend: history.launches_of(step.slot.attempt).map(|launch| launch.spent()).sum::<Spent>().into(),
            checks: round.checks,
            last_check: round.last_check.as_deref().cloned(),
            trouble: (state == Phase::Waiting).then(|| last.ending.to_string()),
            heard: self.heard.get(&task.id).copied().flatten(),
            agent_folder: self.agent_folder(&task.id, step.slot.attempt, step.slot.round),
        }))
    }
}
