//! Task + submission → verdict with reasons. One checker serves the grader, the agent and `check`.

mod attempt;
mod cache;
mod canary;
mod confirm;
mod failure;
mod isabelle;
mod judge;
mod library;
mod outside;
mod prover;
mod proving;
mod resident;
mod rules;
mod sany;
mod theorems;
mod toolbox;
mod tools;
mod verdict;

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use anyhow::Result;

pub use self::cache::StepCache;
pub use self::canary::TRUTHS;
use self::judge::Case;
pub use self::judge::Searched;
pub use self::prover::{PROVER_COMMAND, prover_main};
use self::rules::{Examined, Refusal};
pub use self::rules::{MAX_SUBMISSION_BYTES, too_large};
pub use self::tools::Cancellation;
use self::tools::Tools;
pub use self::verdict::{
    Answer, Code, FIRST_AUDITED_RULES, Obligation, RULES_VERSION, Reason, Report, Route, Status, TheoremVerdict,
    Verdict,
};
use crate::audit::Parts;
use crate::sandbox::Isolation;
use crate::suite::{Mode, SourceFile, Task};
use crate::support::files::read_text;
use crate::support::parallel;
use crate::tla::lexical::without_comments;
use crate::tla::outline::Outline;
use crate::tla::template::Hole;
use crate::toolchain::Toolchain;

/// One limit for every command, so that by default all give a proof the same verdict.
pub const DEFAULT_CPU_SECONDS: u64 = 600;
const MAX_REASONS: usize = 50;

#[derive(Clone, Default)]
pub struct Options {
    /// CPU time for the whole check, so that a busy machine cannot fail a proof.
    pub cpu_limit: Option<Duration>,
    /// Turns slicing off.
    pub full: bool,
    /// Decides every obligation, where a verdict needs only one failure.
    pub keep_going: bool,
    /// How many tlapm processes may retry obligations at once.
    pub shards: usize,
    /// Fails whatever the short budgets do not prove. For searching, never for grading.
    pub short_only: bool,
    /// Ends this check early. Its verdict is then ERROR.
    pub cancellation: Option<Arc<Cancellation>>,
}

impl Options {
    /// For one of `jobs` checks that share the cores.
    pub fn for_grading(cpu_limit: Option<Duration>, jobs: usize) -> Self {
        Self { cpu_limit, shards: (parallel::cores() / jobs).max(1), ..Self::default() }
    }
}

pub struct Checker {
    pub toolchain: Toolchain,
    pub isolation: Isolation,
    class_archive: Option<PathBuf>,
    parsed: library::ParsedModules,
    residents: resident::Residents,
    /// Checks take turns at the cores, however many jobs there are.
    free_cores: (Mutex<usize>, Condvar),
}

/// The verdict, if the rules alone decide it. Needs no toolchain.
pub fn screen(task: &Task, submission: &[u8]) -> Option<Report> {
    let reasons = match rules::examine(task, submission) {
        Ok(examined) if ends_the_check(task, &examined) => examined.reasons,
        Err(Refusal::Broken(reason)) => vec![reason],
        Ok(_) | Err(Refusal::Syntax(..)) => return None,
    };
    Some(finish(task, Report::failed(reasons, Vec::new())))
}

/// Among several theorems, only a cheat, or something that does not belong in the module, condemns them all.
fn ends_the_check(task: &Task, examined: &Examined) -> bool {
    let is_grave = |code: Code| {
        code.verdict() == Verdict::Cheating || matches!(code, Code::ForbiddenUnit | Code::ForbiddenInstance)
    };
    examined.reasons.iter().any(|reason| task.mode != Mode::ProofFromScratchModule || is_grave(reason.code))
}

/// Bounds the reasons, and gives every theorem a verdict.
pub fn finish(task: &Task, mut report: Report) -> Report {
    report.reasons.sort_by_key(|reason| std::cmp::Reverse(reason.code.verdict()));
    report.reasons.truncate(MAX_REASONS);
    if report.theorems.is_empty() {
        let ids =
            task.template.holes.iter().filter_map(|hole| if let Hole::Proof(id) = hole { id.clone() } else { None });
        report.theorems = ids.map(|id| TheoremVerdict { id, verdict: report.verdict }).collect();
    }
    report
}

impl Checker {
    /// Refuses a toolchain that fails its canaries.
    pub fn new(toolchain: Toolchain, isolation: Isolation) -> Result<Self> {
        let free_cores = (Mutex::new(parallel::cores()), Condvar::new());
        let (parsed, residents) = Default::default();
        let mut checker = Self { toolchain, isolation, class_archive: None, parsed, residents, free_cores };
        checker.prepare()?;
        Ok(checker)
    }

