//! The values of terms. `None` is for one that is not known: it may be infinite, or left open by TLA+.

use std::collections::{BTreeMap, BTreeSet};

use super::cells::Cell;
use super::model::{Bound, Found, Kind, Model, builtin};
use super::value::Value;
use crate::tla::term::{Binder, Head, Op, Pattern, Term};

/// What `term` most likely is. For an operator of TLA+, that is also what its first argument is.
pub fn kind_for(term: &Term) -> Kind {
    match (&term.head, builtin(term)) {
        (Head::Op(Op::Set) | Head::Bind(Binder::Filter | Binder::Map, _), _) => Kind::Set,
        (_, Some("$cup" | "$cap" | "$setminus" | "$union" | "$powerset")) => Kind::Set,
        (_, Some("Len" | "Head" | "Tail" | "Append" | "$circ" | "SubSeq" | "$domain")) => Kind::Sequence,
        (Head::Op(Op::Number(_)), _) | (_, Some(_)) => Kind::Number,
        _ => Kind::Any,
    }
}

fn is_formula(term: &Term) -> bool {
    matches!(
        term.head,
        Head::Op(Op::Not | Op::And | Op::Or | Op::Implies | Op::Equiv | Op::Equal | Op::In)
            | Head::Bind(Binder::Forall | Binder::Exists, _)
    ) || matches!(builtin(term), Some("$neq" | "$notin" | "$subseteq"))
}

impl Model {
    pub fn value(&mut self, term: &Term, kind: Kind) -> Option<Value> {
        self.value_or(term, |model| Some(model.draw(kind)))
    }

    fn values(&mut self, terms: &[Term]) -> Option<Vec<Value>> {
        terms.iter().map(|term| self.value(term, Kind::Any)).collect()
    }

    /// The value of `term`, which `draw` gives it if it is free.
    pub fn value_or(&mut self, term: &Term, draw: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        let start = self.cells.mark();
        let value = match self.look_up(term)? {
            Found::Known(value) => value,
            Found::Free(cell) => {
                let drawn = draw(self)?;
                self.cells.fill(cell, drawn, start)
            }
        };
        self.paid_for(value)
    }

    fn look_up(&mut self, term: &Term) -> Option<Found> {
        self.visit(term)?;
        match &term.head {
            Head::Op(Op::Prime) => self.in_state(true, |model| model.look_up(&term.parts[0])),
            Head::Apply(symbol) => {
                // An operator that takes an operator is one that ignores it.
                let plain = term.parts.iter().filter(|part| !part.is_lambda());
                let arguments = plain.map(|part| self.value(part, Kind::Any)).collect();
                self.applied(symbol, arguments)
            }
            Head::Op(Op::At) => {
                let (function, argument) =
                    (self.value(&term.parts[0], Kind::Sequence)?, self.value(&term.parts[1], Kind::Number)?);
                match &function {
                    Value::Function(pairs) if let Some(value) = pairs.get(&argument) => {
                        Some(Found::Known(value.clone()))
                    }
                    Value::Text(_) => None,
                    _ => Some(self.found(Cell::Outside { function, argument })),
                }
            }
            Head::Op(Op::If | Op::Case) => {
                let branch = self.branch(term)?;
                self.look_up(branch)
            }
            Head::Bind(Binder::Choose, _) if term.parts.len() == 2 => self.chosen(term),
            _ => self.computed(term).map(Found::Known),
        }
    }

    /// Any choice will do that depends only on what there is to choose from.
    fn chosen(&mut self, term: &Term) -> Option<Found> {
        let candidates = self.built(Binder::Filter, term)?.into_elements()?;
        Some(match self.chance.choice(&candidates).cloned() {
            Some(drawn) => Found::Known(self.cells.fill(Cell::Choice(candidates), drawn, self.cells.mark())),
            None => self.found(Cell::Choice(BTreeSet::new())),
        })
    }

