//! Reads a run back from its folder.

use std::io::{BufRead, Write};

use anyhow::Result;

use super::entry::{Check, Entry, Flags};
use super::folder::RunFolder;
use super::history::{History, Plan};
use super::journal::{self, Contents};
use super::next;
use super::opening::Resume;
use super::planned::PlannedTask;
use super::policy::Policy;
use super::record::Record;
use super::settings::Settings;

/// A run as its folder has it.
pub(crate) struct Stored {
    pub settings: Settings,
    pub flags: Flags,
    pub(super) history: History,
}

impl Stored {
    /// Finished or not. Takes no lock.
    pub(crate) fn read(folder: &RunFolder) -> Result<Option<Self>> {
        if !folder.journal().exists() {
            return Ok(None);
        }
        let Contents { history, scan } = journal::read(&folder.journal())?;
        Ok(folder.plan(&history, &scan.damaged)?.map(|Plan { settings, flags }| Self { settings, flags, history }))
    }

    pub(crate) fn records(&self) -> Vec<Record> {
        Record::all_of(&self.settings, &self.history)
    }

    /// Those of `tasks` that resuming would work on.
    pub(super) fn due(mut self, mut tasks: Vec<PlannedTask>, attempts: u32, resume: Resume) -> Vec<PlannedTask> {
        if resume.tries_again(&self.history, &self.settings) {
            self.history.apply(Entry::Began { pass: self.history.pass + 1, tasks: None });
        }
        let policy = Policy::of(&Settings { attempts, ..self.settings });
        tasks.retain(|task| next::next_step(&task.id, self.history.task(&task.id), &policy).is_some());
        tasks
    }

    /// The command line that would make the run again.
    pub(crate) fn flags_to_resume(&self) -> Flags {
        let mut flags = implied_by(&self.settings);
        flags.extend(self.flags.clone());
        flags
    }
}

/// Format 1 keeps no flags, and a later release may have other defaults.
fn implied_by(settings: &Settings) -> Flags {
    let valued = [
        ("mode", Some(settings.mode.to_string())),
        ("backend", Some(settings.backend.to_string())),
        ("model", settings.model.clone()),
        ("reasoning-effort", settings.reasoning_effort.clone()),
        ("max-output-tokens", settings.max_output_tokens.map(|tokens| tokens.to_string())),
        ("timeout", Some(settings.timeout_secs.to_string())),
        ("check-timeout", Some(settings.check_timeout_secs.to_string())),
        ("check-cpus", settings.check_cpus.map(|cpus| cpus.to_string())),
        ("check-memory", settings.check_memory_bytes.map(|bytes| bytes.to_string())),
        ("attempts", Some(settings.attempts.to_string())),
        ("max-continuations", Some(settings.max_continuations.to_string())),
        ("shard", settings.shard.map(|shard| format!("{}/{}", shard.index, shard.count))),
    ];
    let mut flags: Flags = valued.into_iter().filter_map(|(name, value)| Some((name.into(), vec![value?]))).collect();
    if !settings.allowed_hosts.is_empty() {
        flags.insert("allow-host".into(), settings.allowed_hosts.clone());
    }
    if settings.model.is_some() && settings.price.is_none() {
        flags.insert("allow-unpriced-model".into(), Vec::new());
    }
    flags
}

/// What `run.json` and `results.json` would hold now.
pub(crate) struct Results {
    pub settings: Settings,
    pub records: Vec<Record>,
}

pub(crate) fn read(folder: &RunFolder) -> Result<Option<Results>> {
    let Some(run) = Stored::read(folder)? else { return Ok(None) };
    let records = run.records();
    Ok(Some(Results { settings: run.settings, records }))
}

/// The launches, checks and grades, without the lines that serve only to resume.
pub(crate) fn publish_journal(folder: &RunFolder, out: &mut impl Write) -> Result<()> {
    let publish = |line: journal::Line| match line.entry {
        Entry::Planned { .. } | Entry::Progressed { .. } | Entry::Finished => Ok(()),
        _ => Ok(out.write_all(line.text()?.as_bytes())?),
    };
    journal::scan(&folder.journal(), publish).map(drop)
}

/// The checks that agents asked for, from a run's journal or a bundle's.
pub(crate) fn read_checks(journal: impl BufRead, mut visit: impl FnMut(Check)) -> Result<()> {
    let visit = |line: journal::Line| {
        if let Entry::Checked(check) = line.entry {
            visit(check);
        }
        Ok(())
    };
    journal::scan_lines(journal, visit).map(drop)
}
