//! What must be confirmed beyond tlapm's word. Pure: the provers are passed in.
//!
//! tlapm's front end proves false things in many ways, so this allows only what it understands. It reads the proof
//! itself into [`claims`]. A claim that is [`plain`], and that a real prover proved, stays with tlapm. Every other one
//! is decided again from our own reading, as a [`temporal`] or a [`first_order`] problem. The [`net`] lies under both.

mod always;
mod atoms;
mod claim;
mod claims;
mod context;
mod first_order;
mod goal;
mod net;
mod plain;
mod question;
mod refutation;
mod subject;
mod temporal;

pub use self::atoms::atoms;
use self::claim::Claim;
use self::claims::{Proofs, Unread};
pub use self::first_order::Statement;
use self::question::GLANCE;
pub use self::question::{Doubt, Problem, Provers, Question};
pub use self::refutation::Refutable;
pub use self::subject::{Effort, Parts, Record, Subject};
use crate::tla::term::Read;
use crate::toolchain::Prover;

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
    let proofs = Proofs {
        main: subject.main,
        context: subject.context,
        is_submitted: subject.is_submitted,
        helpers: subject.helpers,
        is_wanted: &|unit| !subject.exempt_units.contains(&unit),
        may_lack_a_proof: &|place| subject.is_exempt(place),
    };
    let claims = claims::of(&proofs).map_err(|Unread { line, why }| Failure::Unreadable { line, why: why.0 })?;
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
    /// `None` if tlapm's word is enough.
    fn second_reading<'a>(&'a self, claim: &'a Claim) -> Option<Pending<'a>> {
        let hint = self.hint(&claim.place);
        let reading = || -> Read<Option<(Vec<Problem>, String)>> {
            if hint.is_some_and(|record| record.prover == Some(Prover::Ls4)) {
                return Ok(Some((vec![Problem::Temporal(temporal::problem(claim)?)], temporal::advice(claim))));
            }
            let Some(obstacle) = plain::obstacle(claim, self.records(&claim.place))? else { return Ok(None) };
            let problems = first_order::statements(claim)?.into_iter().map(Problem::FirstOrder).collect();
            Ok(Some((problems, obstacle.advice().to_owned())))
        };
        let (problems, why) =
            reading().unwrap_or_else(|error| Some((Vec::new(), format!("{error}; state it more simply"))))?;
        tracing::debug!("line {} is decided again: {why}", claim.place.start().line);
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
