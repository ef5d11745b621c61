//! Scores, their analysis, exports, the HTML page and the live display.
//!
//! `load` and `find` give runs, `cohort` scores those that can be compared, and the rest shows a cohort in some form.

mod cohort;
mod comparison;
mod condition;
pub mod csv;
mod curve;
pub mod document;
pub mod estimate;
pub mod export;
mod failure;
pub mod figure;
pub mod find;
pub mod follow;
pub mod forecast;
mod item;
pub mod json;
mod latex;
mod load;
mod naming;
pub mod page;
pub mod progress;
mod score;
pub mod scorecard;
mod statistics;
pub mod status;
mod table;
pub mod tables;
mod transcript;
mod validation;
pub mod website;
pub mod words;

pub use self::cohort::Cohort;
pub use self::curve::Budgets;
pub use self::load::{Run, read_records};
pub use self::score::{Score, Scoring};
pub(crate) use self::validation::Validation;
