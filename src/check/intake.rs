//! The ways into the checker: what the rules decide at once, and what goes on to be judged.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::cache::StepCache;
use super::checker::Checker;
use super::judge::{Case, Searched};
use super::options::Options;
use super::rules::{self, Examined, Import, Refusal};
use super::verdict::{Answer, Code, Reason, Report, TheoremVerdict, Verdict};
use super::{library, sany, standalone};
use crate::audit::Parts;
use crate::sandbox::Isolation;
use crate::suite::{Mode, PROOF_LIBRARIES, Task};
use crate::support::files::{decode_text, read_text};
use crate::tla::lexical::without_comments;
use crate::tla::outline::Outline;
use crate::tla::template::Hole;
use crate::tla::{SourceFile, line_of};
use crate::toolchain::Toolchain;

const MAX_REASONS: usize = 50;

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

/// Whether SANY's first objection is to the submitted text. Most are, and those need no second run of SANY.
fn objects_to_a_region(task: &Task, submission: &[u8], report: &Report) -> bool {
    let (text, objection) = (decode_text(submission), &report.reasons[0]);
    let is_in_the_submission = sany::module_at_fault(&objection.message).is_none_or(|name| name == task.file.module);
    let has_the_line = |region: &Range<usize>| {
        objection.line.is_some_and(|line| (line_of(&text, region.start)..=line_of(&text, region.end)).contains(&line))
    };
    is_in_the_submission && task.template.locate(&text).is_ok_and(|regions| regions.iter().any(has_the_line))
}

/// Bounds the reasons, and gives every theorem a verdict.
pub fn finish(task: &Task, report: Report) -> Report {
    let mut report = bounded(report);
    if report.theorems.is_empty() {
        let ids =
            task.template.holes.iter().filter_map(|hole| if let Hole::Proof(id) = hole { id.clone() } else { None });
        report.theorems = ids.map(|id| TheoremVerdict { id, verdict: report.verdict }).collect();
    }
    report
}

fn bounded(mut report: Report) -> Report {
    report.reasons.sort_by_key(|reason| std::cmp::Reverse(reason.code.verdict()));
    report.reasons.truncate(MAX_REASONS);
    report
}

impl Checker {
    /// Refuses a toolchain that fails its canaries.
    pub fn new(toolchain: Toolchain, isolation: Isolation) -> Result<Self> {
        let (parsed, residents, cores) = Default::default();
        let mut checker = Self { toolchain, isolation, class_archive: None, parsed, residents, cores };
        checker.prepare()?;
        Ok(checker)
    }

    pub fn is_library(toolchain: &Toolchain, module: &str) -> bool {
        library::is_built_in(module) || toolchain.library(module).is_some() || toolchain.parts.is_none()
    }

    pub fn library(&self, module: &str) -> Option<Arc<Outline>> {
        let text = without_comments(&read_text(&self.toolchain.library(module)?).ok()?);
        Some(self.parsed(&SourceFile::new(module, text)).ok()?.outline.clone())
    }

    pub fn check(&self, task: &Task, submission: &[u8], options: &Options, cache: &StepCache) -> Report {
        let (Ok(mut report) | Err(mut report)) = self.with_case(task, submission, options, |case| case.judge(cache));
        // No prover would have made a proof of a task that nobody touched.
        if [&task.file.text, task.file.shown()].map(str::as_bytes).contains(&submission) {
            report.obligations.iter_mut().for_each(|obligation| obligation.lacked_isabelle = false);
        }
        let objection = if report.sany_valid == Some(false) && !objects_to_a_region(task, submission, &report) {
            self.sany_objection(task)
        } else if report.reasons.iter().any(|reason| reason.code == Code::TlapmRejected) {
            self.tlapm_objection(task, options)
        } else {
            None
        };
        // No submission is to blame for what the untouched task has too.
        let broken = |reason: Reason| {
            Report::because(Code::TaskInvalid, format!("the task itself is broken. {}", reason.message))
        };
        finish(task, objection.map_or(report, broken))
    }

    fn tlapm_objection(&self, task: &Task, options: &Options) -> Option<Reason> {
        self.tlapm_reads(task, options)?.cut_short.filter(|reason| reason.code == Code::TlapmRejected)
    }

    /// An error that SANY places in the untouched task. A crash has no place.
    fn sany_objection(&self, task: &Task) -> Option<Reason> {
        let answer = self.parse_module(task.file.clone(), &task.context).ok()?;
        let is_placed = |reason: &&Reason| reason.code == Code::SanyRejected && reason.line.is_some();
        answer.report()?.reasons.iter().find(is_placed).cloned()
    }

