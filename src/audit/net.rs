//! For faults that nobody knows yet: no step may rest on a contradiction that needs none of the proof's open assumptions.
//!
//! An honest proof by contradiction always needs one, so this has no false alarm unless the task itself is inconsistent.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::claim::{Claim, Fact, Source};
use super::first_order;
use super::question::{Doubt, GLANCE, Problem, Provers, Question};
use super::subject::{Effort, Subject};
use crate::tla::term::{Op, Term};
use crate::toolchain::Prover;

const WHY: &str = "the steps that it cites contradict each other with no assumption, so tlapm has proved one that is false; \
                   find it and prove the goal without it";

/// In parts, with definitions expanded. tlapm takes as long to encode a larger fact as it took to prove the step.
const LARGEST_FACT: u64 = 150;

/// A glance nearly always finds nothing, and so uses all that it gets.
const LONGEST_GLANCE: u64 = 1 << 16;
/// Starting Z3 costs more than a glance does, so it looks at several steps at once.
const STEPS_PER_GLANCE: usize = 6;

/// The claims that use something that the submission has proved.
pub fn candidates<'a>(claims: &[&'a Claim]) -> impl Iterator<Item = &'a Claim> {
    let is_proved = |claim, fact: &Fact| matches!(fact.source, Source::Proved(_)) && is_small(claim, fact);
    claims.iter().copied().filter(move |claim| claim.facts.iter().any(|fact| is_proved(claim, fact)))
}

fn is_small(claim: &Claim, fact: &Fact) -> bool {
    claim.expanded.apply(&fact.term).is_ok_and(|term| term.size() <= LARGEST_FACT)
}

pub fn contradictions<E>(
    all: &[Claim],
    fresh: &[&Claim],
    subject: &Subject,
    provers: Provers<E>,
) -> Result<Vec<Doubt>, E> {
    let mut net = Net { all, subject, provers, answers: HashMap::new() };
    let is_derived = |fact: &Fact| !matches!(fact.source, Source::Assumed);
    let queries = net.sift(candidates(fresh).map(|claim| Query::refutation(claim, is_derived)).collect())?;
    let candidates: Vec<&Claim> = queries.iter().map(|query| query.claim).collect();
    let refuted = net.ask(queries)?;
    let suspects: Vec<&Claim> =
        candidates.into_iter().zip(refuted).filter_map(|(claim, refuted)| refuted.then_some(claim)).collect();
    tracing::debug!("{} steps rest on facts that refute each other", suspects.len());
    // One round for all suspects, whose answers are remembered.
    net.ask(suspects.iter().flat_map(|suspect| net.retrials(suspect)).map(|(_, query)| query).collect())?;
    let mut last_queries = Vec::new();
    for suspect in &suspects {
        let bound = net.needing_assumptions(suspect)?;
        last_queries.push(Query::refutation(suspect, |fact| is_derived(fact) && is_free(fact, &bound)));
    }
    let caught = suspects.iter().zip(net.ask(last_queries)?).filter(|(_, refuted)| *refuted);
    Ok(caught.map(|(claim, _)| Doubt { place: claim.place.clone(), why: Some(WHY.into()) }).collect())
}

struct Query<'a> {
    claim: &'a Claim,
    facts: Vec<Rc<Fact>>,
    goal: Term,
}

impl<'a> Query<'a> {
    fn new(claim: &'a Claim, goal: Term, is_kept: impl Fn(&Fact) -> bool) -> Self {
        Self { claim, goal, facts: claim.facts.iter().filter(|fact| is_kept(fact)).cloned().collect() }
    }

    fn statement(&self) -> Option<first_order::Statement> {
        first_order::statement(self.claim, &self.facts, &self.goal).ok()
    }

    fn refutation(claim: &'a Claim, is_kept: impl Fn(&Fact) -> bool) -> Self {
        Self::new(claim, Term::op(Op::False, []), |fact| is_kept(fact) && is_small(claim, fact))
    }
}

struct Net<'a, 'p, E> {
    all: &'a [Claim],
    subject: &'a Subject<'a>,
    provers: Provers<'p, E>,
    answers: HashMap<first_order::Statement, bool>,
}

