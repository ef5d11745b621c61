//! What the audit asks of the provers, and what it doubts in the end.

use std::ops::RangeInclusive;

use super::first_order::Statement;
use super::subject::{Effort, Record};
use crate::tla::proof::Position;

#[derive(Debug, Clone)]
pub enum Problem {
    /// Clauses for LS4, which hold if they have no model.
    Temporal(String),
    FirstOrder(Statement),
}

#[derive(Debug, Clone)]
pub struct Question<'a> {
    pub problem: Problem,
    /// How tlapm proved the step behind it.
    pub hint: Option<&'a Record>,
    /// How many of Z3's resources it gets at a glance.
    pub glance: u64,
}

/// About the median of the official proofs.
pub const GLANCE: u64 = 10_000;

/// Says of each question whether it was proved, or fails for a reason that is not the questions'.
pub type Provers<'a, E> = &'a mut dyn FnMut(&[Question], Effort) -> Result<Vec<bool>, E>;

#[derive(Debug, Clone)]
pub struct Doubt {
    pub place: RangeInclusive<Position>,
    /// Absent if the audit ended before it had decided this.
    pub why: Option<String>,
}
