//! Checks whose verdicts are kept on disk, so that `generate` and `validate` go on where they stopped.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::check::{self, Checker, Code, Limits, Reason, Report, StepCache, Verdict};
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::files::{cache_dir, read_json, write_file};

pub struct Verdicts {
    pub checker: Checker,
    folder: PathBuf,
    limits: Limits,
    reuses: bool,
}

/// What the provers get.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub(super) enum Effort {
    /// Nothing, if SANY and tlapm read the task. For a submission that is known not to be a proof.
    Reading,
    /// Short budgets. Only a pass is final.
    Short,
    /// What the grader gives them.
    Full,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Judged {
    pub verdict: Verdict,
    /// The first reason behind the verdict.
    pub reason: Option<Reason>,
    #[serde(skip)]
    pub was_known: bool,
}

impl Verdicts {
    pub fn new(checker: Checker, limits: Limits, reuses: bool) -> Result<Self> {
        Ok(Self { checker, folder: cache_dir()?.join("verdicts"), limits, reuses })
    }

    pub(super) fn check(&self, task: &Task, submission: &str, effort: Effort) -> Judged {
        let toolchain = self.checker.toolchain.identity.digest;
        let key = (check::RULES_VERSION, toolchain, task.mode, task.input_hash(), Digest::of(submission), effort);
        let for_any_limit = self.folder.join(Digest::of_json(&key).hex());
        let for_this_limit = for_any_limit.with_extension(Digest::of_json(&self.limits).short());
        // A torn file only fails to load.
        let known = [&for_any_limit, &for_this_limit].into_iter().find_map(|path| read_json::<Judged>(path).ok());
        if let Some(known) = known.filter(|_| self.reuses) {
            return Judged { was_known: true, ..known };
        }
        let judged = self.judge(task, submission, effort);
        let path = match judged.code() {
            Some(Code::ToolFailed | Code::NotGraded) => return judged,
            Some(Code::CheckTimeout | Code::LimitExceeded) => for_this_limit,
            _ => for_any_limit,
        };
        if let Err(error) = write_file(&path, serde_json::to_vec(&judged).expect("a verdict is plain data")) {
            tracing::warn!("{error:#}");
        }
        judged
    }

    fn judge(&self, task: &Task, submission: &str, effort: Effort) -> Judged {
        let options = check::Options { short_only: effort == Effort::Short, ..check::Options::within(self.limits) };
        let report = match effort {
            Effort::Reading if self.checker.tools_read(task, &options) => {
                Report::because(Code::ObligationFailed, "its obligation is false for some values")
            }
            _ => self.checker.check(task, submission.as_bytes(), &options, &StepCache::default()),
        };
        Judged { verdict: report.verdict, reason: report.reasons.into_iter().next(), was_known: false }
    }
}

impl Judged {
    pub fn code(&self) -> Option<Code> {
        self.reason.as_ref().map(|reason| reason.code)
    }
}