impl<'a, E> Net<'a, '_, E> {
    /// About the work that the step's own proof took.
    fn glance(&self, claim: &Claim) -> u64 {
        let work =
            self.subject.hint(&claim.place).filter(|hint| hint.prover == Some(Prover::Z3)).and_then(|hint| hint.work);
        work.unwrap_or(GLANCE).min(LONGEST_GLANCE)
    }

    /// Those of `refutations` that may succeed.
    fn sift<'q>(&mut self, refutations: Vec<Query<'q>>) -> Result<Vec<Query<'q>>, E> {
        let statements: Vec<_> = refutations.iter().map(Query::statement).collect();
        let mut seen = HashSet::new();
        let distinct: Vec<usize> =
            (0..refutations.len()).filter(|position| seen.insert(&statements[*position])).collect();
        let (mut groups, mut questions, mut cleared) = (Vec::new(), Vec::new(), HashSet::new());
        for group in distinct.chunks(STEPS_PER_GLANCE).filter(|group| group.len() > 1) {
            let queries = || group.iter().map(|position| &refutations[*position]);
            if let Ok(statement) = first_order::any_refutation(queries().map(|query| (query.claim, &query.facts[..]))) {
                let glance = queries().map(|query| self.glance(query.claim)).sum();
                questions.push(Question { problem: Problem::FirstOrder(statement), hint: None, glance });
                groups.push(group);
            }
        }
        for (group, _) in
            groups.into_iter().zip((self.provers)(&questions, Effort::Glance)?).filter(|(_, refuted)| !refuted)
        {
            cleared.extend(group.iter().map(|position| &statements[*position]));
        }
        let left = refutations.into_iter().zip(&statements).filter(|(_, statement)| !cleared.contains(statement));
        Ok(left.map(|(query, _)| query).collect())
    }

    fn ask(&mut self, queries: Vec<Query>) -> Result<Vec<bool>, E> {
        let statements: Vec<_> = queries.iter().map(Query::statement).collect();
        let (mut asked, mut questions, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (query, statement) in queries.iter().zip(&statements) {
            if let Some(statement) =
                statement.as_ref().filter(|own| !self.answers.contains_key(own) && seen.insert(*own))
            {
                let glance = self.glance(query.claim);
                questions.push(Question { problem: Problem::FirstOrder(statement.clone()), hint: None, glance });
                asked.push(statement.clone());
            }
        }
        self.answers.extend(asked.into_iter().zip((self.provers)(&questions, Effort::Glance)?));
        Ok(statements.iter().map(|statement| statement.as_ref().is_some_and(|own| self.answers[own])).collect())
    }

    /// The positions of the claims on which the facts of `suspect` rest, however remotely.
    fn behind(&self, suspect: &Claim) -> BTreeSet<usize> {
        let (mut found, mut pending) = (BTreeSet::new(), vec![suspect]);
        while let Some(claim) = pending.pop() {
            for fact in &claim.facts {
                if let Source::Proved(claims) = &fact.source {
                    pending.extend(
                        claims.clone().filter(|position| found.insert(*position)).map(|position| &self.all[position]),
                    );
                }
            }
        }
        found
    }

    /// Each of those claims that had an open assumption of `suspect` to use, to be proved without.
    fn retrials(&self, suspect: &Claim) -> Vec<(usize, Query<'a>)> {
        let is_open = |fact: &Fact| suspect.assumptions.iter().any(|open| std::ptr::eq(&**open, fact));
        let retrial = |position: usize| {
            let claim = &self.all[position];
            let query = Query::new(claim, claim.goal.clone(), |fact| !is_open(fact));
            (query.facts.len() < claim.facts.len()).then_some((position, query))
        };
        self.behind(suspect).into_iter().filter_map(retrial).collect()
    }

    fn needing_assumptions(&mut self, suspect: &Claim) -> Result<HashSet<usize>, E> {
        let (positions, queries): (Vec<_>, Vec<_>) = self.retrials(suspect).into_iter().unzip();
        let failed = positions.into_iter().zip(self.ask(queries)?).filter(|(_, proved)| !proved);
        let mut bound: HashSet<usize> = failed.map(|(position, _)| position).collect();
        // A claim comes after those that it uses.
        for position in self.behind(suspect) {
            if !self.all[position].facts.iter().all(|fact| is_free(fact, &bound)) {
                bound.insert(position);
            }
        }
        Ok(bound)
    }
}

/// Whether none of the claims that prove `fact` is among those that are `bound` to an assumption.
fn is_free(fact: &Fact, bound: &HashSet<usize>) -> bool {
    !matches!(&fact.source, Source::Proved(claims) if claims.clone().any(|position| bound.contains(&position)))
}
