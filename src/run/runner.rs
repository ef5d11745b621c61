//! Takes each task through the steps that `next` gives it.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::entry::{Entry, Flags, Slot};
use super::folder::{RunFolder, round_folder, task_folder};
use super::journal::Journal;
use super::next::{self, Action, Step};
use super::opening::Opened;
use super::pacing::Pacing;
use super::policy::Policy;
use super::pulse::Pulse;
use super::record::Record;
use super::replay::Source;
use super::reserve::Reserve;
use super::settings::{PlannedTask, Settings};
use super::shares::Shares;
use super::stop::{Halt, StopSignal};
use crate::agent::{Agent, Grader};
use crate::ending::Cause;
use crate::gateway::retry_wait;
use crate::sandbox::Limits;
use crate::suite::{Suite, Task};
use crate::support::digest::Digest;
use crate::support::files::write_file;
use crate::support::parallel;

pub struct Event<'a> {
    pub at: Timestamp,
    pub(crate) what: Happening<'a>,
}

pub(crate) enum Happening<'a> {
    /// `pending` of the run's `total` tasks have work left.
    Began {
        pending: usize,
        total: usize,
    },
    /// A wait or a retry, in words for the user.
    Notice {
        task: &'a str,
        message: &'a str,
    },
    Finished {
        record: &'a Record,
    },
    /// results.json has been rewritten.
    Saved {
        settings: &'a Settings,
        records: &'a [Record],
    },
}

/// How to run. None of it can change a verdict on a given submission.
pub(crate) struct Conduct {
    pub jobs: usize,
    pub limits: Limits,
    pub infra_retries: u32,
    pub pacing: Pacing,
    pub session_dir: Option<PathBuf>,
}

/// How a job's work on a task has ended.
#[derive(PartialEq)]
enum Turn {
    Over,
    SetAside,
}

pub(crate) struct Runner<'a> {
    pub(super) suite: &'a Suite,
    pub(super) agent: &'a Agent,
    pub(super) grader: Grader,
    pub(super) conduct: Conduct,
    pub(super) stop: &'a StopSignal,
    notify: &'a (dyn Fn(Event) + Sync),
    pub folder: RunFolder,
    pub(super) settings: Settings,
    pub(super) flags: Flags,
    pub(super) conditions: Digest,
    selected: Vec<PlannedTask>,
    /// Before the journal, so that it is gone by the time that another runner can begin.
    _pulse: Option<Pulse>,
    pub(super) journal: Journal,
    pub(super) reserve: Reserve,
    pub(super) source: Option<Source>,
    pub(super) shares: Mutex<Shares>,
    pub(super) blind_tasks: AtomicUsize,
    next_save: Mutex<Instant>,
}

impl<'a> Runner<'a> {
    pub(crate) fn new(
        opened: Opened,
        suite: &'a Suite,
        agent: &'a Agent,
        conduct: Conduct,
        stop: &'a StopSignal,
        notify: &'a (dyn Fn(Event) + Sync),
    ) -> Result<Self> {
        let Opened { folder, settings, flags, selected, journal, reserve, pulse } = opened;
        Ok(Self {
            grader: Grader::new(agent.checker.clone(), settings.check_limits()),
            source: agent.options.replay.as_deref().map(Source::open).transpose()?,
            conditions: settings.conditions_digest(),
            suite,
            agent,
            conduct,
            stop,
            notify,
            folder,
            settings,
            flags,
            selected,
            _pulse: pulse,
            journal,
            reserve,
            shares: Mutex::default(),
            blind_tasks: AtomicUsize::new(0),
            next_save: Mutex::new(Instant::now()),
        })
    }

    /// Gives the reason if the run stopped early. Either way, results.json is up to date.
    pub(crate) fn execute(&self) -> Result<Option<Halt>> {
        self.agent.gateway.add_spending(self.journal.history().usage().cost_for_caps());
        let (mut pending, done): (Vec<&PlannedTask>, Vec<_>) =
            self.selected.iter().partition(|task| self.next_step(&task.id).is_some());
        self.emit(Happening::Began { pending: pending.len(), total: self.selected.len() });
        // Inputs are not synced to disk, as they can be written again.
        for task in done.iter().filter(|task| !self.folder.has_input(task)) {
            self.folder.save_input(&self.load(task)?, self.agent)?;
        }
        while !pending.is_empty() {
            pending = self.work_through(&pending);
        }
        let saved = self.save();
        match self.stop.reason() {
            Some(halt) if self.selected.iter().any(|task| self.next_step(&task.id).is_some()) || saved.is_err() => {
                Ok(Some(halt))
            }
            _ => saved.map(|()| None),
        }
    }

