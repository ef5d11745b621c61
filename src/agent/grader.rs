//! The checker as a run uses it: no fault of the machine ever comes back as a verdict.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::check::{self, Answer, Cancellation, Checker, Code, Report, StepCache, Verdict};
use crate::sandbox::fitness;
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::excerpt;

/// A tool that fails this often on one file, while it works on another, fails because of the file.
const TRIES: u32 = 3;

#[derive(Clone)]
pub struct Grader {
    checker: Arc<Checker>,
    cpu_limit: Option<Duration>,
    jobs: usize,
    /// Changes if a file of the toolchain does.
    tools: Option<Digest>,
}

impl Grader {
    pub fn new(checker: Arc<Checker>, cpu_limit: Option<Duration>, jobs: usize) -> Self {
        Self { tools: stamp_of_tools(&checker), checker, cpu_limit, jobs }
    }

    pub fn cpu_limit(&self) -> Option<Duration> {
        self.cpu_limit
    }

    /// The report means nothing if `cancellation` has been used.
    pub fn grade(&self, task: &Task, file: &[u8], cancellation: &Arc<Cancellation>) -> Result<Report> {
        let options = self.options(cancellation);
        self.steadily(
            cancellation,
            || self.checker.check(task, file, &options, &StepCache::default()),
            |report| Some(report),
        )
    }

    /// For `check_proof_bin`, whose flags are in `query`.
    pub(super) fn advise(
        &self,
        task: &Task,
        file: &[u8],
        query: &str,
        cache: &StepCache,
        cancellation: &Arc<Cancellation>,
    ) -> Result<Answer> {
        let options = check::Options { keep_going: query.contains("keep-verifying"), ..self.options(cancellation) };
        let ask = || match query.contains("sany-only") {
            true => self.checker.parse(task, file, &options, cache),
            false => Answer::Judged(self.checker.check(task, file, &options, cache)),
        };
        match self.steadily(cancellation, ask, Answer::report)? {
            // Cached steps cost no time, so only the grader's own check shows that a proof fits the limit.
            Answer::Judged(report) if report.verdict == Verdict::Pass && has_cached_steps(&report) => {
                self.grade(task, file, cancellation).map(Answer::Judged)
            }
            answer => Ok(answer),
        }
    }

    fn options(&self, cancellation: &Arc<Cancellation>) -> check::Options {
        let cancellation = Some(cancellation.clone());
        check::Options { cancellation, ..check::Options::for_grading(self.cpu_limit, self.jobs) }
    }

    fn steadily<T>(
        &self,
        cancellation: &Cancellation,
        check: impl Fn() -> T,
        report_in: fn(&T) -> Option<&Report>,
    ) -> Result<T> {
        let mut tries = 0;
        loop {
            let found = check();
            let failure = report_in(&found).filter(|report| report.verdict != Verdict::Pass);
            let Some(codes) = failure.filter(|_| !cancellation.is_cancelled()).map(Report::codes) else {
                return Ok(found);
            };
            self.confirm_the_machine()?;
            tries += 1;
            let was_killed = codes.contains(&Code::NotGraded);
            ensure!(!was_killed || tries < TRIES, "something outside keeps stopping the checker's tools");
            if !(was_killed || codes.contains(&Code::ToolFailed)) || tries == TRIES {
                return Ok(found);
            }
            self.confirm_the_tools()?;
        }
    }

    pub(super) fn confirm_the_machine(&self) -> Result<()> {
        fitness::confirm()?;
        ensure!(stamp_of_tools(&self.checker) == self.tools, "the toolchain's files were removed or changed");
        Ok(())
    }

    fn confirm_the_tools(&self) -> Result<()> {
        let control = self.checker.try_theorem("\\A n \\in Nat : n + 1 > n", "OBVIOUS", false)?;
        let why = control.reasons.first().map(|reason| excerpt(&reason.message, 600)).unwrap_or_default();
        ensure!(control.verdict == Verdict::Pass, "the checker has stopped working: {why}");
        Ok(())
    }
}

fn has_cached_steps(report: &Report) -> bool {
    report.obligations.iter().any(|obligation| obligation.path == check::Route::Cached)
}

fn stamp_of_tools(checker: &Checker) -> Option<Digest> {
    let parts = checker.toolchain.parts.as_ref()?;
    let places = [parts.tlapm.join("bin"), parts.backends().join("bin"), parts.stdlib.clone(), parts.sany.clone()];
    let stamps = places.iter().chain([&parts.community]).map(|place| Digest::of_metadata(place, 1).ok());
    Some(Digest::of_json(&stamps.collect::<Vec<_>>()))
}
