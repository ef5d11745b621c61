//! A behaviour of two states, the second of which lasts forever, whose values are drawn as a formula asks for them.
//!
//! A value never changes once it is drawn, and all that is drawn is then checked. So chance decides only whether a
//! formula is settled, and never how.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::value::Value;
use crate::tla::term::{Binder, Head, Level, Op, Symbol, Term};

/// How many terms one model may look at.
const FUEL: u32 = 5_000;

/// Something whose value is ours to choose.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Cell {
    Symbol {
        id: u64,
        in_second_state: bool,
        arguments: Vec<Value>,
    },
    /// `f[x]` outside the domain of `f`.
    Outside {
        function: Value,
        argument: Value,
    },
}

/// What a term is: a value, or a cell that has none yet.
enum Found {
    Known(Value),
    Free(Cell),
}

/// The kind of value that its place calls for.
#[derive(Clone, Copy)]
enum Kind {
    Any,
    Number,
    Set,
    Sequence,
}

pub struct Model {
    cells: BTreeMap<Cell, Value>,
    in_second_state: bool,
    /// The provers cannot look under `ENABLED`, so it is enough that it always has this value.
    enabled: bool,
    chance: Rng,
    fuel: u32,
}

fn builtin(term: &Term) -> Option<&'static str> {
    if let Head::Op(Op::Builtin(builtin)) = &term.head { Some(builtin.name) } else { None }
}

/// The one symbol that `term` binds.
fn only_bound(term: &Term) -> Option<&Symbol> {
    match &term.head {
        Head::Bind(_, patterns) if patterns.len() == 1 && !patterns[0].is_tuple => patterns[0].symbols.first(),
        _ => None,
    }
}