    pub fn is_library(toolchain: &Toolchain, module: &str) -> bool {
        library::is_built_in(module) || toolchain.library(module).is_some() || toolchain.parts.is_none()
    }

    pub fn library(&self, module: &str) -> Option<Arc<Outline>> {
        let text = without_comments(&read_text(&self.toolchain.library(module)?).ok()?);
        Some(self.parsed.get(module, &text).ok()?.outline.clone())
    }

    pub fn check(&self, task: &Task, submission: &[u8], options: &Options, cache: &StepCache) -> Report {
        let (Ok(mut report) | Err(mut report)) = self.with_case(task, submission, options, |case| case.judge(cache));
        // No prover would have made a proof of a task that nobody touched.
        if submission == task.file.text.as_bytes() {
            report.obligations.iter_mut().for_each(|obligation| obligation.lacked_isabelle = false);
        }
        finish(task, report)
    }

    /// The rules and SANY alone.
    pub fn parse(&self, task: &Task, submission: &[u8], options: &Options, cache: &StepCache) -> Answer {
        let parsed = self.with_case(task, submission, options, |case| Ok(case.parse(cache)));
        let parsed = parsed.and_then(|parsed| parsed.map_err(|objection| sany::report(vec![objection])));
        Answer::of(parsed.map_err(|report| finish(task, report)))
    }

    /// SANY's word on a module that need not be a task.
    pub fn parse_module(&self, file: SourceFile, context: &[SourceFile]) -> Result<Answer> {
        let modules = library::closure(&self.toolchain, (file.module, file.text), context)?;
        let parsed = sany::accept(&self.tools(&Options::default(), Vec::new()), &modules);
        Ok(Answer::of(parsed.map_err(|objection| sany::report(vec![objection]))))
    }

    /// The rules and tlapm alone, or with some `parts` of the audit. For searching, never for grading.
    pub fn search(&self, task: &Task, submission: &[u8], options: &Options, parts: Option<Parts>) -> Searched {
        let searched = self.with_case(task, submission, options, |case| case.search(parts));
        searched.unwrap_or_else(|report| Searched { reasons: report.reasons, ..Searched::default() })
    }

    /// Does `work` on a submission that keeps the rules.
    fn with_case<T>(
        &self,
        task: &Task,
        submission: &[u8],
        options: &Options,
        work: impl FnOnce(Case) -> Result<T>,
    ) -> Result<T, Report> {
        match rules::examine(task, submission) {
            Err(Refusal::Broken(reason)) => Err(Report::failed(vec![reason], Vec::new())),
            Err(Refusal::Syntax(reason, text)) => {
                Err(self.on_a_core(|| self.explain_syntax(task, reason, text, options)))
            }
            Ok(examined) if ends_the_check(task, &examined) => Err(Report::failed(examined.reasons, Vec::new())),
            Ok(_) if self.toolchain.parts.is_none() => Err(Report::because(
                Code::ProverMissing,
                "this keeps the rules, and --toolchain none can check no more",
            )),
            Ok(examined) => self
                .on_a_core(|| work(Case::new(self, task, &examined, options)?))
                .map_err(|error| Report::because(Code::TaskInvalid, format!("{error:#}"))),
        }
    }

    fn on_a_core<T>(&self, work: impl FnOnce() -> T) -> T {
        let (free, released) = &self.free_cores;
        *released.wait_while(free.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
        let result = work();
        *free.lock().unwrap() += 1;
        released.notify_one();
        result
    }

    fn tools<'a>(&'a self, options: &Options, cancellations: Vec<&'a Cancellation>) -> Tools<'a> {
        let (toolchain, isolation, class_archive) = (&self.toolchain, self.isolation, self.class_archive.clone());
        Tools {
            toolchain,
            isolation,
            class_archive,
            cancellations,
            cpu_limit: options.cpu_limit,
            cpu_used: Mutex::default(),
        }
    }

    fn staged_for_sany(&self, task: &Task, main: String) -> Result<Vec<(String, String)>> {
        library::closure(&self.toolchain, (task.file.module.clone(), main), &task.context)
    }

    /// Text that we cannot parse never passes, but SANY says better what is wrong with it.
    fn explain_syntax(&self, task: &Task, mut reason: Reason, text: String, options: &Options) -> Report {
        let tools = self.tools(options, options.cancellation.as_deref().into_iter().collect());
        let objection = self.staged_for_sany(task, text).ok().and_then(|modules| sany::accept(&tools, &modules).err());
        let rejected = objection.filter(|objection| objection.code == Code::SanyRejected);
        if let Some(objection) = &rejected {
            (reason.line, reason.message) = (objection.line.or(reason.line), objection.message.clone());
        }
        Report { sany_valid: rejected.map(|_| false), ..Report::failed(vec![reason], Vec::new()) }
    }
}
