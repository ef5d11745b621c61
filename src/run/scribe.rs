//! Keeps the journal up to date with an agent that is at work, so that `kill -9` loses next to nothing.

use std::time::Duration;

use anyhow::Result;

use super::entry::{Check, Entry, Launch, Slot, gist};
use super::folder::RunFolder;
use super::journal::Journal;
use crate::agent::{Note, Spent};
use crate::check::{Answer, Report};
use crate::support::digest::Digest;

/// Of the files that one launch has checked. Past this only their hashes are kept, or an agent could fill the disk.
const MAX_CHECKED_BYTES: usize = 256 << 20;
const DISK_BLOCK: usize = 4096;

pub(super) struct Scribe<'a> {
    journal: &'a Journal,
    folder: &'a RunFolder,
    slot: &'a Slot,
    /// By the attempt's earlier launches.
    spent_before: Spent,
    on_record: Spent,
    /// The task file as the journal has it.
    file: Digest,
    draft: Option<Digest>,
    checked_bytes: usize,
}

impl<'a> Scribe<'a> {
    pub(crate) fn new(journal: &'a Journal, folder: &'a RunFolder, slot: &'a Slot, file: Digest) -> Self {
        let spent_before = journal.history().task(&slot.task).launches_of(slot.attempt).map(Launch::spent).sum();
        Self { journal, folder, slot, spent_before, on_record: Spent::default(), file, draft: None, checked_bytes: 0 }
    }

    pub(crate) fn take(&mut self, note: Note) -> Result<()> {
        match note {
            Note::Progress { spent, file, amid_answer } => self.progress(spent, file, amid_answer),
            Note::Check { spent, proof, answer, took } => self.check(spent, proof, answer, took),
        }
    }

    fn progress(&mut self, so_far: Spent, file: Option<&[u8]>, amid_answer: bool) -> Result<()> {
        let entry = |draft| Entry::Progressed { slot: self.slot.clone(), so_far, draft, amid_answer };
        if let Some(bytes) = file.filter(|bytes| Digest::of(bytes) != self.file) {
            let draft = self.folder.save_draft(&self.slot.task, bytes)?;
            // The earlier draft goes only once the journal is sure to name the new one.
            self.journal.append(entry(Some(draft)))?;
            self.draft.replace(draft).into_iter().for_each(|old| self.folder.drop_draft(&self.slot.task, old));
            (self.file, self.on_record) = (draft, so_far);
        } else if so_far.usage != self.on_record.usage || self.is_time_stale(so_far.time_secs) {
            self.journal.jot(entry(self.draft))?;
            self.on_record = so_far;
        }
        Ok(())
    }

    /// A kill gives back at most a twentieth of the time used, and a quiet hour takes only 60 lines.
    fn is_time_stale(&self, time_secs: f64) -> bool {
        time_secs - self.on_record.time_secs > (time_secs / 20.0).clamp(1.0, 60.0)
    }

    fn check(&mut self, spent: Spent, proof: &[u8], answer: &Answer, took: Duration) -> Result<()> {
        self.checked_bytes += proof.len().max(DISK_BLOCK);
        let kept = (self.checked_bytes <= MAX_CHECKED_BYTES).then(|| self.folder.save_checked(&self.slot.task, proof));
        let report = answer.report();
        self.journal.jot(Entry::Checked(Check {
            slot: self.slot.clone(),
            so_far: (self.spent_before + spent).into(),
            took_secs: Some(took.as_secs_f64()),
            proof: Digest::of(proof),
            verdict: report.map(|report| report.verdict),
            reasons: report.map(Report::codes).unwrap_or_default(),
            message: report.map(gist).unwrap_or_default(),
            theorems: report.map(|report| report.theorems.clone()).unwrap_or_default(),
        }))?;
        kept.unwrap_or(Ok(()))
    }
}
