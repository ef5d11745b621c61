//! One run of tlapm on one piece, read leaf by leaf.

use std::time::Duration;

use super::decision::{Decision, Finding};
use super::failure::{explain, is_cpu_limited, tried};
use super::prover::Budget;
use super::sany::stopped;
use super::toolbox::{Trace, Traced, mentioned_line};
use super::tools::{Ended, Modules, Tools};
use super::verdict::{Code, Obligation, Reason, Route, Status};
use super::wrappers;
use crate::audit::Record;
use crate::tla::piece::{Cutter, Extent};
use crate::tla::steps::{LeafKind, Steps};
use crate::toolchain::Prover;

#[derive(Clone, Copy)]
pub struct Round<'a> {
    pub tools: &'a Tools<'a>,
    pub steps: &'a Steps,
    pub cutter: &'a Cutter<'a>,
}

pub struct Tried {
    /// One for each leaf of the piece.
    pub leaves: Vec<TriedLeaf>,
    pub cpu: Duration,
    pub cut_short: Option<Reason>,
}

pub struct TriedLeaf {
    pub leaf: usize,
    /// In tlapm's order, which is the same in every run.
    pub obligations: Vec<Progress>,
    /// tlapm has gone on to a later leaf, so it has listed all of this one's obligations.
    pub is_followed: bool,
    /// How it was tried again depends on all that is in its scope.
    pub was_retried: bool,
}

pub struct Progress {
    pub traced: Traced,
    pub standing: Standing,
    pub route: Route,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Open,
    Proved,
    /// The provers have had all that they get.
    Failed,
    /// It has a countermodel, so no prover got its full budget.
    Refuted,
}

pub struct Ran {
    pub trace: Trace,
    pub cpu: Duration,
    /// Why the trace is not whole, if it is not.
    pub cut_short: Option<Reason>,
}

/// tlapm skips the obligations before `first_line`.
pub fn run_tlapm(tools: &Tools, modules: &Modules, budget: Budget, first_line: usize) -> Result<Ran, Reason> {
    let ran = run_once(tools, modules, budget, first_line)?;
    if !wrappers::are_missed(&ran.trace) {
        return Ok(ran);
    }
    let again = run_once(tools, &wrappers::added_to(modules), budget, first_line)?;
    Ok(Ran { cpu: ran.cpu + again.cpu, ..again })
}

fn run_once(tools: &Tools, modules: &Modules, budget: Budget, first_line: usize) -> Result<Ran, Reason> {
    let Ended { printed: trace, exit } = tools
        .tlapm(modules, budget, first_line)
        .map_err(|error| tool_failed(format!("cannot run tlapm: {error:#}")))?;
    let mut tries = trace.obligations.values().flat_map(|traced| &traced.tries);
    if let Some(fault) = tries.find_map(|one| one.call.as_ref()?.fault.clone()).filter(|_| exit.stop.is_none()) {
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
            let message = format!("tlapm rejects the file:\n{complaint}");
            Some(Reason::new(Code::TlapmRejected, mentioned_line(&complaint), message))
        }
        status => Some(tool_failed(format!("tlapm ended with status {status}: {complaint}"))),
    };
    Ok(Ran { trace, cpu: exit.cpu, cut_short })
}

pub fn tool_failed(message: String) -> Reason {
    Reason::new(Code::ToolFailed, None, message)
}

