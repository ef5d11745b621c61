//! The stages from a submission that keeps the rules to its verdict.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::attempt::Attempt;
use super::cache::StepCache;
use super::checker::Checker;
use super::confirm::Audit;
use super::cores::Share;
use super::library::Parsed;
use super::options::Options;
use super::proving::Proving;
use super::rules::Examined;
use super::sany::{self, Accepted};
use super::theorems;
use super::tools::{Cancellation, Modules, Tools};
use super::verdict::{Obligation, Reason, Report};
use crate::audit::{self, Effort, Parts};
use crate::support::digest::Digest;
use crate::tla::outline::{Outline, Unit, UnitKind};
use crate::tla::piece::Cutter;
use crate::tla::respell::respelled;
use crate::tla::slice::reachable;
use crate::tla::steps::Steps;
use crate::tla::stub::{Stubs, stubs};
use crate::tla::syntax::{Module, Node, line};
use crate::tla::template::{Hole, Region};
use crate::tla::{SourceFile, line_of};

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
    examined: &'a Examined,
    options: &'a Options,
    cores: &'a Share<'a>,
    /// As SANY gets them: the submission, then all that it imports.
    modules: Vec<SourceFile>,
    /// The lines of each region.
    regions: Vec<Range<usize>>,
    /// Those among them that only serve the proofs.
    helpers: Vec<Range<usize>>,
}

/// A module whose every submitted theorem must hold, with its context.
struct Subject<'a> {
    module: &'a Module,
    context: &'a [Arc<Parsed>],
    outline: Outline,
    steps: Steps,
}

/// What SANY has yet to accept.
#[derive(Default)]
struct Unseen {
    /// Those of its leaves.
    scopes: Vec<Digest>,
    /// The modules with only the proofs that lead to those leaves, if that leaves any out.
    lighter: Option<Vec<SourceFile>>,
}

impl<'a> Subject<'a> {
    fn new(module: &'a Module, context: &'a [Arc<Parsed>]) -> Self {
        let outline = Outline::of(module);
        let steps = Steps::of(module, &outline, &context.iter().map(|parsed| &*parsed.outline).collect::<Vec<_>>());
        Self { module, context, outline, steps }
    }

    fn outlines(&self) -> Vec<&Outline> {
        std::iter::once(&self.outline).chain(self.context.iter().map(|parsed| &*parsed.outline)).collect()
    }

    fn modules(&self) -> Vec<&Module> {
        std::iter::once(self.module).chain(self.context.iter().map(|parsed| &parsed.module)).collect()
    }

    /// SANY may not have accepted the text yet, and a stub only saves time, so a failure here leaves none.
    fn cutter_for(&self, leaves: &[usize]) -> Cutter<'_> {
        let (outlines, modules) = (self.outlines(), self.modules());
        let units = leaves.iter().map(|leaf| &self.outline.units[self.steps.unit_of(&self.steps.leaves[*leaf])]);
        let starts: HashSet<usize> = units.map(|unit| unit.range.start).collect();
        let is_root = |module: usize, unit: &Unit| module == 0 && starts.contains(&unit.range.start);
        let reached = reachable(&outlines, is_root, is_root);
        let stubs = audit::on_a_deep_stack(|| stubs(&modules, &outlines, |id| reached[id.module][id.position]));
        Cutter::new(outlines, &self.steps, stubs.ok().and_then(Result::ok).unwrap_or_default())
    }
}

impl<'a> Case<'a> {
    pub fn new(
        checker: &'a Checker,
        name: &str,
        context: &[SourceFile],
        examined: &'a Examined,
        options: &'a Options,
        cores: &'a Share<'a>,
    ) -> Result<Self> {
        let text = examined.module.text();
        let lines = |Region { range, .. }: &Region| line_of(text, range.start)..line_of(text, range.end);
        let regions = examined.regions.iter().map(lines).collect();
        let is_for_helpers = |region: &&Region| examined.is_a_task && region.hole == Hole::Helpers;
        let helpers = examined.regions.iter().filter(is_for_helpers).map(lines).collect();
        let modules = super::library::closure(&checker.toolchain, SourceFile::new(name, text), context)?;
        Ok(Self { checker, examined, options, cores, regions, helpers, modules })
    }

    /// SANY reads the modules while tlapm proves them, and its objection stops tlapm.
    pub fn judge(&self, cache: &StepCache) -> Result<Report> {
        // Whoever asks for every fault gets SANY's whole list.
        let foreseen = sany::foreseen_objections(&self.examined.module);
        if !foreseen.is_empty() && !self.options.keep_going {
            return Ok(sany::report(foreseen));
        }
        let (sany_objected, tools) = (Cancellation::default(), self.tools());
        let tools = tools.also_stopped_by(&sany_objected);
        std::thread::scope(|scope| {
            let sany = scope.spawn(|| self.ask_sany(&tools, cache).inspect_err(|_| sany_objected.cancel()));
            let sany = LazyCell::new(|| sany.join().expect("SANY's thread does not panic"));
            let report = self.context().map(|context| {
                let judge = |module: &Module, cache: &StepCache| {
                    self.judge_module(&tools, module, &context, || sany.clone(), cache)
                };
                match self.examined.scores_each_theorem {
                    true => theorems::judge_each(self.examined, cache, judge),
                    false => judge(&self.examined.module, cache),
                }
            });
            match &*sany {
                Ok(_) => Ok(Report { sany_valid: Some(true), ..report? }),
                Err(objection) => Ok(sany::report(vec![objection.clone()])),
            }
        })
    }

