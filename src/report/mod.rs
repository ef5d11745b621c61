//! Scores, statistics, tables, the HTML page and the progress display.

mod chart;
pub mod export;
pub mod html;
mod load;
pub mod progress;
mod score;
pub mod scorecard;
mod statistics;
pub mod table;

pub use self::load::{Run, read_records};
pub use self::score::{Comparison, Score, Scoring};
