//! Task + submission → verdict with reasons. One checker serves the grader, the agent and `check`.

mod cache;
mod canary;
mod collisions;
mod failure;
mod isabelle;
mod library;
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
use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::Duration;

use anyhow::{Result, anyhow};

pub use self::cache::StepCache;
pub use self::canary::TRUTHS;
pub use self::prover::{PROVER_COMMAND, prover_main};
use self::rules::{Examined, Refusal};
pub use self::rules::{MAX_SUBMISSION_BYTES, too_large};
pub use self::tools::Cancellation;
use self::tools::Tools;
pub use self::verdict::{
    Code, FIRST_AUDITED_RULES, Obligation, RULES_VERSION, Reason, Report, Route, Status, TheoremVerdict, Verdict,
};
use crate::sandbox::Isolation;
use crate::suite::{Mode, SourceFile, Task};
use crate::support::files::read_text;
use crate::support::parallel;
use crate::tla::lexical::without_comments;
use crate::tla::line_of;
use crate::tla::outline::Outline;
use crate::tla::syntax::{Module, line};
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
    pub sany_only: bool,
    /// Fails whatever the short budgets do not prove. For searching, never for grading.
    pub short_only: bool,
    /// For searching, never for grading: tlapm alone can be fooled.
    pub skip_sany: bool,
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
    outlines: library::Outlines,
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
    Some(finish(task, Report::new(reasons, Vec::new())))
}

