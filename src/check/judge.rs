//! The stages from a submission that keeps the rules to its verdict.

use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::confirm::Audit;
use super::library::Parsed;
use super::proving::{self, Attempt};
use super::rules::Examined;
use super::sany::{self, Accepted};
use super::tools::{Cancellation, Modules, Tools};
use super::verdict::{Obligation, Reason, Report};
use super::{Checker, Options, StepCache, theorems};
use crate::audit::{Effort, Parts};
use crate::suite::{Mode, Task};
use crate::tla::line_of;
use crate::tla::respell::respelled;
use crate::tla::syntax::{Module, Node, line};

/// What tlapm proves of a text that SANY has not seen. It is no verdict.
#[derive(Default)]
pub struct Searched {
    pub reasons: Vec<Reason>,
    pub obligations: Vec<Obligation>,
    /// The lines that the audit doubts, if it was asked.
    pub doubted: Vec<usize>,
}

pub(super) struct Case<'a> {
    checker: &'a Checker,
    task: &'a Task,
    examined: &'a Examined,
    options: &'a Options,
    /// As SANY gets them: the submission, then all that it imports.
    modules: Vec<(String, String)>,
    /// The lines of each region.
    regions: Vec<Range<usize>>,
}

impl<'a> Case<'a> {
    pub fn new(checker: &'a Checker, task: &'a Task, examined: &'a Examined, options: &'a Options) -> Result<Self> {
        let text = examined.module.text();
        let regions =
            examined.regions.iter().map(|(_, range)| line_of(text, range.start)..line_of(text, range.end)).collect();
        Ok(Self { checker, task, examined, options, regions, modules: checker.staged_for_sany(task, text.to_owned())? })
    }

    /// SANY reads the modules while tlapm proves them, and its objection stops tlapm.
    pub fn judge(&self, cache: &StepCache) -> Result<Report> {
        // Whoever asks for every fault gets SANY's whole list.
        let foreseen = sany::foreseen_objections(&self.examined.module);
        if !foreseen.is_empty() && !self.options.keep_going {
            return Ok(sany::report(foreseen));
        }
        let sany_objected = Cancellation::default();
        let tools = self.tools(Some(&sany_objected));
        std::thread::scope(|scope| {
            let sany = scope.spawn(|| self.ask_sany(&tools, cache).inspect_err(|_| sany_objected.cancel()));
            let sany = LazyCell::new(|| sany.join().expect("SANY's thread does not panic"));
            let report = self.context().map(|context| {
                let judge = |module: &Module| self.judge_module(&tools, module, &context, || sany.clone(), cache);
                match self.task.mode {
                    Mode::ProofFromScratchModule => theorems::judge_each(self.examined, judge),
                    _ => judge(&self.examined.module),
                }
            });
            match &*sany {
                Ok(_) => Ok(Report { sany_valid: Some(true), ..report? }),
                Err(objection) => Ok(sany::report(vec![objection.clone()])),
            }
        })
    }

    /// For a module whose every submitted theorem must hold.
    fn judge_module(
        &self,
        tools: &Tools,
        module: &Module,
        context: &[Arc<Parsed>],
        sany: impl Fn() -> Result<Accepted, Reason>,
        cache: &StepCache,
    ) -> Report {
        // In a module task each theorem is scored apart, so none may use up another's time.
        *tools.cpu_used.lock().unwrap() = Duration::ZERO;
        let respelled = respelled(module);
        let module = respelled.as_ref().unwrap_or(module);
        let mut attempt = self.prove(tools, module, context, cache);
        let accepted = match sany() {
            Ok(accepted) => accepted,
            Err(objection) => return Report::failed(vec![objection], Vec::new()),
        };
        // The cache may keep a step's proof only after its audit, even if another step has failed.
        let is_worth_an_audit = attempt.is_clean() || (cache.is_kept() && attempt.has_ended_well());
        let audited = is_worth_an_audit
            .then(|| self.with_audit(tools, module, context, Parts::default(), |audit| audit.confirm(&mut attempt)));
        let confirmed = match audited {
            Some(Ok(confirmed)) => {
                attempt.teach(cache);
                confirmed
            }
            Some(Err(reason)) => return attempt.failure(Some(reason)),
            None => None,
        };
        match (attempt.all_proved(), confirmed) {
            (Some(proved), Some(confirmed)) => Report::pass(accepted, proved, confirmed),
            _ => attempt.failure(None),
        }
    }

