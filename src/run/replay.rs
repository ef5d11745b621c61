//! The run that `--replay` follows.
//!
//! Of each round, the launch that was graded is replayed, from the file that it started with. Those before it were
//! cut off at moments that no recording can give back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::entry::Slot;
use super::folder::{RunFolder, round_folder};
use super::history::History;
use super::journal;
use super::next::{self, Start};
use super::policy::Policy;

pub(crate) struct Source {
    folder: RunFolder,
    history: History,
}

pub(crate) struct Recorded {
    pub folder: PathBuf,
    pub start: Start,
}

impl Source {
    pub(crate) fn open(run: &Path) -> Result<Self> {
        let folder = RunFolder::new(run);
        let history = journal::read(&folder.journal()).context("--replay takes the --output-dir of a run")?.history;
        Ok(Self { folder, history })
    }

    /// With those that `--resume` added.
    pub(crate) fn attempts(&self, task: &str) -> usize {
        self.history.task(task).counted().count()
    }

    /// Copies the starting file into `replaying`. `None` where the recorded run has no score.
    pub(crate) fn launch(&self, slot: &Slot, policy: &Policy, replaying: &RunFolder) -> Result<Option<Recorded>> {
        let Some(rounds) = self.history.task(&slot.task).counted().nth(slot.attempt - 1) else { return Ok(None) };
        let graded = rounds.get(slot.round).filter(|round| round.scored().is_some());
        let Some((last, cut_short)) = graded.and_then(|round| round.launches.split_last()) else { return Ok(None) };
        let start = next::start(rounds[..slot.round].last(), cut_short, policy);
        if let Some(file) = start.file {
            replaying.save_submission(&self.folder.submission(file)?)?;
        }
        let folder = self.folder.root.join(round_folder(&slot.task, last.slot.attempt, slot.round)).join("agent");
        Ok(Some(Recorded { folder, start }))
    }
}
