//! Which claims can be left to tlapm: first-order ones, with primes at most, that a real prover has proved.

use std::collections::HashMap;

use super::atoms::are_told_apart;
use super::claim::Claim;
use super::subject::Record;
use crate::tla::term::{Binder, Head, Level, Op, Read, Symbol, Term};
use crate::toolchain::Prover;

/// Why a claim is not plain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    NoProver,
    Directive,
    Modal,
    Operator,
    Case,
    ListOfOne,
    Power,
    Reading,
    Atoms,
}

impl Obstacle {
    /// For a claim that could then not be confirmed.
    pub fn advice(self) -> &'static str {
        match self {
            Self::NoProver => "tlapm takes this for a known fact, and it is none; prove it as a step of its own",
            Self::Directive => {
                "it does not follow from the facts that it cites, whatever the directive makes of them; use ExpandENABLED, with \
                 the definitions that it needs, or cite more"
            }
            Self::Modal => {
                "tlapm forgets what stands inside [], <>, ENABLED and the like, bound variables included, and with that kept \
                 the step does not follow; prove it for a NEW constant, or by PTL or ExpandENABLED"
            }
            Self::Operator => {
                "tlapm mistakes operators that take or pass on primed arguments; expand their definitions with DEF"
            }
            Self::Case => {
                "CASE has no order: where two guards hold it may give either value; cite what shows that the guards exclude \
                 each other, or use IF"
            }
            Self::ListOfOne => "a list of one item is a Boolean, whatever the item is; drop the bullet",
            Self::Power => "a power is known only for an exponent in Nat; cite that the exponent is one",
            Self::Reading => {
                "it does not follow when the text is read as SANY reads it; add brackets, and write formulas out in place of \
                 references to their parts. WF_(I!v)(A) stands for the fairness of an instance I only inside a proof"
            }
            Self::Atoms => "tlapm takes two different primed formulas for one; expand or rename their definitions",
        }
    }
}

pub fn obstacle(claim: &Claim, records: &[Record]) -> Read<Option<Obstacle>> {
    if records.is_empty() || records.iter().any(|record| record.prover.is_none()) {
        return Ok(Some(Obstacle::NoProver));
    }
    if claim.methods().any(|method| Prover::of_method(method).is_none()) {
        return Ok(Some(Obstacle::Directive));
    }
    let mut survey = Survey::default();
    for formula in claim.facts.iter().map(|fact| &fact.term).chain([&claim.goal]) {
        let formula = claim.expanded.apply(formula)?;
        if formula.is_doubted {
            return Ok(Some(Obstacle::Reading));
        }
        if let Err(obstacle) = survey.visit(&formula, Place { is_primed: false, is_formula: true }) {
            return Ok(Some(obstacle));
        }
    }
    // This also shows that tlapm saw the same primes, and gave the same definitions a level.
    let primed: Vec<&str> = survey.primed.values().map(|symbol| &*symbol.name).collect();
    Ok((!are_told_apart(&primed, records)).then_some(Obstacle::Atoms))
}

impl Claim {
    /// What the pragmas among its facts ask tlapm for.
    pub fn methods(&self) -> impl Iterator<Item = &String> {
        self.facts.iter().filter_map(|fact| fact.term.symbol()?.definition()).flat_map(|definition| &definition.methods)
    }
}

#[derive(Clone, Copy)]
struct Place {
    is_primed: bool,
    /// Only the truth of what stands here matters.
    is_formula: bool,
}

#[derive(Default)]
struct Survey {
    /// The hidden definitions of state level that stand under a prime.
    primed: HashMap<u64, Symbol>,
}

impl Survey {
    fn visit(&mut self, term: &Term, place: Place) -> Result<(), Obstacle> {
        match &term.head {
            Head::Op(Op::Prime) if !place.is_primed => {
                return self.visit(&term.parts[0], Place { is_primed: true, ..place });
            }
            Head::Apply(_) if term.is_modal() || term.takes_modal_operator() => return Err(Obstacle::Operator),
            _ if term.is_modal() => return Err(Obstacle::Modal),
            Head::Op(Op::Case) => return Err(Obstacle::Case),
            Head::Op(Op::And | Op::Or) if term.parts.len() == 1 && !place.is_formula && !is_boolean(&term.parts[0]) => {
                return Err(Obstacle::ListOfOne);
            }
            _ if is_open_power(term) => return Err(Obstacle::Power),
            Head::Op(Op::Assume) | Head::Bind(Binder::New | Binder::Lambda, _) if place.is_primed => {
                return Err(Obstacle::Operator);
            }
            Head::Bind(Binder::New, _) if term.bound().any(|symbol| symbol.level > Level::Constant) => {
                return Err(Obstacle::Operator);
            }
            Head::Bind(Binder::Lambda, _) if term.level > Level::State => return Err(Obstacle::Operator),
            Head::Apply(symbol) if symbol.level > Level::Constant => match symbol.definition() {
                None if !term.parts.is_empty() => return Err(Obstacle::Operator),
                Some(_) if place.is_primed => _ = self.primed.insert(symbol.id, symbol.clone()),
                _ => {}
            },
            _ => {}
        }
        let mut parts = term.parts.iter().enumerate();
        parts.try_for_each(|(position, part)| {
            self.visit(part, Place { is_formula: takes_formula(term, position, place), ..place })
        })
    }
}

/// A power whose exponent is not a numeral.
pub fn is_open_power(term: &Term) -> bool {
    matches!(&term.head, Head::Op(Op::Builtin(builtin)) if builtin.spelling == "^")
        && !matches!(&term.parts[1].head, Head::Op(Op::Number(digits)) if !digits.contains('.'))
}

fn takes_formula(term: &Term, position: usize, place: Place) -> bool {
    match &term.head {
        Head::Op(Op::Not | Op::And | Op::Or | Op::Implies | Op::Equiv | Op::Assume) => true,
        Head::Op(Op::If) => position == 0 || place.is_formula,
        Head::Bind(Binder::Forall | Binder::Exists | Binder::Choose | Binder::Filter | Binder::New, _) => {
            position + 1 == term.parts.len()
        }
        _ => false,
    }
}

fn is_boolean(term: &Term) -> bool {
    match &term.head {
        Head::Op(Op::And | Op::Or) => term.parts.len() > 1 || is_boolean(&term.parts[0]),
        Head::Op(Op::True | Op::False | Op::Not | Op::Implies | Op::Equiv | Op::Equal | Op::In) => true,
        Head::Bind(Binder::Forall | Binder::Exists, _) => true,
        _ => false,
    }
}
