//! Shows with no prover that a goal does not follow from some facts, by finding values under which it is false.
//!
//! A definition that is not expanded is a mere name to the provers, and so may be given any value.

mod cells;
mod formulas;
mod model;
mod search;
mod sets;
mod terms;
mod value;

pub use self::search::is_refuted;
