//! Brings a run that was graded under earlier rules up to today's.

use anyhow::{Result, ensure};

use super::settings::PlannedTask;
use super::{Event, Runner};
use crate::check::{Code, RULES_VERSION};
use crate::support::parallel;

impl Runner<'_> {
    /// The run's own rules change last, so that one which is cut short here starts over.
    pub fn regrade_under_todays_rules(&mut self) -> Result<()> {
        if self.settings.rules < RULES_VERSION {
            let regraded = parallel::map(&self.settings.tasks, self.conduct.jobs, |task| self.regrade(task));
            regraded.into_iter().collect::<Result<()>>()?;
            self.settings.rules = RULES_VERSION;
            self.folder.save_settings(&self.settings)?;
        }
        Ok(())
    }

    fn regrade(&self, planned: &PlannedTask) -> Result<()> {
        let attempts = self.journal.attempts(&planned.id);
        for (launch, earlier) in attempts.iter().flatten().filter_map(|round| round.scored()) {
            let Ok(digest) = launch.submission else { continue };
            let report = self.check(&self.load(planned)?, &self.folder.submission(digest)?);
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
                (self.notify)(Event::Notice { task: &planned.id, message: message.trim_end() });
            }
            self.record_grade(earlier.slot.clone(), &report)?;
        }
        Ok(())
    }
}
