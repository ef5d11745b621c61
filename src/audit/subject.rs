//! What the audit is given, and how much of it is to be done.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use crate::tla::proof::Position;
use crate::tla::syntax::{Module, Node};
use crate::toolchain::Prover;

/// How tlapm says that it proved one obligation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub place: Position,
    /// Absent where tlapm needed none.
    pub prover: Option<Prover>,
    /// Isabelle's.
    pub tactic: Option<String>,
    pub seconds: Option<u32>,
    pub work: Option<u64>,
    /// See [`atoms`].
    pub atoms: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// Z3 alone, for a few resources.
    Glance,
    Short,
    Full,
}

/// A grader uses both parts, with full effort.
#[derive(Debug, Clone, Copy)]
pub struct Parts {
    pub confirm: bool,
    pub net: bool,
    /// The most that a question gets.
    pub effort: Effort,
}

impl Default for Parts {
    fn default() -> Self {
        Self { confirm: true, net: true, effort: Effort::Full }
    }
}

pub struct Subject<'a> {
    /// SANY has accepted it and its context.
    pub main: &'a Module,
    pub context: &'a [&'a Module],
    pub is_submitted: &'a dyn Fn(Node) -> bool,
    /// The lines of the submitted definitions and lemmas that a PASS says nothing of.
    pub helpers: &'a [Range<usize>],
    /// Sorted by place.
    pub proved: &'a [Record],
    /// Text that needs no audit now: it has had one, or tlapm has not proved it. Sorted.
    pub exempt: &'a [RangeInclusive<Position>],
    /// The positions of the units that have no other text, and so need not be read.
    pub exempt_units: &'a HashSet<usize>,
    pub parts: Parts,
    /// Decides every claim, where a verdict needs only one failure.
    pub keep_going: bool,
}

impl Subject<'_> {
    pub(super) fn is_exempt(&self, place: &RangeInclusive<Position>) -> bool {
        let earlier = self.exempt.partition_point(|span| span.start() <= place.end());
        self.exempt[..earlier].last().is_some_and(|span| span.end() >= place.start())
    }

    pub(super) fn records(&self, place: &RangeInclusive<Position>) -> &[Record] {
        let from = self.proved.partition_point(|record| record.place < *place.start());
        &self.proved[from..from + self.proved[from..].partition_point(|record| record.place <= *place.end())]
    }

    /// How a real prover proved the claim at `place`, if one did.
    pub(super) fn hint(&self, place: &RangeInclusive<Position>) -> Option<&Record> {
        self.records(place).iter().find(|record| record.prover.is_some())
    }
}
