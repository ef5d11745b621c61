//! The values that a model has drawn so far, and which of them may be to blame when a formula fails.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use super::value::Value;

const MAX_SOURCES: usize = 64;

/// Something whose value is ours to choose.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cell {
    Symbol {
        id: u64,
        in_second_state: bool,
        arguments: Vec<Value>,
    },
    /// Whether an operator has one value for all arguments.
    IsUniform {
        id: u64,
    },
    /// `f[x]` outside the domain of `f`.
    Outside {
        function: Value,
        argument: Value,
    },
    /// What `CHOOSE` makes of these candidates.
    Choice(BTreeSet<Value>),
    /// The provers cannot look under `ENABLED`, so it is enough that it always has this value.
    Enabled,
}

struct Drawn {
    cell: Cell,
    value: Value,
    /// The positions of the cells that were read to draw it.
    sources: Vec<usize>,
}

/// How far an evaluation had got.
#[derive(Clone, Copy)]
pub struct Mark {
    drawn: usize,
    read: usize,
}

#[derive(Default)]
pub struct Cells {
    /// In the order of drawing. One that is forgotten leaves a gap.
    drawn: Vec<Option<Drawn>>,
    positions: HashMap<Cell, usize>,
    /// The positions of those that were read for anything that has not turned out well.
    suspects: Vec<usize>,
}

impl Cells {
    pub fn mark(&self) -> Mark {
        Mark { drawn: self.drawn.len(), read: self.suspects.len() }
    }

    pub fn read(&mut self, cell: &Cell) -> Option<Value> {
        let position = *self.positions.get(cell)?;
        self.suspects.push(position);
        self.drawn[position].as_ref().map(|drawn| drawn.value.clone())
    }

    /// Gives the cell's value, which is not `value` if the drawing that began at `since` has filled it already.
    pub fn fill(&mut self, cell: Cell, value: Value, since: Mark) -> Value {
        self.read(&cell).unwrap_or_else(|| {
            let sources = self.suspects[since.read..].iter().copied().take(MAX_SOURCES).collect();
            self.suspects.push(self.drawn.len());
            self.positions.insert(cell.clone(), self.drawn.len());
            self.drawn.push(Some(Drawn { cell, value: value.clone(), sources }));
            value
        })
    }

    pub fn acquit(&mut self, since: Mark) {
        self.suspects.truncate(since.read);
    }

    pub fn undo(&mut self, since: Mark) {
        for drawn in self.drawn.drain(since.drawn..).flatten() {
            self.positions.remove(&drawn.cell);
        }
        let read = self.suspects.split_off(since.read);
        self.suspects.extend(read.into_iter().filter(|position| *position < since.drawn));
    }

    /// Also forgets all that was drawn from it. Later cells are likelier, as less rests on them.
    pub fn forget_a_suspect(&mut self, chance: &mut Rng) {
        let suspects = BTreeSet::from_iter(self.suspects.drain(..));
        let Some(first) = chance.choice(&suspects).max(chance.choice(&suspects)).copied() else { return };
        for position in first..self.drawn.len() {
            let has_lost_a_source = |drawn: &Drawn| drawn.sources.iter().any(|source| self.drawn[*source].is_none());
            if position == first || self.drawn[position].as_ref().is_some_and(has_lost_a_source) {
                self.drawn[position].take().map(|drawn| self.positions.remove(&drawn.cell));
            }
        }
    }
}
