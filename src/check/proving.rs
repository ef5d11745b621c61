//! Gets every obligation of a submission decided, with as little work for tlapm as possible.
//!
//! The first run has a sliced context and short budgets, and proves most. The rest are tried again
//! with the whole context and their full budgets, as tlapm alone would have tried them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Range, RangeInclusive};

use super::Options;
pub use super::attempt::Attempt;
use super::cache::{Finding, StepCache};
use super::failure::{explain, is_cpu_limited, needed_prover};
use super::prover::{Budget, Seconds};
use super::sany::stopped;
use super::toolbox::{Trace, Traced, Try, mentioned_line};
use super::tools::{Cancellation, Modules, Tools};
use super::verdict::{Code, Obligation, Reason, Route, Status};
use crate::audit::Record;
use crate::support::parallel;
use crate::tla::outline::{Outline, Unit};
use crate::tla::proof::{Leaf, leaves};
use crate::tla::slice::slice;
use crate::tla::syntax::Module;
use crate::tla::{blank, line_of};
use crate::toolchain::Prover;

/// Each retry pays for reading the context, so their number must not depend on the cores.
const STEPS_PER_RETRY: usize = 4;

/// Names an obligation across runs: its line, and how many on that line came before it.
type Key = (usize, usize);

struct Progress {
    traced: Traced,
    status: Status,
    route: Route,
}

/// The obligations that a retry has decided, and why it ended before the others.
type Retried = (Vec<(Key, Progress)>, Option<Reason>);

struct Proving<'a> {
    tools: &'a Tools<'a>,
    options: &'a Options,
    main: Outline,
    context: &'a [&'a Outline],
    /// The byte ranges of the units that must be proved.
    submitted: &'a [Range<usize>],
    /// Those of the submitted leaves that no earlier check has decided.
    leaves: Vec<Leaf>,
    known: Vec<Leaf>,
    progress: BTreeMap<Key, Progress>,
}

pub fn prove(
    tools: &Tools,
    options: &Options,
    module: &Module,
    context: &[&Outline],
    submitted: &[Range<usize>],
    cache: &StepCache,
) -> Attempt {
    let is_submitted = |leaf: &Leaf| submitted.iter().any(|unit| unit.contains(&leaf.range.start));
    let (known, leaves) = leaves(module).into_iter().filter(is_submitted).partition(|leaf| cache.knows(leaf));
    let (main, progress) = (Outline::of(module), BTreeMap::new());
    let mut proving = Proving { tools, options, main, context, submitted, leaves, known, progress };
    let recalled: Vec<Finding> = proving.known.iter().flat_map(|leaf| cache.recall(leaf)).collect();
    let stop_at = first_failure(&recalled).filter(|_| !options.keep_going).unwrap_or(usize::MAX);
    let decided = proving.first_run().and_then(|()| proving.retry(stop_at));
    proving.conclude(recalled, decided.err())
}

/// The line of the first step that has definitely failed.
fn first_failure(findings: &[Finding]) -> Option<usize> {
    let reasons = findings.iter().filter_map(|(_, reason)| reason.as_ref());
    reasons
        .filter(|reason| matches!(reason.code, Code::ObligationFailed | Code::Unconfirmed))
        .filter_map(|reason| reason.line)
        .min()
}

