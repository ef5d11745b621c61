//! Reads syntax trees as terms: what each name means, module by module.
//!
//! It relies on SANY having accepted the modules, so that a name is declared before it is used and is never shadowed.
//! A definition is read when it is first needed, as most of a library never is.

mod expression;
mod instance;
mod language;
mod reader;
mod refinement;
mod scope;
mod selector;
mod substitution;

pub use self::expression::{Assumption, Binding, Bound, Sequent};
pub use self::language::{head_symbol, operands};
pub use self::reader::{Defined, Reader, step_name};
pub use self::scope::{Meaning, Scope};