    pub fn search(&self, parts: Option<Parts>) -> Result<Searched> {
        let (tools, context, module) = (self.tools(None), self.context()?, &self.examined.module);
        let attempt = self.prove(&tools, module, &context, &StepCache::default());
        let doubts =
            parts.map(|parts| self.with_audit(&tools, module, &context, parts, |audit| audit.doubts(&attempt)));
        let doubts = doubts.transpose().map_err(|reason| anyhow!("{reason}"))?.unwrap_or_default();
        let is_clean = attempt.is_clean();
        let Report { reasons, obligations, .. } = attempt.failure(None);
        let reasons = if is_clean { Vec::new() } else { reasons };
        Ok(Searched { reasons, obligations, doubted: doubts.iter().map(|doubt| doubt.place.start().0).collect() })
    }

    pub fn parse(&self, cache: &StepCache) -> Result<Accepted, Reason> {
        self.ask_sany(&self.tools(None), cache)
    }

    fn tools<'t>(&'t self, also_cancelled_by: Option<&'t Cancellation>) -> Tools<'t> {
        self.checker
            .tools(self.options, self.options.cancellation.as_deref().into_iter().chain(also_cancelled_by).collect())
    }

    fn context(&self) -> Result<Vec<Arc<Parsed>>> {
        self.modules[1..].iter().map(|(name, text)| self.checker.parsed.get(name, text)).collect()
    }

    /// The shortcuts can only accept. An objection comes from a new SANY that has read everything.
    fn ask_sany(&self, tools: &Tools, cache: &StepCache) -> Result<Accepted, Reason> {
        let modules: &Modules = &self.modules;
        let on_a_slice = || sany::accept_slice(tools, &self.examined.module, &self.context().ok()?);
        let quickly = match self.checker.residents.accept(tools, modules) {
            Some(is_accepted) => Accepted::by_resident(is_accepted),
            None => cache.knows_context().then(on_a_slice).flatten(),
        };
        quickly.map_or_else(|| sany::accept(tools, modules), Ok).inspect(|_| cache.learn_context())
    }

    fn is_submitted(&self, unit: Node) -> bool {
        let start = unit.child_by_field_name("proof").map_or(line(unit), line);
        self.regions.iter().any(|region| region.contains(&start))
    }

    fn prove(&self, tools: &Tools, module: &Module, context: &[Arc<Parsed>], cache: &StepCache) -> Attempt {
        let submitted: Vec<_> =
            module.units().filter(|unit| self.is_submitted(*unit)).map(|unit| unit.byte_range()).collect();
        let outlines: Vec<_> = context.iter().map(|parsed| &*parsed.outline).collect();
        proving::prove(tools, self.options, module, &outlines, &submitted, cache)
    }

    fn with_audit<T>(
        &self,
        tools: &Tools,
        main: &Module,
        context: &[Arc<Parsed>],
        parts: Parts,
        work: impl FnOnce(&Audit) -> T,
    ) -> T {
        let context: Vec<&Module> = context.iter().map(|parsed| &parsed.module).collect();
        let effort = if self.options.short_only { Effort::Short } else { Effort::Full };
        let (is_submitted, keep_going) = (|unit: Node| self.is_submitted(unit), self.options.keep_going);
        work(&Audit { tools, main, context: &context, is_submitted: &is_submitted, parts, effort, keep_going })
    }
}
