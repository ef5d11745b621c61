//! What an agent is given for one launch, and what is heard back.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::experiment::Allowance;
use super::grader::Grader;
use crate::check::{Answer, Cancellation, Reason};
use crate::ending::Ending;
use crate::gateway::{Tally, Usage};
use crate::sandbox::{Exit, Limits, Seed, Volume};
use crate::suite::{Suite, Task};

/// One launch on one task.
pub(crate) struct Job<'a> {
    pub suite: &'a Suite,
    pub task: &'a Arc<Task>,
    /// Earlier work to go on from. Empty for a fresh start.
    pub carried: Vec<Seed>,
    /// Gets the agent's output.
    pub folder: &'a Path,
    /// The same folder in the run that is being replayed.
    pub recording: Option<PathBuf>,
    pub limits: Limits,
    /// On the agent's own time, which leaves out what the provider or the machine wastes.
    pub time_limit: Option<Duration>,
    pub allowance: Option<&'a dyn Allowance>,
    pub grader: &'a Grader,
    pub cancellation: &'a Arc<Cancellation>,
    pub on_note: &'a dyn Fn(Note),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spent {
    pub time_secs: f64,
    pub usage: Usage,
}

impl std::ops::Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { time_secs: self.time_secs + other.time_secs, usage: self.usage + other.usage }
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum + part)
    }
}

/// News of an agent that is at work.
pub(crate) enum Note<'a> {
    /// Comes many times a second. `file` is set when it may have changed.
    Progress {
        spent: Spent,
        file: Option<&'a [u8]>,
        amid_answer: bool,
    },
    Check {
        spent: Spent,
        proof: &'a [u8],
        answer: &'a Answer,
        took: Duration,
    },
}

pub(crate) struct Work {
    pub submission: Result<Vec<u8>, Reason>,
    pub ending: Ending,
    /// Its file is not the one that it started from.
    pub has_changed: bool,
    pub spent: Spent,
    /// Absent where the backend needs no sandbox.
    pub exit: Option<Exit>,
    pub tally: Tally,
    /// What `check_proof_bin` last told it.
    pub last_check: Option<String>,
    /// Output that could not be saved.
    pub mishaps: Vec<anyhow::Error>,
    pub(super) volume: Option<Volume>,
}