    fn judge_module(
        &self,
        tools: &Tools,
        module: &Module,
        context: &[Arc<Parsed>],
        sany: impl Fn() -> Result<Accepted, Reason>,
        cache: &StepCache,
    ) -> Report {
        // In a module task each theorem is scored apart, so none may use up another's time.
        tools.refund(tools.cpu_used());
        let respelled = respelled(module);
        let subject = Subject::new(respelled.as_ref().unwrap_or(module), context);
        let mut attempt = self.prove(tools, &subject, cache);
        let accepted = match sany() {
            Ok(accepted) => accepted,
            Err(objection) => return Report::failed(vec![objection], Vec::new()),
        };
        if !(attempt.is_clean() || (self.options.keep_going && attempt.has_ended_well())) {
            return attempt.failure(None);
        }
        match self.with_audit(tools, &subject, Parts::default(), |audit| audit.confirm(&mut attempt, cache)) {
            Ok(confirmed) => match attempt.all_proved().zip(confirmed) {
                Some((proved, confirmed)) => Report::pass(accepted, proved, confirmed),
                None => attempt.failure(None),
            },
            Err(reason) => attempt.failure(Some(reason)),
        }
    }

    pub fn search(&self, parts: Option<Parts>) -> Result<Searched> {
        let (tools, context, cache) = (self.tools(), self.context()?, StepCache::default());
        let subject = Subject::new(&self.examined.module, &context);
        let attempt = self.prove(&tools, &subject, &cache);
        let doubts = parts.map(|parts| self.with_audit(&tools, &subject, parts, |audit| audit.doubts(&attempt)));
        let doubts = doubts.transpose().map_err(|reason| anyhow!("{reason}"))?.unwrap_or_default();
        let doubted = doubts.iter().map(|doubt| doubt.place.start().line).collect();
        Ok(Searched { reasons: attempt.reasons(None), obligations: attempt.obligations(), doubted })
    }

    pub fn parse(&self, cache: &StepCache) -> Result<Accepted, Reason> {
        self.ask_sany(&self.tools(), cache)
    }

    fn tools(&self) -> Tools<'a> {
        self.checker.tools(self.options, self.cores)
    }

    fn context(&self) -> Result<Vec<Arc<Parsed>>> {
        self.checker.context_of(&self.modules)
    }

    /// The shortcuts can only accept. An objection comes from a new SANY that has read everything.
    fn ask_sany(&self, tools: &Tools, cache: &StepCache) -> Result<Accepted, Reason> {
        let context = Digest::of_json(&self.modules[1..].iter().map(|file| &file.module).collect::<Vec<_>>());
        let Unseen { scopes, lighter } = self.unseen(cache);
        let modules: &Modules = lighter.as_deref().unwrap_or(&self.modules);
        let on_a_slice =
            || sany::accept_slice(tools, &Module::parse(modules[0].text.as_str()).ok()?, &self.context().ok()?);
        let quickly = match self.checker.residents.accept(tools, modules) {
            Some(is_accepted) => Accepted::by_resident(is_accepted),
            None => cache.is_accepted(context).then(on_a_slice).flatten(),
        };
        let accepted = quickly.map_or_else(|| sany::accept(tools, &self.modules), Ok)?;
        cache.learn_accepted(scopes.into_iter().chain((!cache.is_accepted(context)).then_some(context)));
        Ok(accepted)
    }

    fn unseen(&self, cache: &StepCache) -> Unseen {
        if !cache.is_kept() {
            return Unseen::default();
        }
        let Subject { outline, steps, .. } = Subject::new(&self.examined.module, &[]);
        let unseen: Vec<usize> =
            (0..steps.leaves.len()).filter(|leaf| !cache.is_accepted(steps.leaves[*leaf].scope)).collect();
        let lighter = (unseen.len() < steps.leaves.len()).then(|| {
            let main = Cutter::new(vec![&outline], &steps, Stubs::new()).with_all_units(&unseen).modules;
            [&main, &self.modules[1..]].concat()
        });
        Unseen { scopes: unseen.iter().map(|leaf| steps.leaves[*leaf].scope).collect(), lighter }
    }

    fn is_submitted(&self, unit: Node) -> bool {
        let start = unit.child_by_field_name("proof").map_or(line(unit), line);
        self.regions.iter().any(|region| region.contains(&start))
    }

    fn prove<'s>(&'s self, tools: &'s Tools<'s>, subject: &'s Subject, cache: &'s StepCache) -> Attempt<'s> {
        let steps = &subject.steps;
        let units = subject.module.units().zip(&subject.outline.units);
        // A `USE` acts on the proofs after it, whoever wrote it.
        let is_checked: Vec<bool> =
            units.map(|(node, unit)| unit.kind == UnitKind::UseOrHide || self.is_submitted(node)).collect();
        let leaves = 0..steps.leaves.len();
        let submitted: Vec<usize> = leaves.filter(|leaf| is_checked[steps.unit_of(&steps.leaves[*leaf])]).collect();
        Proving { tools, options: self.options, modules: subject.modules(), steps, cache }
            .prove(&submitted, |fresh| subject.cutter_for(fresh))
    }

    fn with_audit<T>(&self, tools: &Tools, subject: &Subject, parts: Parts, work: impl FnOnce(&Audit) -> T) -> T {
        let modules = subject.modules();
        let most = if self.options.short_only { Effort::Short } else { Effort::Full };
        let parts = Parts { effort: parts.effort.min(most), ..parts };
        let (is_submitted, keep_going) = (|unit: Node| self.is_submitted(unit), self.options.keep_going);
        work(&Audit {
            tools,
            main: modules[0],
            context: &modules[1..],
            is_submitted: &is_submitted,
            helpers: &self.helpers,
            parts,
            keep_going,
        })
    }
}