/// Among several theorems, only a cheat condemns them all.
fn ends_the_check(task: &Task, examined: &Examined) -> bool {
    examined
        .reasons
        .iter()
        .any(|reason| task.mode != Mode::ProofFromScratchModule || reason.code.verdict() == Verdict::Cheating)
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
        let (outlines, residents) = Default::default();
        let mut checker = Self { toolchain, isolation, class_archive: None, outlines, residents, free_cores };
        checker.prepare()?;
        Ok(checker)
    }

    pub fn is_library(toolchain: &Toolchain, module: &str) -> bool {
        library::is_built_in(module) || toolchain.library(module).is_some() || toolchain.parts.is_none()
    }

    pub fn library(&self, module: &str) -> Option<Arc<Outline>> {
        self.outlines.parse(module, &without_comments(&read_text(&self.toolchain.library(module)?).ok()?)).ok()
    }

    pub fn check(&self, task: &Task, submission: &[u8], options: &Options, cache: &StepCache) -> Report {
        let report = match rules::examine(task, submission) {
            Err(Refusal::Broken(reason)) => Ok(Report::new(vec![reason], Vec::new())),
            Ok(examined) if ends_the_check(task, &examined) => Ok(Report::new(examined.reasons, Vec::new())),
            Ok(_) if self.toolchain.parts.is_none() => {
                Ok(Report::because(Code::ProverMissing, "this keeps the rules, and --toolchain none can check no more"))
            }
            Err(Refusal::Syntax(reason, text)) => {
                self.on_a_core(|| Ok(self.explain_syntax(task, reason, text, options)))
            }
            Ok(examined) => self.on_a_core(|| self.judge(task, &examined, options, cache)),
        };
        let mut report = report.unwrap_or_else(|error| Report::because(Code::TaskInvalid, format!("{error:#}")));
        // No prover would have made a proof of a task that nobody touched.
        if submission == task.file.text.as_bytes() {
            report.obligations.iter_mut().for_each(|obligation| obligation.lacked_isabelle = false);
        }
        finish(task, report)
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

    /// SANY's word on a module that need not be a task.
    pub fn parse(&self, file: SourceFile, context: &[SourceFile]) -> Result<Report> {
        let modules = library::closure(&self.toolchain, (file.module, file.text), context)?;
        let objection = sany::objection(&self.tools(&Options::default(), Vec::new()), &modules);
        let accepted = Report { sany_valid: Some(true), ..Report::new(Vec::new(), Vec::new()) };
        Ok(objection.map_or(accepted, |objection| sany::report(vec![objection])))
    }

    /// Text that we cannot parse never passes, but SANY says better what is wrong with it.
    fn explain_syntax(&self, task: &Task, mut reason: Reason, text: String, options: &Options) -> Report {
        let tools = self.tools(options, options.cancellation.as_deref().into_iter().collect());
        let objection = self.staged_for_sany(task, text).ok().and_then(|modules| sany::objection(&tools, &modules));
        let rejected = objection.filter(|objection| objection.code == Code::SanyRejected);
        if let Some(objection) = &rejected {
            (reason.line, reason.message) = (objection.line.or(reason.line), objection.message.clone());
        }
        Report { sany_valid: rejected.map(|_| false), ..Report::new(vec![reason], Vec::new()) }
    }

    fn judge(&self, task: &Task, examined: &Examined, options: &Options, cache: &StepCache) -> Result<Report> {
        let modules = self.staged_for_sany(task, examined.module.text().to_owned())?;
        let sany_objected = Cancellation::default();
        let tools = self.tools(options, options.cancellation.as_deref().into_iter().chain([&sany_objected]).collect());
        let outlines = LazyLock::new(|| {
            modules[1..].iter().map(|(name, text)| self.outlines.parse(name, text)).collect::<Result<Vec<_>>>()
        });
        let prove = || -> Result<Report> {
            let context = outlines.as_ref().map_err(|error| anyhow!("{error:#}"))?;
            let context: Vec<&Outline> = context.iter().map(Arc::as_ref).collect();
            let lines: Vec<_> = examined
                .regions
                .iter()
                .map(|(_, range)| {
                    line_of(examined.module.text(), range.start)..line_of(examined.module.text(), range.end)
                })
                .collect();
            let prove = |module: &Module| {
                // In a module task each theorem is scored apart, so none may use up another's time.
                *tools.cpu_used.lock().unwrap() = Duration::ZERO;
                let is_submitted = |unit: &crate::tla::syntax::Node| {
                    let start = unit.child_by_field_name("proof").map_or(line(*unit), line);
                    lines.iter().any(|region| region.contains(&start))
                };
                let submitted: Vec<_> = module.units().filter(is_submitted).map(|unit| unit.byte_range()).collect();
                proving::prove(&tools, options, module, &context, &submitted, cache)
            };
            Ok(if task.mode == Mode::ProofFromScratchModule {
                theorems::judge_each(examined, prove)
            } else {
                let (reasons, obligations) = prove(&examined.module);
                Report::new(reasons, obligations)
            })
        };
        if options.skip_sany {
            return prove();
        }
        // Whoever asks for every fault, or for SANY's own word, gets SANY's whole list.
        let foreseen = sany::foreseen_objections(&examined.module);
        if !(foreseen.is_empty() || options.keep_going || options.sany_only) {
            return Ok(sany::report(foreseen));
        }
        // These shortcuts can only accept. An objection comes from a new SANY that has read everything.
        let is_quickly_accepted = || {
            self.residents.accept(&tools, &modules).unwrap_or_else(|| {
                cache.knows_context()
                    && outlines.as_ref().is_ok_and(|context| sany::accepts_slice(&tools, &examined.module, context))
            })
        };
        let objection = || if is_quickly_accepted() { None } else { sany::objection(&tools, &modules) };
        let (objection, proved) = std::thread::scope(|scope| {
            let sany = scope.spawn(|| objection().inspect(|_| sany_objected.cancel()));
            let proved = if options.sany_only { Ok(Report::new(Vec::new(), Vec::new())) } else { prove() };
            (sany.join().expect("SANY's thread does not panic"), proved)
        });
        Ok(match objection {
            Some(reason) => sany::report(vec![reason]),
            None => {
                cache.learn_context();
                Report { sany_valid: Some(true), ..proved? }
            }
        })
    }
}