fn kind_for(term: &Term) -> Kind {
    match (&term.head, builtin(term)) {
        (Head::Op(Op::Set) | Head::Bind(Binder::Filter | Binder::Map, _), _) => Kind::Set,
        (_, Some("$cup" | "$cap" | "$setminus" | "$union" | "$powerset")) => Kind::Set,
        (_, Some("Len" | "Head" | "Tail" | "Append" | "$circ" | "SubSeq" | "$domain")) => Kind::Sequence,
        (Head::Op(Op::Number(_)), _) | (_, Some(_)) => Kind::Number,
        _ => Kind::Any,
    }
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let mut chance = Rng::with_seed(seed);
        Self { cells: BTreeMap::new(), in_second_state: false, enabled: chance.bool(), chance, fuel: FUEL }
    }

    /// Whether `formula` is now known to have the value `wanted`.
    pub fn makes(&mut self, formula: &Term, wanted: bool) -> bool {
        let Some(fuel) = self.fuel.checked_sub(1) else { return false };
        self.fuel = fuel;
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
            (Head::Op(Op::If), _) => self.branch(formula).is_some_and(|branch| self.makes(branch, wanted)),
            (Head::Op(Op::Prime), _) => self.in_state(true, |model| model.makes(&parts[0], wanted)),
            (Head::Op(op @ (Op::Always | Op::Eventually)), _) => {
                let states = BTreeSet::from([self.in_second_state, true]);
                let holds = |model: &mut Self, state| model.in_state(state, |model| model.makes(&parts[0], wanted));
                self.all_or_one((*op == Op::Always) == wanted, states, holds)
            }
            (Head::Op(Op::Enabled), _) => self.enabled == wanted,
            (Head::Op(Op::Equal), _) => self.makes_equal(&parts[0], &parts[1], wanted),
            (_, Some("$neq")) => self.makes_equal(&parts[0], &parts[1], !wanted),
            (Head::Op(Op::In), _) => self.makes_member(&parts[0], &parts[1], wanted),
            (_, Some("$notin")) => self.makes_member(&parts[0], &parts[1], !wanted),
            (_, Some("$subseteq")) => self.elements(&parts[0]).is_some_and(|elements| {
                self.all_or_one(wanted, elements, |model, element| model.has(&parts[1], &element, wanted))
            }),
            (Head::Bind(Binder::Forall | Binder::New, _), _) => self.quantifies(formula, wanted, wanted),
            (Head::Bind(Binder::Exists, _), _) => self.quantifies(formula, !wanted, wanted),
            _ => self.value_or(formula, |_| Some(Value::Truth(wanted))) == Some(Value::Truth(wanted)),
        }
    }

    /// Whether `holds` of all the `items`, or else of one, which are then tried in any order.
    fn all_or_one<T>(
        &mut self,
        needs_all: bool,
        items: impl IntoIterator<Item = T>,
        mut holds: impl FnMut(&mut Self, T) -> bool,
    ) -> bool {
        if needs_all {
            return items.into_iter().all(|item| holds(self, item));
        }
        let mut items: Vec<T> = items.into_iter().collect();
        self.chance.shuffle(&mut items);
        items.into_iter().any(|item| holds(self, item))
    }

    fn truth(&mut self, formula: &Term) -> Option<bool> {
        let first = self.chance.bool();
        [first, !first].into_iter().find(|wanted| self.makes(formula, *wanted))
    }

    fn branch<'t>(&mut self, choice: &'t Term) -> Option<&'t Term> {
        Some(&choice.parts[if self.truth(&choice.parts[0])? { 1 } else { 2 }])
    }

    fn in_state<T>(&mut self, is_second: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.in_second_state, is_second);
        let result = work(self);
        self.in_second_state = outer;
        result
    }

    /// Does `work` with `symbol` bound to `value`, or free. An expanded definition may bind a symbol inside its own scope.
    fn binding<T>(&mut self, symbol: &Symbol, value: Option<Value>, work: impl FnOnce(&mut Self) -> T) -> T {
        let is_own = |cell: &Cell, _: &mut Value| matches!(cell, Cell::Symbol { id, .. } if *id == symbol.id);
        let outer: Vec<_> = self.cells.extract_if(.., is_own).collect();
        let cell = Cell::Symbol { id: symbol.id, in_second_state: false, arguments: Vec::new() };
        self.cells.extend(value.map(|value| (cell, value)));
        let result = work(self);
        self.cells.retain(|cell, value| !is_own(cell, value));
        self.cells.extend(outer);
        result
    }

    fn quantifies(&mut self, formula: &Term, needs_all: bool, wanted: bool) -> bool {
        let Some(symbol) = only_bound(formula) else { return false };
        let holds = |model: &mut Self, value| model.binding(symbol, value, |model| model.makes(formula.body(), wanted));
        match &formula.parts[..] {
            [set, _] if needs_all => {
                self.elements(set).is_some_and(|all| all.into_iter().all(|one| holds(self, Some(one))))
            }
            [set, _] => self.draw_from(set).is_some_and(|one| self.has(set, &one, true) && holds(self, Some(one))),
            _ => !needs_all && holds(self, None),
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

    /// Whether it is now known that `set` has `element`, or, if that is not `wanted`, that it has not.
    fn has(&mut self, set: &Term, element: &Value, wanted: bool) -> bool {
        let parts = &set.parts;
        // With no list, `element` has the wrong form for the set.
        let mut each = |members: Option<Vec<(&Term, Value)>>| match members {
            Some(members) => self.all_or_one(wanted, members, |model, (set, member)| model.has(set, &member, wanted)),
            None => !wanted,
        };
        match (&set.head, builtin(set)) {
            (_, Some("Nat")) => matches!(element, Value::Number(0..)) == wanted,
            (_, Some("Int")) => matches!(element, Value::Number(_)) == wanted,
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
                let field = |name: &String| match element {
                    Value::Function(pairs) if pairs.len() == fields.len() => {
                        pairs.get(&Value::Text(name.clone())).cloned()
                    }
                    _ => None,
                };
                each(parts.iter().zip(fields).map(|(set, name)| Some((set, field(name)?))).collect())
            }
            (Head::Op(Op::FunctionSet), _) => {
                let Value::Function(pairs) = element else { return !wanted };
                let Some(domain) = self.elements(&parts[0]) else { return false };
                if !domain.iter().eq(pairs.keys()) {
                    return !wanted;
                }
                self.all_or_one(wanted, pairs.values(), |model, value| model.has(&parts[1], value, wanted))
            }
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
    fn draw_from(&mut self, set: &Term) -> Option<Value> {
        let (parts, length) = (&set.parts, self.chance.usize(0..3));
        let mut one_of_each = |sets: &[Term]| sets.iter().map(|set| self.draw_from(set)).collect::<Option<Vec<_>>>();
        Some(match (&set.head, builtin(set)) {
            (_, Some("Nat")) => Value::Number(length as i64),
            (_, Some("Int")) => self.draw(Kind::Number),
            (_, Some("Seq")) => Value::tuple(one_of_each(&vec![parts[0].clone(); length])?),
            (_, Some("$powerset")) => Value::set(one_of_each(&vec![parts[0].clone(); length])?),
            (_, Some("$cup" | "$cap" | "$setminus")) => self.draw_from(&parts[0])?,
            (Head::Op(Op::Product), _) => Value::tuple(one_of_each(parts)?),
            (Head::Op(Op::RecordSet(fields)), _) => record(fields, one_of_each(parts)?),
            (Head::Op(Op::FunctionSet), _) => {
                let pairs = self.elements(&parts[0])?.into_iter().map(|key| Some((key, self.draw_from(&parts[1])?)));
                Value::Function(pairs.collect::<Option<_>>()?)
            }
            _ => {
                let elements = self.elements(set)?;
                self.chance.choice(elements)?
            }
        })
    }

    fn draw(&mut self, kind: Kind) -> Value {
        // An empty set would leave nothing to draw from it, so that is the rarest.
        let length = self.chance.i64(1..8).min(self.chance.i64(0..8) * 2).min(self.chance.i64(1..4));
        match kind {
            Kind::Any => {
                let kind = self.chance.choice([Kind::Number, Kind::Number, Kind::Set, Kind::Sequence]);
                self.draw(kind.expect("there are kinds"))
            }
            Kind::Number => Value::Number(self.chance.i64(-1..4)),
            Kind::Set => Value::set((0..length).map(Value::Number)),
            Kind::Sequence => Value::tuple((0..length).map(Value::Number)),
        }
    }

    fn elements(&mut self, set: &Term) -> Option<BTreeSet<Value>> {
        self.value(set, Kind::Set)?.into_elements()
    }

    fn value(&mut self, term: &Term, kind: Kind) -> Option<Value> {
        self.value_or(term, |model| Some(model.draw(kind)))
    }

    fn values(&mut self, terms: &[Term]) -> Option<Vec<Value>> {
        terms.iter().map(|term| self.value(term, Kind::Any)).collect()
    }

    /// The value of `term`, which `draw` gives it if it is free. Drawing may itself fill the cell.
    fn value_or(&mut self, term: &Term, draw: impl FnOnce(&mut Self) -> Option<Value>) -> Option<Value> {
        match self.look_up(term)? {
            Found::Known(value) => Some(value),
            Found::Free(cell) => {
                let drawn = draw(self)?;
                Some(self.cells.entry(cell).or_insert(drawn).clone())
            }
        }
    }

    fn look_up(&mut self, term: &Term) -> Option<Found> {
        self.fuel = self.fuel.checked_sub(1)?;
        let cell = match &term.head {
            Head::Op(Op::Prime) => return self.in_state(true, |model| model.look_up(&term.parts[0])),
            Head::Apply(symbol) => Cell::Symbol {
                id: symbol.id,
                in_second_state: self.in_second_state && symbol.level > Level::Constant,
                arguments: self.arguments(&term.parts)?,
            },
            Head::Op(Op::At) => {
                let [function, argument] = self.values(&term.parts)?.try_into().ok()?;
                match &function {
                    Value::Function(pairs) if let Some(value) = pairs.get(&argument) => {
                        return Some(Found::Known(value.clone()));
                    }
                    Value::Text(_) => return None,
                    _ => Cell::Outside { function, argument },
                }
            }
            _ => return self.computed(term).map(Found::Known),
        };
        Some(self.cells.get(&cell).cloned().map_or(Found::Free(cell), Found::Known))
    }

    /// An operator that takes an operator is one that ignores it.
    fn arguments(&mut self, terms: &[Term]) -> Option<Vec<Value>> {
        let plain = terms.iter().filter(|term| !term.is_lambda());
        plain.map(|term| self.value(term, Kind::Any)).collect()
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
            Head::Op(Op::Record(fields)) => record(fields, self.values(parts)?),
            Head::Op(Op::If) => {
                let branch = self.branch(term)?;
                self.value(branch, Kind::Any)?
            }
            Head::Op(Op::Except) => {
                let Value::Function(mut pairs) = self.value(&parts[0], Kind::Sequence)? else { return None };
                let [key, new] = self.values(&parts[1..])?.try_into().ok()?;
                pairs.entry(key).and_modify(|old| *old = new);
                Value::Function(pairs)
            }
            // The provers take a list of one item for that item, whatever its value.
            Head::Op(Op::And | Op::Or) if parts.len() < 2 => return None,
            Head::Op(Op::Not | Op::And | Op::Or | Op::Implies | Op::Equiv | Op::Equal | Op::In)
            | Head::Bind(Binder::Forall | Binder::Exists, _) => Value::Truth(self.truth(term)?),
            Head::Op(Op::Builtin(builtin)) => {
                let kind =
                    |position| if position == 0 || builtin.name != "SubSeq" { kind_for(term) } else { Kind::Number };
                let arguments = parts.iter().enumerate().map(|(position, part)| self.value(part, kind(position)));
                Value::of_builtin(builtin.name, &arguments.collect::<Option<Vec<_>>>()?)?
            }
            Head::Bind(binder @ (Binder::Filter | Binder::Map | Binder::Function), _) => self.built(*binder, term)?,
            // Any choice will do that depends only on what there is to choose from.
            Head::Bind(Binder::Choose, _) if parts.len() == 2 => {
                self.built(Binder::Filter, term)?.into_elements()?.pop_first()?
            }
            _ => return None,
        })
    }

    /// A set or a function that `term` builds from each element of a set.
    fn built(&mut self, binder: Binder, term: &Term) -> Option<Value> {
        let symbol = only_bound(term)?;
        let mut pairs = BTreeMap::new();
        for element in self.elements(&term.parts[0])? {
            let image = self.binding(symbol, Some(element.clone()), |model| match binder {
                Binder::Filter => model.truth(term.body()).map(Value::Truth),
                _ => model.value(term.body(), Kind::Any),
            });
            pairs.insert(element, image?);
        }
        Some(match binder {
            Binder::Filter => Value::set(
                pairs.into_iter().filter(|(_, is_kept)| *is_kept == Value::Truth(true)).map(|(kept, _)| kept),
            ),
            Binder::Map => Value::set(pairs.into_values()),
            _ => Value::Function(pairs),
        })
    }
}

/// A string is a function too, whose values are not known.
fn is_of_functions(set: &Term) -> bool {
    matches!(set.head, Head::Op(Op::Product | Op::FunctionSet)) || builtin(set) == Some("Seq")
}

fn record(fields: &[String], values: Vec<Value>) -> Value {
    Value::Function(fields.iter().cloned().map(Value::Text).zip(values).collect())
}
