//! Is a suite sound, solvable and free of free passes? Also makes suites that are.

mod countermodel;
mod findings;
mod gate;
mod generation;
mod givens;
mod verdicts;

pub use self::countermodel::placeholder_is_refuted;
pub(crate) use self::findings::{Finding, Status, Validator, suite_faults};
pub(crate) use self::generation::{Gates, Generated, Generation, Sources};
pub use self::givens::restated;
pub(crate) use self::verdicts::Verdicts;
