//! Keeps the journal, schedules attempts, resumes, shards and submits. Emits timed events; prints nothing.
//!
//! `entry` → `history` → `next` decide what is to be done, and are pure. `runner` does it, and tells the `journal`.

mod condition;
mod entry;
pub mod folder;
mod former;
mod grading;
mod history;
mod journal;
mod launching;
pub mod live;
pub mod merge;
mod next;
mod opening;
mod pacing;
mod planned;
mod policy;
mod prepared;
mod pulse;
mod purse;
mod record;
mod regrade;
mod replay;
mod request;
mod reserve;
mod runner;
mod scribe;
pub mod settings;
pub mod setup;
pub mod shard;
mod shares;
mod signals;
pub mod slurm;
pub mod spend;
mod stop;
mod stored;
#[cfg(test)]
mod tests;
mod trail;

pub use self::entry::{Check, Flags};
pub use self::opening::Resume;
pub use self::pacing::Pacing;
pub use self::prepared::Prepared;
pub use self::record::{Continuation, Graded, Record, Termination, headline};
pub use self::request::{Request, Room};
pub use self::runner::{Event, Happening, Runner};
pub use self::signals::Signals;
pub use self::stop::Halt;
pub use self::stored::{Results, Stored, publish_journal, read, read_checks};
pub use self::trail::Stretch;
