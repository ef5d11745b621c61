//! What must be confirmed beyond tlapm's word. Pure: the provers are passed in.
//!
//! tlapm's front end proves false things in many ways, so this allows only what it understands. It reads the proof
//! itself into [`claims`]. A claim that is [`plain`], and that a real prover proved, stays with tlapm. Every other one
//! is decided again from our own reading, as a [`temporal`] or a [`first_order`] problem. The [`net`] lies under both.

mod always;
mod claims;
mod first_order;
mod net;
mod plain;
mod temporal;

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use self::claims::Claim;
pub use self::first_order::Statement;
pub use self::plain::atoms;
use crate::tla::proof::Position;
use crate::tla::syntax::{Module, Node};
use crate::tla::term::Read;
use crate::toolchain::Prover;

/// How tlapm says that it proved one obligation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub place: Position,
    /// Absent where tlapm needed none.
    pub prover: Option<Prover>,
    /// Isabelle's.
    pub tactic: Option<String>,
    pub seconds: Option<u32>,
    pub work: Option<u64>,
    /// See [`atoms`].
    pub atoms: Vec<String>,
}

#[derive(Debug, Clone)]
pub enum Problem {
    /// Clauses for LS4, which hold if they have no model.
    Temporal(String),
    FirstOrder(Statement),
}

#[derive(Debug, Clone)]
pub struct Question<'a> {
    pub problem: Problem,
    /// How tlapm proved the step behind it.
    pub hint: Option<&'a Record>,
    /// How many of Z3's resources it gets at a glance.
    pub glance: u64,
}

/// About the median of the official proofs.
const GLANCE: u64 = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Z3 alone, for [a few resources](Question::glance).
    Glance,
    Short,
    Full,
}

/// Says of each question whether it was proved, or fails for a reason that is not the questions'.
pub type Provers<'a, E> = &'a mut dyn FnMut(&[Question], Effort) -> Result<Vec<bool>, E>;

/// A grader uses both parts, with full effort.
#[derive(Debug, Clone, Copy)]
pub struct Parts {
    pub confirm: bool,
    pub net: bool,
    /// The most that a question gets.
    pub effort: Effort,
}

impl Default for Parts {
    fn default() -> Self {
        Self { confirm: true, net: true, effort: Effort::Full }
    }
}

pub struct Subject<'a> {
    /// SANY has accepted it and its context.
    pub main: &'a Module,
    pub context: &'a [&'a Module],
    pub is_submitted: &'a dyn Fn(Node) -> bool,
    /// Sorted by place.
    pub proved: &'a [Record],
    /// Text that needs no audit now: it has had one, or tlapm has not proved it. Sorted.
    pub exempt: &'a [RangeInclusive<Position>],
    /// The positions of the units that have no other text, and so need not be read.
    pub exempt_units: &'a HashSet<usize>,
    pub parts: Parts,
    /// Decides every claim, where a verdict needs only one failure.
    pub keep_going: bool,
}

#[derive(Debug, Clone)]
pub struct Doubt {
    pub place: RangeInclusive<Position>,
    /// Absent if the audit ended before it had decided this.
    pub why: Option<String>,
}

#[derive(Debug)]
pub enum Failure<E> {
    /// The audit cannot read the text on this line.
    Unreadable {
        line: usize,
        why: String,
    },
    Provers(E),
}

/// A claim that is to be decided again. A proof of any one of `problems` confirms it.
struct Pending<'a> {
    claim: &'a Claim,
    hint: Option<&'a Record>,
    problems: Vec<Problem>,
    why: String,
}

/// No doubt means confirmed. Terms are walked by recursion, so this needs [a deep stack](on_a_deep_stack).
pub fn audit<E>(subject: &Subject, provers: Provers<E>) -> Result<Vec<Doubt>, Failure<E>> {
    let claims = claims::of(subject).map_err(|(line, why)| Failure::Unreadable { line, why: why.0 })?;
    let fresh: Vec<&Claim> = claims.iter().filter(|claim| !subject.is_exempt(&claim.place)).collect();
    let pending =
        fresh.iter().filter(|_| subject.parts.confirm).filter_map(|claim| subject.second_reading(claim)).collect();
    let mut doubts = decide(pending, subject, provers).map_err(Failure::Provers)?;
    if subject.parts.net && (doubts.is_empty() || subject.keep_going) {
        doubts.extend(net::contradictions(&claims, &fresh, subject, provers).map_err(Failure::Provers)?);
    } else if subject.parts.net {
        doubts.extend(net::candidates(&fresh).map(|claim| Doubt { place: claim.place.clone(), why: None }));
    }
    Ok(doubts)
}

