//! Is a suite sound, solvable and free of free passes? Also makes suites that are.

mod explain;
mod findings;
mod gate;
mod generation;
mod givens;
mod verdicts;

pub(crate) use self::findings::{Finding, Status, Validator, suite_faults};
pub(crate) use self::generation::{Gates, Generated, Generation, Sources};
pub use self::givens::restated;
pub(crate) use self::verdicts::Verdicts;
