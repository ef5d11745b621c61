//! What a step has to show, and from which facts.

use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use crate::tla::proof::Position;
use crate::tla::rewrite::Expanded;
use crate::tla::term::{Symbol, Term};

pub struct Fact {
    pub term: Term,
    pub source: Source,
    /// It holds from every later state too, and not only from this one.
    pub holds_always: bool,
    /// It holds whatever the next state is.
    pub holds_for_any_step: bool,
}

pub enum Source {
    /// By the task.
    Given,
    Assumed,
    /// By these claims. A lemma lists none, as they share no assumption with its users.
    Proved(Range<usize>),
}

/// One thing that a prover has to show.
pub struct Claim {
    /// Where tlapm reports it.
    pub place: RangeInclusive<Position>,
    pub goal: Term,
    /// It is what a `BY` or an `OBVIOUS` is to prove, and not a fact that is cited or a side condition.
    pub is_of_a_proof: bool,
    pub facts: Vec<Rc<Fact>>,
    pub expanded: Rc<Expanded>,
    /// What the proof has declared with `NEW`, `TAKE` or `PICK`.
    pub declared: Vec<Symbol>,
    /// All that is assumed here, whether or not it is among `facts`.
    pub assumptions: Vec<Rc<Fact>>,
}