/// The outer error is the machine's, and the inner one a panic.
pub fn on_a_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<std::thread::Result<T>> {
    std::thread::scope(|scope| Ok(std::thread::Builder::new().stack_size(1 << 30).spawn_scoped(scope, work)?.join()))
}

impl Subject<'_> {
    fn is_exempt(&self, place: &RangeInclusive<Position>) -> bool {
        let earlier = self.exempt.partition_point(|span| span.start() <= place.end());
        self.exempt[..earlier].last().is_some_and(|span| span.end() >= place.start())
    }

    fn records(&self, claim: &Claim) -> &[Record] {
        let from = self.proved.partition_point(|record| record.place < *claim.place.start());
        &self.proved[from..from + self.proved[from..].partition_point(|record| record.place <= *claim.place.end())]
    }

    /// How a real prover proved `claim`, if one did.
    fn hint(&self, claim: &Claim) -> Option<&Record> {
        self.records(claim).iter().find(|record| record.prover.is_some())
    }

    /// `None` if tlapm's word is enough.
    fn second_reading<'a>(&'a self, claim: &'a Claim) -> Option<Pending<'a>> {
        let hint = self.hint(claim);
        let reading = || -> Read<Option<(Vec<Problem>, String)>> {
            if hint.is_some_and(|record| record.prover == Some(Prover::Ls4)) {
                return Ok(Some((vec![Problem::Temporal(temporal::problem(claim)?)], temporal::advice(claim))));
            }
            let Some(obstacle) = plain::obstacle(claim, self.records(claim))? else { return Ok(None) };
            let problems = first_order::statements(claim)?.into_iter().map(Problem::FirstOrder).collect();
            Ok(Some((problems, obstacle.advice().to_owned())))
        };
        let (problems, why) =
            reading().unwrap_or_else(|error| Some((Vec::new(), format!("{error}; state it more simply"))))?;
        tracing::debug!("line {} is decided again: {why}", claim.place.start().0);
        Some(Pending { claim, hint, problems, why })
    }
}

/// The likeliest problem of each claim comes first, and full budgets come last.
fn decide<E>(pending: Vec<Pending>, subject: &Subject, provers: Provers<E>) -> Result<Vec<Doubt>, E> {
    let pending = unproved(pending, 0..1, subject.parts.effort.min(Effort::Short), provers)?;
    let pending = unproved(pending, 1..usize::MAX, subject.parts.effort.min(Effort::Short), provers)?;
    let mut doubts = Vec::new();
    for one in pending {
        let place = one.claim.place.clone();
        if !doubts.is_empty() && !subject.keep_going {
            doubts.push(Doubt { place, why: None });
            continue;
        }
        let tries = if subject.parts.effort == Effort::Full { one.problems.len() } else { 0 };
        let mut left = vec![one];
        for position in 0..tries {
            left = unproved(left, position..position + 1, Effort::Full, provers)?;
        }
        doubts.extend(left.into_iter().map(|one| Doubt { place: place.clone(), why: Some(one.why) }));
    }
    Ok(doubts)
}

/// Those of `pending` for which none of the problems at `positions` is proved.
fn unproved<'a, E>(
    mut pending: Vec<Pending<'a>>,
    positions: std::ops::Range<usize>,
    effort: Effort,
    provers: Provers<E>,
) -> Result<Vec<Pending<'a>>, E> {
    let questions = |one: &Pending<'a>| {
        let problems = one.problems.iter().take(positions.end).skip(positions.start);
        problems
            .map(|problem| Question { problem: problem.clone(), hint: one.hint, glance: GLANCE })
            .collect::<Vec<_>>()
    };
    let asked: Vec<Vec<Question>> = pending.iter().map(questions).collect();
    let mut answers = provers(&asked.concat(), effort)?.into_iter();
    let mut counts = asked.iter().map(Vec::len);
    pending.retain(|_| answers.by_ref().take(counts.next().unwrap_or(0)).filter(|proved| *proved).count() == 0);
    Ok(pending)
}