/// Gives tlapm's trace, and why it is not whole if it is not.
pub fn run_tlapm(
    tools: &Tools,
    modules: &Modules,
    budget: Budget,
    has_seen_enough: impl FnMut(&Trace, u64) -> bool,
) -> Result<(Trace, Option<Reason>), Reason> {
    let (trace, exit) = tools
        .tlapm(modules, budget, has_seen_enough)
        .map_err(|error| tool_failed(format!("cannot run tlapm: {error:#}")))?;
    let mut tries = trace.obligations.values().flat_map(|traced| &traced.tries);
    if let Some(fault) = tries.find_map(|one| one.call.as_ref()?.fault.clone()) {
        return Err(tool_failed(fault));
    }
    let is_whole = trace.announced == Some(trace.obligations.len())
        && trace.obligations.values().all(|traced| !traced.tries.is_empty());
    let complaint = trace.complaint();
    let cut_short = match exit.status {
        _ if exit.stop.is_some() => stopped("tlapm", &exit),
        0 | 10 | 11 | 12 if is_whole => None,
        // tlapm also exits with 0 after a fatal error. It is the machine's if a call to the system has failed.
        0 | 2 | 3 | 10 | 11 | 12
            if !["Unix_error", "Sys_error", "Out of memory"].iter().any(|sign| complaint.contains(sign)) =>
        {
            Some(Reason::new(
                Code::TlapmRejected,
                mentioned_line(&complaint),
                format!("tlapm rejects the file:\n{complaint}"),
            ))
        }
        status => Some(tool_failed(format!("tlapm ended with status {status}: {complaint}"))),
    };
    Ok((trace, cut_short))
}

