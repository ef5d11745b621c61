//! Grades what a launch left, or leaves its round out.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::entry::{Entry, Grade, Slot};
use super::runner::Runner;
use super::stop::Halt;
use crate::check::{self, Code, Report, Verdict};
use crate::ending::Cause;
use crate::suite::Task;
use crate::suite::likeness::likeness;
use crate::suite::reference::human_proof;
use crate::support::digest::Digest;
use crate::support::files::{decode_text, write_file};
use crate::validate::restated;

/// When this many tasks end in unknown errors and no agent has got anywhere, the set-up is at fault.
const MAX_BLIND_TASKS: usize = 5;

impl Runner<'_> {
    /// `None` if the run was stopped meanwhile: the same signal may have killed a prover.
    pub(super) fn check(&self, task: &Task, submission: Digest) -> Result<Option<Report>> {
        let report = self.grader.grade(task, &self.folder.submission(submission)?, &self.stop.cancellation)?;
        Ok(Some(report).filter(|report| report.verdict == Verdict::Pass || !self.stop.cancellation.is_cancelled()))
    }

    /// Only a pass counts for a launch that was cut short.
    pub(super) fn grade(&self, task: &Task, slot: Slot) -> Result<()> {
        let (launch, began) = (self.last_launch(&slot)?, Instant::now());
        let report = match &launch.submission {
            Ok(digest) => self.check(task, *digest)?,
            Err(reason) => Some(check::finish(task, Report::failed(vec![reason.clone()], Vec::new()))),
        };
        match report {
            Some(report) if report.verdict == Verdict::Pass || launch.ending.is_the_models() => {
                self.record_grade(task, slot, launch.submission.ok(), &report, began.elapsed())
            }
            Some(_) => self.journal.append(Entry::Unproved { slot }),
            None => Ok(()),
        }
    }

    pub(super) fn record_grade(
        &self,
        task: &Task,
        slot: Slot,
        submission: Option<Digest>,
        report: &Report,
        took: Duration,
    ) -> Result<()> {
        if let Some(digest) = submission {
            write_file(&self.place(&slot).join("agent/solution.tla"), self.folder.submission(digest)?)?;
        }
        // A launch whose runner was killed has none yet. No grade waits for it.
        let _ = self.agent.write_transcript(&self.place(&slot).join("agent"));
        self.write_report(&slot, report)?;
        let likeness =
            submission.filter(|_| report.reward() > Some(0.0)).and_then(|digest| self.likeness(task, digest));
        let (took_secs, free_passes) = (Some(took.as_secs_f64()), self.free_passes(task, report));
        let grade = Grade { took_secs, likeness, free_passes, ..Grade::of(slot, submission, report) };
        self.journal.append(Entry::Graded(grade))
    }

    fn free_passes(&self, task: &Task, report: &Report) -> Vec<String> {
        if report.reward() <= Some(0.0) {
            return Vec::new();
        }
        let has_failed = |id: &String| report.theorems.iter().any(|one| one.id == *id && one.verdict != Verdict::Pass);
        restated(&self.agent.checker, task).into_iter().map(|theorem| theorem.id).filter(|id| !has_failed(id)).collect()
    }

    /// No verdict waits for it.
    fn likeness(&self, task: &Task, submission: Digest) -> Option<f64> {
        let libraries = |name: &str| self.agent.checker.library(name);
        let human = human_proof(self.suite, self.suite.entry(&task.id)?, task, &libraries).ok()??;
        likeness(task, &decode_text(&self.folder.submission(submission).ok()?), &human)
    }

    fn write_report(&self, slot: &Slot, report: &Report) -> Result<()> {
        let grading = self.place(slot).join("grading");
        write_file(&grading.join("check.result"), report.render())?;
        write_file(&grading.join("check.json"), serde_json::to_vec(report)?)
    }

    pub(super) fn leave_out(&self, task: &Task, slot: Slot) -> Result<()> {
        let ending = self.last_launch(&slot)?.ending;
        let report = check::finish(task, Report::because(Code::NotGraded, ending.to_string()));
        self.write_report(&slot, &report)?;
        self.journal.append(Entry::LeftOut { slot, theorems: report.theorems.len() })?;
        let is_blind = ending.cause == Cause::Unknown && !self.journal.history().holds_results();
        if is_blind && self.blind_tasks.fetch_add(1, Ordering::Relaxed) + 1 >= MAX_BLIND_TASKS {
            self.stop.request(Halt::after(&ending));
        }
        Ok(())
    }
}
