//! A claim as a problem of propositional temporal logic, in the clauses that LS4 reads.
//!
//! Atoms are told apart by their structure, and a fact gets a `[]` only if it is known to hold always.

use std::collections::HashMap;

use super::claim::Claim;
use crate::tla::print::Printer;
use crate::tla::rewrite::{substitute, values};
use crate::tla::term::{Binder, Head, Level, Op, Read, Symbol, Term};

pub fn problem(claim: &Claim) -> Read<String> {
    let mut clauses = Clauses { declared: claim.declared.clone(), ..Clauses::default() };
    for fact in &claim.facts {
        let formula = clauses.instance(&claim.expanded.apply(&fact.term)?)?;
        let formula = if fact.holds_always { Term::op(Op::Always, [formula]) } else { formula };
        clauses.require(&formula, true);
    }
    clauses.require(&claim.expanded.apply(&claim.goal)?, false);
    Ok(format!("and([\n{}]).\n", clauses.lines.join(",\n")))
}

/// For a claim that LS4 then finds a model against.
pub fn advice(claim: &Claim) -> String {
    if claim.facts.iter().all(|fact| fact.holds_always) {
        return "it does not follow by PTL alone, as tlapm takes two different formulas for one; write the same formula the \
                same way wherever it stands, and prove first-order steps apart"
            .into();
    }
    "it does not follow by PTL, as one of its facts is known only of the present state: an assumption, a CASE, a PICK, a \
     bound, or a step proved under one. Prove an implication outside of them, and cite that"
        .into()
}

/// A formula, with its parts by their numbers.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Shape {
    Atom(String),
    Not(usize),
    All(Vec<usize>),
    Next(usize),
    Always(usize),
}

#[derive(Default)]
struct Clauses {
    declared: Vec<Symbol>,
    printer: Printer,
    shapes: Vec<Shape>,
    numbers: HashMap<Shape, usize>,
    /// For a formula and a truth value, a literal that implies that it has that value.
    literals: HashMap<(usize, bool), String>,
    lines: Vec<String>,
}

impl Clauses {
    /// A fact about any `NEW x` holds of the `x` that is in scope too, which is how PTL steps use one.
    fn instance(&mut self, fact: &Term) -> Read<Term> {
        match (&fact.head, fact.bound().next()) {
            (Head::Op(Op::Assume), _) => {
                Ok(Term::op(Op::Implies, [fact.parts[0].clone(), self.instance(&fact.parts[1])?]))
            }
            (Head::Bind(Binder::New, _), Some(general)) => {
                let fits = |own: &&Symbol| {
                    own.name == general.name
                        && own.shape == general.shape
                        && own.level <= general.level
                        && (own.is_variable() || !general.is_variable())
                };
                let particular = self.declared.iter().rfind(fits).cloned().unwrap_or_else(|| general.twin());
                self.declared.push(particular.clone());
                self.instance(&substitute(
                    fact.body(),
                    &values(std::slice::from_ref(general), &[Term::of(&particular)]),
                )?)
            }
            _ => Ok(fact.clone()),
        }
    }

    fn number(&mut self, shape: Shape) -> usize {
        if let Shape::Not(inner) = shape
            && let Shape::Not(positive) = self.shapes[inner]
        {
            return positive;
        }
        *self.numbers.entry(shape.clone()).or_insert_with(|| {
            self.shapes.push(shape);
            self.shapes.len() - 1
        })
    }

    fn not(&mut self, formula: usize) -> usize {
        self.number(Shape::Not(formula))
    }

    fn any(&mut self, formulas: &[usize]) -> usize {
        let none = Shape::All(formulas.iter().map(|formula| self.not(*formula)).collect());
        let none = self.number(none);
        self.not(none)
    }

    fn implies(&mut self, cause: usize, effect: usize) -> usize {
        let not_cause = self.not(cause);
        self.any(&[not_cause, effect])
    }

    fn read(&mut self, term: &Term) -> usize {
        use Op::*;
        let op = match &term.head {
            Head::Op(op @ (True | False | Not | And | Or | Implies | Assume | Equiv | Always | Eventually)) => op,
            Head::Op(op @ Prime) if term.parts[0].level <= Level::State => op,
            _ => {
                let atom = Shape::Atom(self.printer.print(term));
                return self.number(atom);
            }
        };
        let parts: Vec<usize> = term.parts.iter().map(|part| self.read(part)).collect();
        match op {
            True | And => self.number(Shape::All(parts)),
            False | Or => self.any(&parts),
            Not => self.not(parts[0]),
            Implies | Assume => self.implies(parts[0], parts[1]),
            Equiv => {
                let both_ways = Shape::All(vec![self.implies(parts[0], parts[1]), self.implies(parts[1], parts[0])]);
                self.number(both_ways)
            }
            Prime => self.number(Shape::Next(parts[0])),
            Always => self.number(Shape::Always(parts[0])),
            _ => {
                let never = Shape::Always(self.not(parts[0]));
                let never = self.number(never);
                self.not(never)
            }
        }
    }

    fn require(&mut self, term: &Term, value: bool) {
        let formula = self.read(term);
        let literal = self.literal(formula, value);
        self.lines.push(format!("or([{literal}])"));
    }

    fn literal(&mut self, formula: usize, value: bool) -> String {
        if let Some(known) = self.literals.get(&(formula, value)) {
            return known.clone();
        }
        let own = format!("{}{formula}", if value { "t" } else { "f" });
        let consequences = match self.shapes[formula].clone() {
            Shape::Atom(_) => return format!("{}a{formula}", if value { "" } else { "not " }),
            Shape::Not(inner) => return self.literal(inner, !value),
            Shape::All(parts) if value => parts.iter().map(|part| vec![self.literal(*part, true)]).collect(),
            Shape::All(parts) => vec![parts.iter().map(|part| self.literal(*part, false)).collect()],
            Shape::Next(inner) => vec![vec![format!("next({})", self.literal(inner, value))]],
            Shape::Always(inner) if value => vec![vec![self.literal(inner, true)], vec![format!("next({own})")]],
            Shape::Always(inner) => vec![vec![format!("sometime({})", self.literal(inner, false))]],
        };
        for choices in consequences {
            self.lines.push(format!("always(or([{}]))", [vec![format!("not {own}")], choices].concat().join(", ")));
        }
        self.literals.insert((formula, value), own.clone());
        own
    }
}
