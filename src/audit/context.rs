//! What is known, assumed and expanded at one place in a proof.

use std::ops::RangeInclusive;
use std::rc::Rc;

use super::always::stays_true;
use super::claim::{Claim, Fact, Source};
use crate::tla::proof::Position;
use crate::tla::resolve::{Assumption, Scope, Sequent};
use crate::tla::rewrite::Expanded;
use crate::tla::syntax::Node;
use crate::tla::term::{Level, Op, Symbol, Term};

#[derive(Clone)]
pub struct Context<'a> {
    pub scope: Scope<'a>,
    pub goal: Term,
    /// Every fact that may be cited.
    pub known: Vec<Rc<Fact>>,
    /// Those that the provers get.
    pub used: Vec<Rc<Fact>>,
    /// `x \in S` of `NEW x \in S`, which the provers get even after `ONLY`.
    bounds: Vec<Rc<Fact>>,
    assumptions: Vec<Rc<Fact>>,
    pub labels: Vec<Labelled>,
    declared: Vec<Symbol>,
    pub expanded: Rc<Expanded>,
}

/// The facts for which the name of a step stands.
#[derive(Clone)]
pub struct Labelled {
    pub label: String,
    pub facts: Vec<Rc<Fact>>,
}

/// What a step says, and the scope in which it says it.
pub struct Written<'a> {
    pub label: Option<String>,
    pub node: Node<'a>,
    pub scope: Scope<'a>,
}

impl<'a> Context<'a> {
    pub fn empty(scope: Scope<'a>) -> Self {
        let (known, used, bounds, assumptions, labels, declared, expanded) = Default::default();
        Self { scope, goal: Term::op(Op::True, []), known, used, bounds, assumptions, labels, declared, expanded }
    }

    pub fn claim(&self, place: RangeInclusive<Position>, goal: Term) -> Claim {
        Claim {
            place,
            goal,
            is_of_a_proof: false,
            facts: self.bounds.iter().chain(&self.used).cloned().collect(),
            expanded: self.expanded.clone(),
            declared: self.declared.clone(),
            assumptions: self.assumptions.clone(),
        }
    }

    /// What is proved here holds wherever all the assumptions do.
    pub fn fact(&self, term: Term, source: Source) -> Rc<Fact> {
        let holds_always = self.assumptions.iter().all(|assumption| assumption.holds_always) || stays_true(&term);
        let holds_for_any_step = self.assumptions.iter().all(|assumption| assumption.term.level <= Level::State);
        Rc::new(Fact { term, source, holds_always, holds_for_any_step })
    }

    fn assume(&mut self, term: Term) -> Rc<Fact> {
        let fact =
            Rc::new(Fact { holds_always: stays_true(&term), holds_for_any_step: false, source: Source::Assumed, term });
        self.assumptions.push(fact.clone());
        self.known.push(fact.clone());
        fact
    }

    /// Turns to the goal of `sequent` under its assumptions, and gives those that are formulas.
    pub fn enter(&mut self, sequent: &Sequent<'a>) -> Vec<Rc<Fact>> {
        let mut facts = Vec::new();
        for assumption in &sequent.assumptions {
            match assumption {
                Assumption::Fact(term) => facts.push(self.assume(term.clone())),
                Assumption::New(symbol, set) => {
                    self.declared.push(symbol.clone());
                    let bound = set.clone().map(|set| self.assume(Term::op(Op::In, [Term::of(symbol), set])));
                    self.bounds.extend(bound);
                }
            }
        }
        (self.goal, self.scope) = (sequent.goal.clone(), sequent.scope.clone());
        facts
    }

    /// Facts with a name wait to be cited. The others are used at once.
    pub fn offer(&mut self, label: Option<&str>, facts: Vec<Rc<Fact>>) {
        let Some(label) = label else { return self.used.extend(facts) };
        let all = match &facts[..] {
            [] => Term::op(Op::True, []),
            [only] => only.term.clone(),
            several => Term::op(Op::And, several.iter().map(|fact| fact.term.clone()).collect::<Vec<_>>()),
        };
        self.scope = self.scope.with_term(label, all);
        self.labels.push(Labelled { label: label.to_owned(), facts });
    }

    /// Lets the name of a step be followed by `!`, for a part of its text.
    pub fn offer_written(&mut self, facts: Vec<Rc<Fact>>, written: &Written<'a>) {
        let label = written.label.as_deref();
        self.offer(label, facts);
        self.scope =
            label.iter().fold(self.scope.clone(), |own, label| own.with_text(label, written.node, &written.scope));
    }
}
