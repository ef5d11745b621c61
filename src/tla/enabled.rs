//! `ENABLED` and `\cdot` as what they are: a quantifier over the values that the variables have in another state.

use std::cell::RefCell;

use super::rewrite::{unchanged, unfold};
use super::term::{Binder, Head, Level, Op, Read, Symbol, Term, unreadable};
use super::witness;

/// The state in which a variable is read.
#[derive(Clone, Copy)]
enum State<'a> {
    Current,
    Next,
    /// Each variable that has been met, with the bound symbol that stands for its value.
    Quantified(&'a RefCell<Vec<[Symbol; 2]>>),
    /// After the next one, which SANY lets nothing refer to.
    Beyond,
}

/// Remembers the hidden definitions that it had to look into.
#[derive(Default)]
pub struct Expansion {
    pub unfolded: Vec<u64>,
    /// Puts in the next values that an action spells out.
    pub finds_witnesses: bool,
}

impl Expansion {
    /// `term`, an `ENABLED` or a `\cdot`, with no such operator left in it.
    pub fn of(&mut self, term: &Term) -> Read<Term> {
        self.read(term, State::Current, State::Next)
    }

    fn read(&mut self, term: &Term, now: State, next: State) -> Read<Term> {
        if term.is_constant() {
            return Ok(term.clone());
        }
        let values = RefCell::default();
        let other = State::Quantified(&values);
        let body = match (&term.head, &term.parts[..]) {
            (Head::Op(Op::Prime), [value]) => return self.read(value, next, State::Beyond),
            (Head::Op(Op::Unchanged), [value]) => return self.read(&unchanged(value), now, next),
            (Head::Op(Op::Enabled), [action]) => Term::op(Op::And, [self.read(action, now, other)?]),
            (Head::Op(Op::Cdot), [first, second]) => {
                Term::op(Op::And, [self.read(first, now, other)?, self.read(second, other, next)?])
            }
            (Head::Apply(symbol), _) if symbol.is_variable() => return value_of(symbol, term, now),
            (Head::Apply(symbol), _) if term.is_modal() || !is_same_in(symbol, now) => {
                self.unfolded.push(symbol.id);
                let body = unfold(term)
                    .unwrap_or_else(|| unreadable(format!("{} has no definition to look into", symbol.name)));
                return self.read(&body?, now, next);
            }
            _ if term.is_modal() => return unreadable("a temporal formula stands under ENABLED"),
            _ => return term.map_parts(|part| self.read(part, now, next)),
        };
        let bound: Vec<Symbol> = values.into_inner().into_iter().map(|[_, value]| value).collect();
        if self.finds_witnesses {
            witness::exists(&bound, body)
        } else {
            Term::quantified(Binder::Exists, &bound, body).bounded()
        }
    }
}

/// Whether the bare name of `symbol` stands for its value in `state`.
fn is_same_in(symbol: &Symbol, state: State) -> bool {
    symbol.level == Level::Constant || (symbol.level == Level::State && matches!(state, State::Current))
}

fn value_of(variable: &Symbol, term: &Term, state: State) -> Read<Term> {
    match state {
        State::Current => Ok(term.clone()),
        State::Next => Ok(Term::op(Op::Prime, [term.clone()])),
        State::Beyond => unreadable("a variable is primed twice"),
        State::Quantified(values) => {
            let mut values = values.borrow_mut();
            let position = values.iter().position(|[known, _]| known == variable).unwrap_or_else(|| {
                values.push([variable.clone(), Symbol::constant(&variable.name)]);
                values.len() - 1
            });
            Ok(Term::of(&values[position][1]))
        }
    }
}