impl Proving<'_> {
    /// The modules for one run. With `only`, steps that touch none of those lines lose their proofs.
    fn stage(&self, whole_context: bool, only: Option<&BTreeSet<usize>>) -> Vec<(String, String)> {
        let touches = |leaf: &Leaf, lines: &BTreeSet<usize>| lines.range(lines_of(leaf)).next().is_some();
        let skipped =
            self.leaves.iter().filter(|leaf| only.is_some_and(|lines| !touches(leaf, lines))).chain(&self.known);
        let text = blank(&self.main.text, skipped.map(|leaf| leaf.range.clone()));
        // Parsing it again lets the slice drop what only the skipped proofs needed.
        let lighter = Outline::parse(&text).ok().filter(|outline| outline.units.len() == self.main.units.len());
        let main = lighter.as_ref().unwrap_or(&self.main);
        let is_submitted = |unit: &Unit| {
            let index = main.units.partition_point(|other| other.range.start < unit.range.start);
            self.submitted.iter().any(|range| range.start == self.main.units[index].range.start)
        };
        let modules: Vec<&Outline> = std::iter::once(main).chain(self.context.iter().copied()).collect();
        slice(&modules, is_submitted, |_| whole_context)
    }

    fn first_run(&mut self) -> Result<(), Reason> {
        let mut route = if self.options.full { Route::Full } else { Route::Sliced };
        let (mut trace, mut cut_short) =
            run_tlapm(self.tools, &self.stage(self.options.full, None), Budget::Short, |_, _| false)?;
        if route == Route::Sliced && cut_short.as_ref().is_some_and(|reason| reason.code == Code::TlapmRejected) {
            route = Route::Full;
            (trace, cut_short) = run_tlapm(self.tools, &self.stage(true, None), Budget::Short, |_, _| false)?;
        }
        for (key, traced) in keyed(&trace) {
            let status = if traced.proof().is_some() { Status::Proved } else { Status::Undecided };
            self.progress.insert(key, Progress { traced: traced.clone(), status, route });
        }
        // The rules have already looked for missing proofs. This is tlapm's own reading of the text.
        let is_own = |line: &usize| {
            self.submitted.iter().any(|unit| self.lines(unit).contains(line))
                && !self.known.iter().any(|leaf| lines_of(leaf).contains(line))
        };
        let missing = trace.incomplete.iter().copied().find(|line| *line == 0 || is_own(line));
        cut_short
            .or(missing.map(|line| Reason::new(Code::MissingProof, line, "tlapm finds no proof for this step")))
            .map_or(Ok(()), Err)
    }

    fn lines(&self, range: &Range<usize>) -> RangeInclusive<usize> {
        line_of(&self.main.text, range.start)..=line_of(&self.main.text, self.main.text[..range.end].trim_end().len())
    }

    /// Where Zenon was stopped mid-search, it often needs far less time than Z3 takes to give up before it.
    /// This proves only what the full budgets would, and goes on only while it pays.
    fn retry_with_zenon(&mut self, stop_at: usize) {
        const LIMITS: Seconds = Seconds { smt: 0, zenon: 2, other: 0 };
        let was_searching = |one: &Try| {
            one.prover() == Some(Prover::Zenon)
                && one.seconds >= Some(LIMITS.zenon)
                && one.call.as_ref().is_some_and(|call| call.work > Prover::Zenon.short_work())
        };
        let open = self.progress.range(..(stop_at, 0)).filter(|(_, progress)| {
            progress.status == Status::Undecided && progress.traced.tries.iter().skip(1).any(was_searching)
        });
        let mut lines: BTreeSet<usize> = open.map(|((line, _), _)| *line).collect();
        // A lone one is most likely a wrong step.
        while lines.len() > 1
            && let Ok((mut decided, _)) = self.retry_batch(LIMITS, &lines, &Cancellation::default())
        {
            decided.iter().for_each(|((line, _), _)| _ = lines.remove(line));
            decided.retain(|(_, progress)| progress.status == Status::Proved);
            if decided.is_empty() {
                break;
            }
            self.progress.extend(decided);
        }
    }

    /// Leaves the lines from `stop_at` on as they are.
    fn retry(&mut self, stop_at: usize) -> Result<(), Reason> {
        if !self.options.short_only {
            self.retry_with_zenon(stop_at);
        }
        let mut groups: BTreeMap<Seconds, BTreeSet<usize>> = BTreeMap::new();
        let mut limits: BTreeMap<usize, Seconds> = BTreeMap::new();
        for ((line, _), progress) in
            self.progress.range_mut(..(stop_at, 0)).filter(|(_, progress)| progress.status == Status::Undecided)
        {
            if self.options.short_only || progress.traced.tries.iter().all(|one| one.missing_prover().is_some()) {
                progress.status = Status::Failed;
            } else {
                widen(limits.entry(*line).or_default(), &progress.traced);
            }
        }
        for (line, seconds) in limits {
            groups.entry(seconds).or_default().insert(line);
        }
        let share = |(seconds, lines): (Seconds, BTreeSet<usize>)| {
            let lines: Vec<usize> = lines.into_iter().collect();
            lines.chunks(STEPS_PER_RETRY).map(|lines| (seconds, lines.iter().copied().collect())).collect::<Vec<_>>()
        };
        let batches: Vec<(Seconds, BTreeSet<usize>)> = groups.into_iter().flat_map(share).collect();
        let failed = Cancellation::default();
        let results =
            parallel::map(&batches, self.options.shards, |(seconds, lines)| self.retry_batch(*seconds, lines, &failed));
        let mut first_problem = None;
        for result in results {
            match result {
                Ok((decided, problem)) => {
                    self.progress.extend(decided);
                    first_problem = first_problem.or(problem);
                }
                Err(problem) => first_problem = first_problem.or(Some(problem)),
            }
        }
        first_problem.map_or(Ok(()), Err)
    }

    /// `failed` is set by the first definite failure, which is all that a verdict needs.
    fn retry_batch(&self, seconds: Seconds, lines: &BTreeSet<usize>, failed: &Cancellation) -> Result<Retried, Reason> {
        if failed.is_cancelled() {
            return Ok((Vec::new(), None));
        }
        let is_open = |key: &Key| {
            lines.contains(&key.0)
                && self.progress.get(key).is_some_and(|progress| progress.status == Status::Undecided)
        };
        // The short run has shown how many provers tlapm will try.
        let is_lost = |key: &Key, traced: &Traced| {
            traced.proof().is_none() && traced.tries.len() >= self.progress[key].traced.tries.len()
        };
        let mut keys = HashMap::new();
        let has_seen_enough = |trace: &Trace, id: u64| {
            if keys.is_empty() {
                keys = trace.obligations.keys().copied().zip(keyed(trace).map(|(key, _)| key)).collect();
            }
            let traced = &trace.obligations[&id];
            if !self.options.keep_going
                && keys.get(&id).is_some_and(|key| is_open(key) && is_lost(key, traced))
                && needed_prover(traced).is_none()
            {
                failed.cancel();
            }
            failed.is_cancelled()
        };
        let placed = |line: &usize| self.leaves.iter().any(|leaf| lines_of(leaf).contains(line));
        let modules = self.stage(true, lines.iter().all(placed).then_some(lines));
        let (trace, cut_short) = run_tlapm(self.tools, &modules, Budget::Full(seconds), has_seen_enough)?;
        if cut_short.is_none() && !self.lines_up(&trace, lines) {
            return Err(tool_failed("tlapm found other obligations on a second reading of the same steps".into()));
        }
        let decided = keyed(&trace)
            .filter(|(key, traced)| is_open(key) && (traced.proof().is_some() || is_lost(key, traced)))
            .map(|(key, traced)| {
                let status = if traced.proof().is_some() { Status::Proved } else { Status::Failed };
                (key, Progress { traced: traced.clone(), status, route: Route::Full })
            });
        Ok((decided.collect(), cut_short.filter(|_| !failed.is_cancelled())))
    }

    /// Whether `trace` has as many obligations on each of `lines` as the first run had.
    fn lines_up(&self, trace: &Trace, lines: &BTreeSet<usize>) -> bool {
        let found: BTreeSet<Key> = keyed(trace).map(|(key, _)| key).filter(|key| lines.contains(&key.0)).collect();
        found.iter().eq(self.progress.keys().filter(|key| lines.contains(&key.0)))
    }

    fn conclude(self, recalled: Vec<Finding>, cut_short: Option<Reason>) -> Attempt {
        let mut findings: Vec<Finding> = self.progress.values().map(Progress::finding).chain(recalled).collect();
        findings.sort_by_key(|(obligation, _)| (obligation.line, obligation.column));
        let mut records: Vec<Record> = self.progress.values().filter_map(Progress::record).collect();
        records.sort_by_key(|record| record.place);
        let is_submitted = |unit: &&Unit| self.submitted.iter().any(|range| range.start == unit.range.start);
        let theorems = self.main.units.iter().filter(|unit| unit.proof.is_some()).filter(is_submitted);
        let theorems = theorems.map(|theorem| self.lines(&theorem.range)).collect();
        Attempt { findings, records, cut_short, tried: self.leaves, known: self.known, theorems }
    }
}

