//! Brings a run that was graded under earlier rules up to today's.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::history::Scored;
use super::opening::record_plan;
use super::runner::Runner;
use super::settings::PlannedTask;
use crate::check::{Code, RULES_VERSION, Verdict};
use crate::support::parallel;

impl Runner<'_> {
    /// The run's own rules change last, so that one which is cut short here starts over.
    pub(crate) fn regrade_under_todays_rules(&mut self) -> Result<()> {
        if self.settings.rules < RULES_VERSION {
            let regraded = parallel::map(&self.settings.tasks, self.conduct.jobs, |task| self.regrade(task));
            regraded.into_iter().collect::<Result<()>>()?;
            self.settings.rules = RULES_VERSION;
            self.conditions = self.settings.conditions_digest();
            record_plan(&self.journal, &self.folder, &self.settings, &self.flags)?;
        }
        Ok(())
    }

    fn regrade(&self, planned: &PlannedTask) -> Result<()> {
        let history = self.journal.history().task(&planned.id).clone();
        for Scored { launch, grade: earlier } in history.rounds().filter_map(|round| round.scored()) {
            let Ok(digest) = launch.submission else { continue };
            let (task, began) = (self.load(planned)?, Instant::now());
            let report = self.check(&task, digest)?.context("grading again was interrupted; pass --resume to go on")?;
            ensure!(
                !report.codes().iter().any(|code| matches!(code, Code::NotGraded | Code::ToolFailed)),
                "cannot grade {} again; pass --resume to go on:\n{}",
                planned.id,
                report.render()
            );
            if report.verdict != earlier.verdict {
                let (rules, codes) =
                    (self.settings.rules, report.codes().iter().map(Code::to_string).collect::<Vec<_>>());
                let message = format!(
                    "was {} under rules {rules}, and is {} {}",
                    earlier.verdict,
                    report.verdict,
                    codes.join(",")
                );
                self.notice(&planned.id, message.trim_end());
            }
            match launch.ending.is_the_models() || report.verdict == Verdict::Pass {
                true => self.record_grade(&task, earlier.slot.clone(), Some(digest), &report, began.elapsed())?,
                // It was cut short, and counted only because it had passed.
                false => self.leave_out(&task, earlier.slot.clone())?,
            }
        }
        Ok(())
    }
}
