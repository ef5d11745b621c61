//! Gives a formula the truth value that is wanted.

use std::collections::BTreeSet;

use super::cells::Cell;
use super::model::{Bound, Kind, Model, builtin, only_bound};
use super::terms::kind_for;
use super::value::Value;
use crate::tla::term::{Binder, Head, Level, Op, Symbol, Term};

/// A quantifier over one symbol.
struct Quantified<'a> {
    symbol: &'a Symbol,
    set: Option<&'a Term>,
    body: &'a Term,
    is_universal: bool,
}

impl<'a> Quantified<'a> {
    fn of(formula: &'a Term) -> Option<Self> {
        let Head::Bind(binder @ (Binder::Forall | Binder::New | Binder::Exists), _) = formula.head else { return None };
        let (symbol, is_universal) = (only_bound(formula)?, binder != Binder::Exists);
        let is_the_symbol = |term: &Term| term.parts.is_empty() && term.symbol() == Some(symbol);
        let bounds_it = |guard: &Term| guard.is_op(&Op::In) && is_the_symbol(&guard.parts[0]);
        let is_guarded =
            |body: &Term| matches!(body.head, Head::Op(Op::Assume | Op::Implies)) && bounds_it(&body.parts[0]);
        let (set, body) = match &formula.parts[..] {
            [set, body] => (Some(set), body),
            [body] if is_universal && is_guarded(body) => (Some(&body.parts[0].parts[1]), &body.parts[1]),
            _ => (None, formula.body()),
        };
        // A symbol that changes between the states takes more than one value.
        (set.is_none() || symbol.level == Level::Constant).then_some(Self { symbol, set, body, is_universal })
    }
}

impl Model {
    /// Whether `formula` is now known to have the value `wanted`.
    pub fn makes(&mut self, formula: &Term, wanted: bool) -> bool {
        if self.visit(formula).is_none() {
            return false;
        }
        let parts = &formula.parts;
        match (&formula.head, builtin(formula)) {
            (Head::Op(Op::Not), _) => self.makes(&parts[0], !wanted),
            (Head::Op(op @ (Op::And | Op::Or)), _) => {
                self.all_or_one((*op == Op::And) == wanted, parts.iter(), |model, part| model.makes(part, wanted))
            }
            (Head::Op(Op::Implies | Op::Assume), _) => {
                let sides = [(&parts[0], !wanted), (&parts[1], wanted)];
                self.all_or_one(!wanted, sides, |model, (side, wanted)| model.makes(side, wanted))
            }
            (Head::Op(Op::Equiv), _) => self.truth(&parts[0]).is_some_and(|left| self.makes(&parts[1], left == wanted)),
            (Head::Op(Op::If | Op::Case), _) => self.branch(formula).is_some_and(|branch| self.makes(branch, wanted)),
            (Head::Op(Op::Prime), _) => self.in_state(true, |model| model.makes(&parts[0], wanted)),
            (Head::Op(op @ (Op::Always | Op::Eventually)), _) => {
                let states = BTreeSet::from([self.in_second_state, true]);
                let holds = |model: &mut Self, state| model.in_state(state, |model| model.makes(&parts[0], wanted));
                self.all_or_one((*op == Op::Always) == wanted, states, holds)
            }
            (Head::Op(Op::Enabled), _) => {
                self.cells.fill(Cell::Enabled, Value::Truth(wanted), self.cells.mark()) == Value::Truth(wanted)
            }
            (Head::Op(Op::Equal), _) => self.makes_equal(&parts[0], &parts[1], wanted),
            (_, Some("$neq")) => self.makes_equal(&parts[0], &parts[1], !wanted),
            (Head::Op(Op::In), _) => self.makes_member(&parts[0], &parts[1], wanted),
            (_, Some("$notin")) => self.makes_member(&parts[0], &parts[1], !wanted),
            (_, Some("$subseteq")) => self.makes_subset(&parts[0], &parts[1], wanted),
            (Head::Bind(Binder::Forall | Binder::New | Binder::Exists, _), _) => {
                Quantified::of(formula).is_some_and(|quantified| self.quantifies(&quantified, wanted))
            }
            _ => self.value_or(formula, |_| Some(Value::Truth(wanted))) == Some(Value::Truth(wanted)),
        }
    }

    pub fn truth(&mut self, formula: &Term) -> Option<bool> {
        let mut found = None;
        self.all_or_one(false, [true, false], |model, wanted| {
            found = model.makes(formula, wanted).then_some(wanted);
            found.is_some()
        });
        found
    }

    /// Of an `IF`, or of a `CASE` whose guards do not overlap.
    pub fn branch<'t>(&mut self, choice: &'t Term) -> Option<&'t Term> {
        let arms = choice.parts.chunks_exact(2);
        let mut taken = None;
        for arm in arms.clone() {
            if self.truth(&arm[0])? && taken.replace(&arm[1]).is_some() {
                return None;
            }
        }
        taken.or(arms.remainder().first())
    }

    fn quantifies(&mut self, formula: &Quantified, wanted: bool) -> bool {
        let Quantified { symbol, set, body, is_universal } = *formula;
        let holds = |model: &mut Self, bound| model.binding(symbol, bound, |model| model.makes(body, wanted));
        let needs_all = is_universal == wanted;
        // A set from a guard may itself depend on the symbol.
        let elements = set.and_then(|set| self.binding(symbol, Bound::Arbitrary, |model| model.elements(set)));
        match (set, elements) {
            (_, Some(all)) => self.all_or_one(needs_all, all, |model, one| holds(model, Bound::Value(one))),
            _ if needs_all => holds(self, Bound::Arbitrary),
            (None, _) => holds(self, Bound::Witness),
            (Some(set), _) => {
                let is_member = |model: &mut Self| model.makes_member(&Term::of(symbol), set, true);
                self.binding(symbol, Bound::Witness, is_member) && holds(self, Bound::Witness)
            }
        }
    }

    fn makes_equal(&mut self, left: &Term, right: &Term, wanted: bool) -> bool {
        let draw = |model: &mut Self| {
            if wanted { model.value(right, kind_for(right)) } else { Some(model.draw(kind_for(right))) }
        };
        let Some(value) = self.value_or(left, draw) else { return false };
        let other = self.value_or(right, |model| Some(if wanted { value.clone() } else { model.draw(kind_for(left)) }));
        other.is_some_and(|other| (value == other) == wanted)
    }

    fn makes_member(&mut self, element: &Term, set: &Term, wanted: bool) -> bool {
        let draw = |model: &mut Self| if wanted { model.draw_from(set) } else { Some(model.draw(Kind::Any)) };
        self.value_or(element, draw).is_some_and(|element| self.has(set, &element, wanted))
    }

    fn makes_subset(&mut self, smaller: &Term, larger: &Term, wanted: bool) -> bool {
        let draw =
            |model: &mut Self| if wanted { Some(model.draw_subset(larger)) } else { Some(model.draw(Kind::Set)) };
        let elements = self.value_or(smaller, draw).and_then(Value::into_elements);
        elements.is_some_and(|all| self.all_or_one(wanted, all, |model, one| model.has(larger, &one, wanted)))
    }
}
