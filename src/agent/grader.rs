//! The checker as a run uses it: no fault of the machine ever comes back as a verdict.

use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::check::{self, Answer, Cancellation, Checker, Code, Limits, Report, StepCache, Verdict};
use crate::sandbox::fitness;
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::excerpt;

/// A tool that fails this often on one file, while it works on another, fails because of the file.
const TRIES: u32 = 3;

#[derive(Clone)]
pub struct Grader {
    checker: Arc<Checker>,
    limits: Limits,
    /// Changes if a file of the toolchain does.
    tools: Option<Digest>,
}

impl Grader {
    pub(crate) fn new(checker: Arc<Checker>, limits: Limits) -> Self {
        Self { tools: stamp_of_tools(&checker), checker, limits }
    }

    pub(crate) fn limits(&self) -> Limits {
        self.limits
    }

    /// The report means nothing if `cancellation` has been used.
    pub(crate) fn grade(&self, task: &Task, file: &[u8], cancellation: &Arc<Cancellation>) -> Result<Report> {
        let options = self.options(cancellation);
        self.steadily(
            cancellation,
            || self.checker.check(task, file, &options, &StepCache::default()),
            |report| Some(report),
        )
    }

    /// The same verdict, with less work for the steps that `cache` has seen.
    pub(crate) fn grade_with(&self, task: &Task, file: &[u8], cache: &StepCache) -> Result<Report> {
        let options = check::Options::within(self.limits);
        self.steadily(
            &Cancellation::default(),
            || self.checker.check(task, file, &options, cache),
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
        listener: check::Listener,
    ) -> Result<Answer> {
        // Any other check ends with its first failure.
        let keep_going = query.contains("keep-verifying");
        let options =
            check::Options { keep_going, listener: keep_going.then_some(listener), ..self.options(cancellation) };
        let ask = || match query.contains("sany-only") {
            true => self.checker.parse(task, file, &options, cache),
            false => Answer::Judged(self.checker.check(task, file, &options, cache)),
        };
        self.steadily(cancellation, ask, Answer::report)
    }

    fn options(&self, cancellation: &Arc<Cancellation>) -> check::Options {
        let cancellation = Some(cancellation.clone());
        check::Options { cancellation, ..check::Options::within(self.limits) }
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

fn stamp_of_tools(checker: &Checker) -> Option<Digest> {
    let parts = checker.toolchain.parts.as_ref()?;
    let places = [parts.tlapm.join("bin"), parts.backends().join("bin"), parts.stdlib.clone(), parts.sany.clone()];
    let stamps = places.iter().chain([&parts.community]).map(|place| Digest::of_metadata(place, 1).ok());
    Some(Digest::of_json(&stamps.collect::<Vec<_>>()))
}
