//! Membership in sets that may be too large to list.

use std::collections::BTreeSet;

use super::model::{Bound, Kind, Model, builtin, only_bound};
use super::value::Value;
use crate::tla::term::{Binder, Head, Op, Term};

impl Model {
    pub fn elements(&mut self, set: &Term) -> Option<BTreeSet<Value>> {
        self.value(set, Kind::Set)?.into_elements()
    }

    /// Whether it is now known that `set` has `element`, or, if that is not `wanted`, that it has not.
    pub fn has(&mut self, set: &Term, element: &Value, wanted: bool) -> bool {
        if self.visit(set).is_none() {
            return false;
        }
        let parts = &set.parts;
        // With no list, `element` has the wrong form for the set.
        let mut each = |members: Option<Vec<(&Term, Value)>>| match members {
            Some(members) => self.all_or_one(wanted, members, |model, (set, member)| model.has(set, &member, wanted)),
            None => !wanted,
        };
        match (&set.head, builtin(set)) {
            (_, Some("Nat")) => matches!(element, Value::Number(0..)) == wanted,
            (_, Some("Int")) => matches!(element, Value::Number(_)) == wanted,
            (_, Some("STRING")) => wanted && matches!(element, Value::Text(_)),
            (_, Some("$cap")) => each(Some(parts.iter().map(|part| (part, element.clone())).collect())),
            (_, Some("$powerset")) => {
                let elements = element.clone().into_elements();
                elements.is_some_and(|all| each(Some(all.into_iter().map(|one| (&parts[0], one)).collect())))
            }
            _ if matches!(element, Value::Text(_)) && is_of_functions(set) => false,
            (_, Some("Seq")) => {
                each(element.items().map(|items| items.into_iter().map(|item| (&parts[0], item)).collect()))
            }
            (Head::Op(Op::Product), _) => {
                let items = element.items().filter(|items| items.len() == parts.len());
                each(items.map(|items| parts.iter().zip(items).collect()))
            }
            (Head::Op(Op::RecordSet(fields)), _) => {
                each(element.fields(fields).map(|own| parts.iter().zip(own).collect()))
            }
            (Head::Op(Op::FunctionSet), _) => {
                let Value::Function(pairs) = element else { return !wanted };
                let Some(domain) = self.elements(&parts[0]) else { return false };
                if !domain.iter().eq(pairs.keys()) {
                    return !wanted;
                }
                self.all_or_one(wanted, pairs.values(), |model, value| model.has(&parts[1], value, wanted))
            }
            (Head::Op(Op::Prime), _) => self.in_state(true, |model| model.has(&parts[0], element, wanted)),
            (Head::Bind(Binder::Filter, _), _) => only_bound(set).is_some_and(|symbol| {
                self.all_or_one(wanted, [true, false], |model, is_of_the_base| match is_of_the_base {
                    true => model.has(&parts[0], element, wanted),
                    false => {
                        model.binding(symbol, Bound::Value(element.clone()), |model| model.makes(&parts[1], wanted))
                    }
                })
            }),
            (_, Some("$cup")) => self.all_or_one(!wanted, parts, |model, part| model.has(part, element, wanted)),
            (_, Some("$setminus")) => {
                let sides = [(&parts[0], wanted), (&parts[1], !wanted)];
                self.all_or_one(wanted, sides, |model, (side, wanted)| model.has(side, element, wanted))
            }
            _ => {
                let found = self.value_or(set, |_| Some(Value::set(wanted.then(|| element.clone()))));
                found.and_then(Value::into_elements).is_some_and(|all| all.contains(element) == wanted)
            }
        }
    }

    /// Likely an element of `set`. Whoever asks must check that.
    pub fn draw_from(&mut self, set: &Term) -> Option<Value> {
        self.visit(set)?;
        let (parts, length) = (&set.parts, self.chance.usize(0..3));
        let mut one_of_each = |sets: &[Term]| sets.iter().map(|set| self.draw_from(set)).collect::<Option<Vec<_>>>();
        let drawn = match (&set.head, builtin(set)) {
            (_, Some("Nat")) => Value::Number(self.small_number()),
            (_, Some("Int")) => self.draw(Kind::Number),
            (_, Some("STRING")) => Value::Text("a".repeat(length + 1)),
            (_, Some("Seq")) => Value::tuple(one_of_each(&vec![parts[0].clone(); length])?),
            (_, Some("$powerset")) => self.draw_subset(&parts[0]),
            (_, Some("$cup")) => {
                let part = self.chance.choice(parts)?;
                self.draw_from(part)?
            }
            (_, Some("$cap" | "$setminus")) | (Head::Bind(Binder::Filter, _), _) => self.draw_from(&parts[0])?,
            (Head::Op(Op::Prime), _) => self.in_state(true, |model| model.draw_from(&parts[0]))?,
            (Head::Op(Op::Product), _) => Value::tuple(one_of_each(parts)?),
            (Head::Op(Op::RecordSet(fields)), _) => Value::record(fields, one_of_each(parts)?),
            (Head::Op(Op::FunctionSet), _) => {
                let pairs = self.elements(&parts[0])?.into_iter().map(|key| Some((key, self.draw_from(&parts[1])?)));
                Value::Function(pairs.collect::<Option<_>>()?)
            }
            _ => {
                let elements = self.elements(set)?;
                self.chance.choice(elements)?
            }
        };
        self.paid_for(drawn)
    }

    /// Likely a subset of `set`.
    pub fn draw_subset(&mut self, set: &Term) -> Value {
        Value::set((0..self.chance.usize(0..3)).filter_map(|_| self.draw_from(set)))
    }
}

/// A string is a function too, whose values are not known.
fn is_of_functions(set: &Term) -> bool {
    matches!(set.head, Head::Op(Op::Product | Op::FunctionSet)) || builtin(set) == Some("Seq")
}
