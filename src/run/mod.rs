//! Keeps the journal, schedules attempts, resumes, shards and submits. Emits timed events; prints nothing.
//!
//! `entry` → `history` → `next` decide what is to be done, and are pure. `runner` does it, and tells the `journal`.

mod entry;
pub mod folder;
mod former;
mod grading;
mod history;
mod journal;
mod launching;
pub mod live;
pub mod merge;
mod next;
mod opening;
mod pacing;
mod pulse;
mod purse;
mod record;
mod regrade;
mod replay;
mod reserve;
mod runner;
mod scribe;
pub mod settings;
pub mod setup;
pub mod shard;
mod shares;
pub mod slurm;
pub mod spend;
mod stop;
#[cfg(test)]
mod tests;
mod trail;

use std::io::{BufRead, Write};

use anyhow::Result;

use self::entry::Entry;
pub use self::entry::{Check, Flags};
use self::folder::RunFolder;
pub use self::opening::{Opened, Resume};
pub use self::pacing::Pacing;
pub use self::record::{Continuation, Graded, Record, Termination, headline};
pub use self::runner::{Conduct, Event, Happening, Runner};
use self::settings::Settings;
pub use self::stop::{Halt, StopSignal};
pub use self::trail::Stretch;

/// A run as its folder has it.
pub struct Stored {
    pub settings: Settings,
    pub flags: Flags,
    history: history::History,
}

impl Stored {
    /// Finished or not. Takes no lock.
    pub fn read(folder: &RunFolder) -> Result<Option<Self>> {
        if !folder.journal().exists() {
            return Ok(None);
        }
        let (history, scan) = journal::read(&folder.journal())?;
        Ok(folder.plan(&history, &scan.damaged)?.map(|(settings, flags)| Self { settings, flags, history }))
    }

    pub fn records(&self) -> Vec<Record> {
        Record::all_of(&self.settings, &self.history)
    }
}

pub fn read(folder: &RunFolder) -> Result<Option<(Settings, Vec<Record>)>> {
    let Some(run) = Stored::read(folder)? else { return Ok(None) };
    let records = run.records();
    Ok(Some((run.settings, records)))
}

/// The launches, checks and grades, without the lines that serve only to resume.
pub fn publish_journal(folder: &RunFolder, out: &mut impl Write) -> Result<()> {
    let publish = |line: journal::Line| match line.entry {
        Entry::Planned { .. } | Entry::Progressed { .. } | Entry::Finished => Ok(()),
        _ => Ok(out.write_all(line.text()?.as_bytes())?),
    };
    journal::scan(&folder.journal(), publish).map(drop)
}

/// The checks that agents asked for, from a run's journal or a bundle's.
pub fn read_checks(journal: impl BufRead, mut visit: impl FnMut(Check)) -> Result<()> {
    let visit = |line: journal::Line| {
        if let Entry::Checked(check) = line.entry {
            visit(check);
        }
        Ok(())
    };
    journal::scan_lines(journal, visit).map(drop)
}
