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
pub(crate) mod live;
pub(crate) mod merge;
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
pub(crate) mod settings;
pub(crate) mod setup;
pub(crate) mod shard;
mod shares;
mod signals;
pub(crate) mod slurm;
pub(crate) mod spend;
mod stop;
mod stored;
#[cfg(test)]
mod tests;
mod trail;

pub(crate) use self::entry::{Check, Flags};
pub(crate) use self::opening::Resume;
pub(crate) use self::pacing::Pacing;
pub(crate) use self::prepared::Prepared;
pub(crate) use self::record::{Graded, Record, Termination, headline};
pub(crate) use self::request::{Request, Room};
pub(crate) use self::runner::{Event, Happening};
pub(crate) use self::signals::Signals;
pub(crate) use self::stop::Halt;
pub(crate) use self::stored::{Results, Stored, publish_journal, read, read_checks};
pub(crate) use self::trail::Stretch;