    /// The rules and SANY alone.
    pub fn parse(&self, task: &Task, submission: &[u8], options: &Options, cache: &StepCache) -> Answer {
        let parsed = self.with_case(task, submission, options, |case| Ok(case.parse(cache)));
        let parsed = parsed.and_then(|parsed| parsed.map_err(|objection| sany::report(vec![objection])));
        Answer::of(parsed.map_err(|report| finish(task, report)))
    }

    /// Checks every proof of a module that is no task.
    pub fn check_module(
        &self,
        file: &SourceFile,
        context: &[SourceFile],
        options: &Options,
        cache: &StepCache,
    ) -> Report {
        let judged = self
            .with_examined(standalone::examine(&file.text), &file.module, context, options, |case| case.judge(cache));
        let (Ok(report) | Err(report)) = judged;
        bounded(report)
    }

    /// SANY's word on a module that need not be a task.
    pub fn parse_module(&self, file: SourceFile, context: &[SourceFile]) -> Result<Answer> {
        let modules = library::closure(&self.toolchain, file, context)?;
        let parsed = self.with_tools(&Options::default(), |tools| sany::accept(tools, &modules));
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
            Ok(examined) if ends_the_check(task, &examined) => Err(Report::failed(examined.reasons, Vec::new())),
            Ok(examined)
                if let Some(reason) = examined.imports.iter().find_map(|import| self.objection_to(import, task)) =>
            {
                Err(Report::failed(vec![reason], Vec::new()))
            }
            examined => self.with_examined(examined, &task.file.module, &task.context, options, work),
        }
    }

    /// A library's theorems hold of the libraries that it imports, and not of a task's modules of the same names.
    fn objection_to(&self, import: &Import, task: &Task) -> Option<Reason> {
        let name = import.module.as_str();
        // The oldest tasks come with copies of the libraries, and a task's own imports are its author's choice.
        let is_trusted = PROOF_LIBRARIES.contains(&name)
            && (task.mode != Mode::ProofFromScratchModule || library::reaches(&self.toolchain, task, name));
        if self.toolchain.parts.is_none() || is_trusted {
            return None;
        }
        let importer = SourceFile::new(&task.file.module, format!("---- MODULE M ----\nEXTENDS {name}\n===="));
        let why = match library::closure(&self.toolchain, importer, &[]) {
            Err(error) => format!("{error:#}"),
            Ok(modules) => modules[1..].iter().find_map(|needed| self.obstacle(needed, task))?,
        };
        Some(Reason::new(Code::ForbiddenInstance, import.line, format!("{name} cannot be imported: {why}")))
    }

    /// Why a library that imports `needed` cannot be used in `task`.
    fn obstacle(&self, needed: &SourceFile, task: &Task) -> Option<String> {
        let name = needed.module.as_str();
        if task.files().any(|file| file.module == name) && !PROOF_LIBRARIES.contains(&name) {
            return Some(format!("it needs {name}, and the task has a module of that name"));
        }
        self.parsed(needed).err().map(|error| format!("{error:#}"))
    }

    fn with_examined<T>(
        &self,
        examined: Result<Examined, Refusal>,
        name: &str,
        context: &[SourceFile],
        options: &Options,
        work: impl FnOnce(Case) -> Result<T>,
    ) -> Result<T, Report> {
        match examined {
            Err(Refusal::Broken(reason)) => Err(Report::failed(vec![reason], Vec::new())),
            Err(Refusal::Syntax(reason, text)) => {
                Err(self.explain_syntax(reason, SourceFile::new(name, text), context, options))
            }
            Ok(_) if self.toolchain.parts.is_none() => Err(Report::because(
                Code::ProverMissing,
                "this keeps the rules, and --toolchain none can check no more",
            )),
            Ok(examined) => self
                .on_a_core(options, |cores| work(Case::new(self, name, context, &examined, options, cores)?))
                .map_err(|error| Report::because(Code::TaskInvalid, format!("{error:#}"))),
        }
    }

    /// Text that we cannot parse never passes, but SANY says better what is wrong with it.
    fn explain_syntax(
        &self,
        mut reason: Reason,
        main: SourceFile,
        context: &[SourceFile],
        options: &Options,
    ) -> Report {
        let modules = library::closure(&self.toolchain, main, context).ok();
        let objection =
            modules.and_then(|modules| self.with_tools(options, |tools| sany::accept(tools, &modules).err()));
        let rejected = objection.filter(|objection| objection.code == Code::SanyRejected);
        if let Some(objection) = &rejected {
            (reason.line, reason.message) = (objection.line.or(reason.line), objection.message.clone());
        }
        Report { sany_valid: rejected.map(|_| false), ..Report::failed(vec![reason], Vec::new()) }
    }
}
