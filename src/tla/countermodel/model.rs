//! A behaviour of two states, the second of which lasts forever, whose values are drawn as a formula asks for them.
//!
//! All that is drawn is then checked, and nothing that a success rests on is taken back. So chance decides only whether
//! a formula is settled, and never how.

use fastrand::Rng;

use super::cells::{Cell, Cells};
use super::value::Value;
use crate::tla::term::{Head, Level, Op, Symbol, Term};

/// What a bound symbol stands for.
#[derive(Clone)]
pub enum Bound {
    Value(Value),
    /// One value of our choice.
    Witness,
    /// Every value, so that nothing which depends on it is known.
    Arbitrary,
}

/// What a term is: a value, or a cell that has none yet.
pub enum Found {
    Known(Value),
    Free(Cell),
}

/// The kind of value that its place calls for.
#[derive(Clone, Copy)]
pub enum Kind {
    Any,
    Number,
    Set,
    Sequence,
}

pub struct Model {
    pub cells: Cells,
    pub chance: Rng,
    /// How much more it may look at.
    pub fuel: usize,
    pub in_second_state: bool,
    /// By the ids of the symbols, innermost last.
    bound: Vec<(u64, Bound)>,
}

pub fn builtin(term: &Term) -> Option<&'static str> {
    if let Head::Op(Op::Builtin(builtin)) = &term.head { Some(builtin.name) } else { None }
}

/// The one symbol that `term` binds.
pub fn only_bound(term: &Term) -> Option<&Symbol> {
    match &term.head {
        Head::Bind(_, patterns) if patterns.len() == 1 && !patterns[0].is_tuple => patterns[0].symbols.first(),
        _ => None,
    }
}

impl Model {
    pub fn new(seed: u64) -> Self {
        let chance = Rng::with_seed(seed);
        Self { cells: Cells::default(), chance, fuel: 0, in_second_state: false, bound: Vec::new() }
    }

    pub fn spend(&mut self, fuel: usize) -> Option<()> {
        let is_enough = self.fuel >= fuel;
        self.fuel = self.fuel.saturating_sub(fuel);
        is_enough.then_some(())
    }

    pub fn visit(&mut self, term: &Term) -> Option<()> {
        self.spend(1 + (term.parts.len() + self.bound.len()) / 8)
    }

    /// A value costs its size, which keeps one from doubling with each fact.
    pub fn paid_for(&mut self, value: Value) -> Option<Value> {
        self.spend(value.size()? / 4).map(|()| value)
    }

    /// Whether `holds` of all the `items`, or else of one, which are then tried in any order.
    pub fn all_or_one<T>(
        &mut self,
        needs_all: bool,
        items: impl IntoIterator<Item = T>,
        mut holds: impl FnMut(&mut Self, T) -> bool,
    ) -> bool {
        let start = self.cells.mark();
        if needs_all {
            return items.into_iter().all(|item| holds(self, item).then(|| self.cells.acquit(start)).is_some());
        }
        let mut items: Vec<T> = items.into_iter().collect();
        self.chance.shuffle(&mut items);
        items.into_iter().any(|item| {
            let has_held = holds(self, item);
            if !has_held {
                self.cells.undo(start);
            }
            has_held
        })
    }

    pub fn in_state<T>(&mut self, is_second: bool, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.in_second_state, is_second);
        let result = work(self);
        self.in_second_state = outer;
        result
    }

    pub fn binding<T>(&mut self, symbol: &Symbol, bound: Bound, work: impl FnOnce(&mut Self) -> T) -> T {
        self.bound.push((symbol.id, bound));
        let result = work(self);
        self.bound.pop();
        result
    }

    /// `symbol` applied to `arguments`, which are `None` if one of them is not known.
    pub fn applied(&mut self, symbol: &Symbol, arguments: Option<Vec<Value>>) -> Option<Found> {
        let (id, mut key) = (symbol.id, Vec::new());
        if let Some(position) = self.bound.iter().rposition(|(bound, _)| *bound == id) {
            match &self.bound[position].1 {
                Bound::Value(value) => return Some(Found::Known(value.clone())),
                Bound::Arbitrary => return None,
                // It may depend on the values that are bound around it.
                Bound::Witness => key.extend(self.bound[..position].iter().filter_map(|(_, outer)| match outer {
                    Bound::Value(value) => Some(value.clone()),
                    _ => None,
                })),
            }
        }
        if !symbol.shape.is_empty() && !self.is_uniform(id, arguments.is_none()) {
            key.extend(arguments?);
        }
        // A definition that we cannot read has the highest level, and may yet be a constant to tlapm.
        let in_second_state = self.in_second_state && symbol.level == Level::State;
        Some(self.found(Cell::Symbol { id, in_second_state, arguments: key }))
    }

    fn is_uniform(&mut self, id: u64, is_wanted: bool) -> bool {
        let drawn = Value::Truth(is_wanted || self.chance.u8(..8) == 0);
        self.cells.fill(Cell::IsUniform { id }, drawn, self.cells.mark()) == Value::Truth(true)
    }

    pub fn found(&mut self, cell: Cell) -> Found {
        self.cells.read(&cell).map_or(Found::Free(cell), Found::Known)
    }

    /// Mostly 0, 1 or 2.
    pub fn small_number(&mut self) -> i64 {
        let limit = if self.chance.u8(..4) == 0 { 8 } else { 3 };
        self.chance.i64(0..limit)
    }

    pub fn draw(&mut self, kind: Kind) -> Value {
        // With one element, most invariants hold. An empty set would leave nothing to draw from it.
        let length = self.chance.choice([0, 1, 1, 1, 1, 2, 2, 3]).expect("there are lengths");
        match kind {
            Kind::Any => {
                let kind = self.chance.choice([Kind::Number, Kind::Number, Kind::Set, Kind::Sequence]);
                self.draw(kind.expect("there are kinds"))
            }
            Kind::Number => Value::Number(if self.chance.u8(..8) == 0 { -1 } else { self.small_number() }),
            Kind::Set => {
                let first = self.chance.choice([0, 0, 1, 1, 2, 4]).expect("there are starts");
                Value::set((first..first + length).map(Value::Number))
            }
            Kind::Sequence => Value::tuple((0..length).map(|_| Value::Number(self.small_number()))),
        }
    }
}