    fn computed(&mut self, term: &Term) -> Option<Value> {
        let parts = &term.parts;
        Some(match &term.head {
            Head::Op(Op::True) => Value::Truth(true),
            Head::Op(Op::False) => Value::Truth(false),
            Head::Op(Op::Number(digits)) => Value::Number(digits.parse().ok()?),
            Head::Op(Op::Text(text)) if !text.is_empty() && !text.contains('\\') => Value::Text(text.clone()),
            Head::Op(Op::Set) => Value::set(self.values(parts)?),
            Head::Op(Op::Tuple) => Value::tuple(self.values(parts)?),
            Head::Op(Op::Record(fields)) => Value::record(fields, self.values(parts)?),
            Head::Op(Op::Product) => Value::set(self.combinations(parts)?.into_iter().map(Value::tuple)),
            Head::Op(Op::RecordSet(fields)) => {
                Value::set(self.combinations(parts)?.into_iter().map(|values| Value::record(fields, values)))
            }
            Head::Op(Op::Except) => {
                let Value::Function(mut pairs) = self.value(&parts[0], Kind::Sequence)? else { return None };
                let [key, new] = self.values(&parts[1..])?.try_into().ok()?;
                pairs.entry(key).and_modify(|old| *old = new);
                Value::Function(pairs)
            }
            // The provers take a list of one item for that item, whatever its value.
            Head::Op(Op::And | Op::Or) if parts.len() < 2 => return None,
            _ if is_formula(term) => Value::Truth(self.truth(term)?),
            Head::Op(Op::Builtin(builtin)) => {
                let kind =
                    |position| if position == 0 || builtin.name != "SubSeq" { kind_for(term) } else { Kind::Number };
                let arguments = parts.iter().enumerate().map(|(position, part)| self.value(part, kind(position)));
                Value::of_builtin(builtin.name, &arguments.collect::<Option<Vec<_>>>()?)?
            }
            Head::Bind(binder @ (Binder::Filter | Binder::Map | Binder::Function), _) => self.built(*binder, term)?,
            _ => return None,
        })
    }

    /// Every way to take one element from each of `sets`.
    fn combinations(&mut self, sets: &[Term]) -> Option<Vec<Vec<Value>>> {
        let mut combinations = vec![Vec::new()];
        for set in sets {
            let elements = self.elements(set)?;
            self.spend(combinations.len() * elements.len() * sets.len())?;
            let extended = |start: &Vec<Value>| {
                elements.iter().map(|last| [&start[..], std::slice::from_ref(last)].concat()).collect::<Vec<_>>()
            };
            combinations = combinations.iter().flat_map(extended).collect();
        }
        Some(combinations)
    }

    /// A set or a function that `term` builds from the elements of its sets.
    fn built(&mut self, binder: Binder, term: &Term) -> Option<Value> {
        let (Head::Bind(_, patterns), Some((body, sets))) = (&term.head, term.parts.split_last()) else { return None };
        let mut pairs = BTreeMap::new();
        for mut elements in self.combinations(sets)? {
            let image = self.under(patterns, &elements, &mut |model| match binder {
                Binder::Filter => model.truth(body).map(Value::Truth),
                _ => model.value(body, Kind::Any),
            })?;
            pairs.insert(if sets.len() == 1 { elements.pop()? } else { Value::tuple(elements) }, image);
        }
        Some(match binder {
            Binder::Filter => Value::set(
                pairs.into_iter().filter(|(_, is_kept)| *is_kept == Value::Truth(true)).map(|(kept, _)| kept),
            ),
            Binder::Map => Value::set(pairs.into_values()),
            _ => Value::Function(pairs),
        })
    }

    /// Does `work` with one of `values` for each of `patterns`.
    fn under(
        &mut self,
        patterns: &[Pattern],
        values: &[Value],
        work: &mut dyn FnMut(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        let Some((pattern, later)) = patterns.split_first() else { return work(self) };
        let (symbol, value) = (pattern.symbols.first().filter(|_| !pattern.is_tuple)?, values.first()?.clone());
        self.binding(symbol, Bound::Value(value), |model| model.under(later, &values[1..], work))
    }
}