impl Progress {
    fn record(&self) -> Option<Record> {
        let proof = self.traced.proof()?;
        let call = proof.call.clone().unwrap_or_default();
        Some(Record {
            place: (self.traced.line, self.traced.column),
            prover: proof.prover(),
            tactic: proof.tactic.clone(),
            seconds: proof.seconds,
            work: call.work,
            atoms: call.atoms,
        })
    }

    fn finding(&self) -> Finding {
        let proof = self.traced.proof();
        let obligation = Obligation {
            line: self.traced.line,
            column: self.traced.column,
            status: self.status,
            prover: proof.map(|one| one.method.clone()),
            path: self.route,
            work: proof.and_then(|one| one.call.as_ref()?.work),
            cpu_limited: self.status == Status::Failed && is_cpu_limited(&self.traced),
            lacked_isabelle: self.status == Status::Failed
                && self.traced.tries.iter().any(|one| one.missing_prover() == Some(Prover::Isabelle)),
            text: Some(self.traced.text.clone()).filter(|text| proof.is_none() && !text.is_empty()),
        };
        (obligation, (self.status == Status::Failed).then(|| explain(&self.traced)))
    }
}

fn tool_failed(message: String) -> Reason {
    Reason::new(Code::ToolFailed, None, message)
}

fn lines_of(leaf: &Leaf) -> RangeInclusive<usize> {
    leaf.span.start().0..=leaf.span.end().0
}

fn keyed(trace: &Trace) -> impl Iterator<Item = (Key, &Traced)> {
    let mut seen: HashMap<usize, usize> = HashMap::new();
    trace.obligations.values().map(move |traced| {
        ((traced.line, *seen.entry(traced.line).and_modify(|count| *count += 1).or_default()), traced)
    })
}

fn widen(limits: &mut Seconds, traced: &Traced) {
    for one in &traced.tries {
        let limit = limits.of(one.prover());
        *limit = one.seconds.unwrap_or(0).max(*limit);
    }
}