    /// Gives the tasks that were set aside for having had their share of what is left of `--max-cost`.
    fn work_through<'t>(&self, tasks: &[&'t PlannedTask]) -> Vec<&'t PlannedTask> {
        if let Some(cap) = self.agent.options.max_cost.filter(|_| self.settings.budget.cost_usd.is_none()) {
            let ids = tasks.iter().map(|task| task.id.as_str());
            *self.shares.lock().unwrap() = Shares::new(cap - self.agent.gateway.spent(), ids);
        }
        let turns = parallel::map(tasks, self.conduct.jobs, |task| {
            self.advance(task).unwrap_or_else(|error| {
                self.stop.request(Halt::Failed(format!("{}: {error:#}", task.id)));
                Turn::Over
            })
        });
        tasks.iter().zip(turns).filter(|(_, turn)| *turn == Turn::SetAside).map(|(task, _)| *task).collect()
    }

    /// Comes after all else, so that a run killed at the very end is finished, not retried, by `--resume`.
    pub(crate) fn mark_finished(&self) -> Result<()> {
        let is_complete = next::is_complete(&self.journal.history(), &self.settings);
        if is_complete { self.journal.append(Entry::Finished) } else { Ok(()) }
    }

    /// Dollars, on every launch.
    pub(crate) fn spent(&self) -> f64 {
        self.journal.history().usage().cost_usd.unwrap_or(0.0)
    }

    pub(super) fn policy(&self, task: &str) -> Policy {
        let planned = Policy::of(&self.settings);
        match &self.source {
            Some(source) => Policy { attempts: planned.attempts.max(source.attempts(task)), retries: 0, ..planned },
            None => Policy {
                retries: self.conduct.infra_retries as usize,
                quota_waits: self.conduct.pacing.quota_max_waits as usize,
                retry_wait: retry_wait(),
                ..planned
            },
        }
    }

    fn next_step(&self, task: &str) -> Option<Step> {
        next::next_step(task, self.journal.history().task(task), &self.policy(task))
    }

    pub(super) fn load(&self, planned: &PlannedTask) -> Result<Task> {
        let task = self.suite.load(self.suite.entry(&planned.id).context("it is no longer in the suite")?)?;
        ensure!(
            task.input_hash() == planned.input,
            "its files have changed since the run began; restore them, then pass --resume"
        );
        Ok(task)
    }

    fn advance(&self, planned: &PlannedTask) -> Result<Turn> {
        if self.stop.reason().is_some() {
            return Ok(Turn::Over);
        }
        let task = Arc::new(self.load(planned)?);
        self.folder.save_input(&task, self.agent)?;
        // A trouble from before the run was resumed may have been mended since.
        let mut has_launched = false;
        while let Some(Step { slot, action }) =
            self.next_step(&task.id).filter(|_| !self.stop.cancellation.is_cancelled())
        {
            match action {
                Action::Recover => self.end_open_launch(&slot, Cause::RunnerKilled.into())?,
                Action::Grade | Action::Salvage => self.grade(&task, slot)?,
                Action::LeaveOut => self.leave_out(&task, slot)?,
                Action::Launch { .. } if has_launched && self.must_stand_aside(&slot) => {
                    self.notice(&task.id, "it has had its share of --max-cost, and waits for the other tasks");
                    return self.publish(planned).map(|()| Turn::SetAside);
                }
                Action::Launch { after } => {
                    if !self.wait_to_launch(&slot, if has_launched { after } else { Duration::ZERO })? {
                        break;
                    }
                    self.launch(&task, &slot)?;
                    has_launched = true;
                }
            }
        }
        self.shares.lock().unwrap().finish(&task.id);
        self.publish(planned).map(|()| Turn::Over)
    }

    fn must_stand_aside(&self, slot: &Slot) -> bool {
        let was_set_aside = self.last_launch(slot).is_ok_and(|last| last.ending.cause == Cause::SetAside);
        was_set_aside || !self.shares.lock().unwrap().may_ask(&slot.task)
    }

    /// False if the run is stopping.
    fn wait_to_launch(&self, slot: &Slot, after: Duration) -> Result<bool> {
        if self.agent.gateway.is_over_budget() {
            self.stop.request(Halt::Budget);
        }
        if !after.is_zero() && self.stop.reason().is_none() {
            // Jobs that failed together do not come back together.
            let wait = after + after.min(retry_wait() * 4).mul_f64(fastrand::f64() / 2.0);
            let ending = self.last_launch(slot)?.ending;
            self.notice(&slot.task, &format!("{ending}; trying again in {:.0} s", wait.as_secs_f64()));
            self.stop.sleep(wait);
        }
        let notice = |message: &str| self.notice(&slot.task, message);
        if self.stop.reason().is_none() && !self.conduct.pacing.wait_for_room(self.settings.backend, self.stop, notice)
        {
            self.stop.request(Halt::Failed("the quota is still used up; pass --resume when it is renewed".into()));
        }
        Ok(self.stop.reason().is_none())
    }

    fn publish(&self, planned: &PlannedTask) -> Result<()> {
        let history = self.journal.history().task(&planned.id).clone();
        if let Some(record) = Record::of(&self.settings, planned, &history) {
            write_file(
                &self.folder.root.join(task_folder(&planned.id)).join("result.json"),
                serde_json::to_string_pretty(&record)? + "\n",
            )?;
            if self.next_step(&planned.id).is_none() {
                if history.rounds().all(|round| round.scored().is_some()) {
                    self.folder.drop_drafts(&planned.id);
                }
                self.emit(Happening::Finished { record: &record });
            }
        }
        self.save_if_due()
    }

    pub(super) fn place(&self, slot: &Slot) -> PathBuf {
        self.folder.root.join(round_folder(&slot.task, slot.attempt, slot.round))
    }

    fn emit(&self, what: Happening) {
        (self.notify)(Event { at: Timestamp::now(), what });
    }

    pub(super) fn notice(&self, task: &str, message: &str) {
        self.emit(Happening::Notice { task, message });
    }

    fn save(&self) -> Result<()> {
        let records = Record::all_of(&self.settings, &self.journal.history());
        self.folder.save_results(&records)?;
        self.emit(Happening::Saved { settings: &self.settings, records: &records });
        Ok(())
    }

    /// Rewriting everything after every task would take time that grows with the square of the run.
    fn save_if_due(&self) -> Result<()> {
        const WORK_PER_SAVE: u32 = 30;
        let Some(mut due) = self.next_save.try_lock().ok().filter(|due| **due <= Instant::now()) else { return Ok(()) };
        let started = Instant::now();
        self.save()?;
        *due = Instant::now() + (started.elapsed() * WORK_PER_SAVE).min(Duration::from_secs(60));
        Ok(())
    }
}