impl Round<'_> {
    pub fn run(&self, leaves: &[usize], extent: Extent, budget: Budget) -> Result<Tried, Reason> {
        let (piece, first) = (self.cutter.piece(leaves, extent), &self.steps.leaves[leaves[0]]);
        // The side conditions of earlier steps belong to other pieces.
        let first_line = if first.needs.cites_part { 0 } else { first.span.start().line };
        let Ran { trace, cpu, cut_short } = run_tlapm(self.tools, &piece.modules, budget, first_line)?;
        let route = if extent == Extent::Whole { Route::Full } else { Route::Sliced };
        let tried = self.by_leaf(leaves, &trace, route);
        // The rules have already looked for missing proofs. This is tlapm's own reading of the text.
        let missing = trace.incomplete.iter().find(|line| !piece.unproved.iter().any(|lines| lines.contains(line)));
        let missing = missing.map(|line| Reason::new(Code::MissingProof, *line, "tlapm finds no proof for this step"));
        let unchecked = tried.iter().filter(|one| one.obligations.is_empty()).map(|one| &self.steps.leaves[one.leaf]);
        let unchecked = unchecked.filter(|leaf| leaf.kind == LeafKind::Proof).map(|leaf| leaf.span.start().line).next();
        let unchecked =
            unchecked.map(|line| Reason::new(Code::MissingProof, line, "tlapm found nothing to prove here"));
        Ok(Tried { leaves: tried, cpu, cut_short: cut_short.or(missing).or(unchecked) })
    }

    fn by_leaf(&self, leaves: &[usize], trace: &Trace, route: Route) -> Vec<TriedLeaf> {
        let untried =
            |leaf: &usize| TriedLeaf { leaf: *leaf, obligations: Vec::new(), is_followed: false, was_retried: false };
        let mut tried: Vec<TriedLeaf> = leaves.iter().map(untried).collect();
        for mut traced in trace.obligations.values().cloned() {
            let holder = self.steps.leaf_at(traced.place);
            let owner = match holder.map(|holder| leaves.binary_search(&holder).map_err(|_| &self.steps.leaves[holder]))
            {
                Some(Ok(owner)) => owner,
                Some(Err(other)) if other.kind == LeafKind::SideCondition => continue,
                // A cited part of another text. Such a leaf has a piece to itself.
                _ => {
                    traced.place = *self.steps.leaves[leaves[0]].span.start();
                    0
                }
            };
            let standing = if traced.proof().is_some() { Standing::Proved } else { Standing::Open };
            tried[owner].obligations.push(Progress { traced, standing, route });
        }
        // tlapm announces every obligation before it tries the first.
        let has_listed_all = trace.announced == Some(trace.obligations.len());
        tried.iter_mut().for_each(|one| one.is_followed = has_listed_all && !one.obligations.is_empty());
        tried
    }
}

impl TriedLeaf {
    pub fn open_mut(&mut self) -> impl Iterator<Item = &mut Progress> {
        self.obligations.iter_mut().filter(|progress| progress.standing == Standing::Open)
    }

    pub fn give_up(&mut self) {
        self.open_mut().for_each(|open| open.standing = Standing::Failed);
    }

    pub fn decision(&self, steps: &Steps, cpu: Duration) -> Decision {
        Decision {
            line: steps.leaves[self.leaf].span.start().line,
            findings: self.obligations.iter().map(Progress::finding).collect(),
            unaudited: Some(self.obligations.iter().filter_map(Progress::record).collect()),
            needed_whole_context: self.was_retried
                || self.obligations.iter().any(|one| one.route == Route::Full || one.standing != Standing::Proved),
            cpu,
        }
    }
}

impl Progress {
    fn record(&self) -> Option<Record> {
        let proof = self.traced.proof()?;
        let call = proof.call.clone().unwrap_or_default();
        Some(Record {
            place: self.traced.place,
            prover: proof.prover(),
            tactic: proof.tactic.clone(),
            seconds: proof.seconds,
            work: call.work,
            atoms: call.atoms,
        })
    }

    fn finding(&self) -> Finding {
        let status = match self.standing {
            Standing::Open => Status::Undecided,
            Standing::Proved => Status::Proved,
            Standing::Failed | Standing::Refuted => Status::Failed,
        };
        let (proof, has_failed) = (self.traced.proof(), status == Status::Failed);
        let is_in_doubt = self.standing == Standing::Failed;
        let obligation = Obligation {
            line: self.traced.place.line,
            column: self.traced.place.column,
            status,
            prover: proof.map(|one| one.method.clone()),
            path: self.route,
            work: proof.and_then(|one| one.call.as_ref()?.work),
            cpu_limited: is_in_doubt && is_cpu_limited(&self.traced),
            lacked_isabelle: is_in_doubt
                && self.traced.tries.iter().any(|one| one.missing_prover() == Some(Prover::Isabelle)),
            text: Some(self.traced.text.clone()).filter(|text| proof.is_none() && !text.is_empty()),
            tried: if has_failed { tried(&self.traced) } else { Vec::new() },
        };
        Finding { obligation, reason: has_failed.then(|| explain(&self.traced, self.standing == Standing::Refuted)) }
    }
}
