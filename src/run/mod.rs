//! Schedules attempts, keeps the journal, resumes, shards and submits. Emits events; prints nothing.

mod attempt;
pub mod folder;
mod journal;
pub mod merge;
mod pacing;
mod record;
mod regrade;
pub mod settings;
pub mod shard;
pub mod slurm;
mod stop;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;

use self::folder::RunFolder;
use self::journal::{Entry, Journal};
pub use self::pacing::Pacing;
pub use self::record::{Continuation, Graded, Record, Termination, headline};
use self::settings::{PlannedTask, Settings};
pub use self::stop::{Halt, StopSignal};
use crate::agent::Agent;
use crate::sandbox::Limits;
use crate::suite::Suite;
use crate::support::parallel;

pub enum Event<'a> {
    /// `pending` of the run's `total` tasks have work left.
    Began {
        pending: usize,
        total: usize,
        spent: f64,
    },
    Started {
        task: &'a str,
    },
    /// A wait or a retry, in words for the user.
    Notice {
        task: &'a str,
        message: &'a str,
    },
    Finished {
        record: &'a Record,
        spent: f64,
    },
    /// results.json has been rewritten.
    Saved {
        settings: &'a Settings,
        records: &'a [Record],
    },
}

/// How to run. None of it can change a verdict on a given submission.
pub struct Conduct {
    pub jobs: usize,
    pub limits: Limits,
    pub infra_retries: u32,
    pub pacing: Pacing,
    pub session_dir: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resume {
    /// The folder must hold no run.
    No,
    /// Finishes a run that was cut short. A finished one stays as it is.
    Finish,
    /// Like `Finish`, but a finished run tries once more whatever has not passed.
    Retry,
}

pub struct Runner<'a> {
    suite: &'a Suite,
    agent: &'a Agent,
    conduct: Conduct,
    stop: &'a StopSignal,
    notify: &'a (dyn Fn(Event) + Sync),
    pub folder: RunFolder,
    settings: Settings,
    /// The tasks that were asked for this time. The settings also hold those of earlier times.
    selected: Vec<PlannedTask>,
    journal: Journal,
    next_save: Mutex<Instant>,
}

/// A run's folder, locked and agreed with its settings.
pub struct Opened {
    folder: RunFolder,
    settings: Settings,
    selected: Vec<PlannedTask>,
    journal: Journal,
}

impl Opened {
    pub fn new(folder: RunFolder, wanted: Settings, resume: Resume) -> Result<Self> {
        folder.claim(resume != Resume::No)?;
        let journal = Journal::open(&folder.journal())?;
        let selected = wanted.own_tasks().into_iter().cloned().collect();
        let settings = match folder.settings()? {
            Some(earlier) if !journal.is_empty() => {
                if resume == Resume::No {
                    crate::refuse!(
                        "{} already holds a run; pass --resume to go on with it, or choose another --output-dir",
                        folder.root.display()
                    );
                }
                earlier.extended(wanted)?
            }
            _ => wanted,
        };
        folder.save_settings(&settings)?;
        let (pass, finished) = journal.pass();
        if pass == 0 || (finished && resume == Resume::Retry) {
            journal.append(Entry::Began { pass: pass + 1 })?;
        }
        Ok(Self { folder, settings, selected, journal })
    }
}

impl<'a> Runner<'a> {
    pub fn new(
        opened: Opened,
        suite: &'a Suite,
        agent: &'a Agent,
        conduct: Conduct,
        stop: &'a StopSignal,
        notify: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let Opened { folder, settings, selected, journal } = opened;
        Self {
            suite,
            agent,
            conduct,
            stop,
            notify,
            folder,
            settings,
            selected,
            journal,
            next_save: Mutex::new(Instant::now()),
        }
    }

    /// Gives the reason if the run stopped early. Either way, results.json is up to date.
    pub fn execute(&self) -> Result<Option<Halt>> {
        self.agent.gateway.add_spending(self.journal.spent());
        let (pending, done): (Vec<&PlannedTask>, Vec<_>) =
            self.selected.iter().partition(|task| self.next_step(&task.id).is_some());
        (self.notify)(Event::Began { pending: pending.len(), total: self.selected.len(), spent: self.journal.spent() });
        // Inputs are not synced to disk, as they can be written again.
        for task in done.iter().filter(|task| !self.folder.has_input(task)) {
            self.folder.save_input(&self.load(task)?, self.agent)?;
        }
        parallel::map(&pending, self.conduct.jobs, |task| {
            if let Err(error) = self.advance(task) {
                self.stop.request(Halt::Failed(format!("{}: {error:#}", task.id)));
            }
        });
        let saved = self.save();
        match self.stop.reason() {
            Some(halt) if self.selected.iter().any(|task| self.next_step(&task.id).is_some()) || saved.is_err() => {
                Ok(Some(halt))
            }
            _ => saved.map(|()| None),
        }
    }

    /// Comes after all else, so that a run killed at the very end is finished, not retried, by `--resume`.
    pub fn mark_finished(&self) -> Result<()> {
        self.journal.append(Entry::Finished)
    }

    fn save(&self) -> Result<()> {
        let records = self.journal.records(&self.settings);
        self.folder.save_results(&records)?;
        (self.notify)(Event::Saved { settings: &self.settings, records: &records });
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

/// A run as its folder has it, finished or not. Takes no lock.
pub fn read(folder: &RunFolder) -> Result<Option<(Settings, Vec<Record>)>> {
    let Some(settings) = folder.settings()?.filter(|_| folder.journal().exists()) else { return Ok(None) };
    let records = journal::History::read(&folder.journal())?.records(&settings);
    Ok(Some((settings, records)))
}
