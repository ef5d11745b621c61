//! How a command ended, and what it used.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Why the sandbox ended a command that had not finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    WallTime,
    CpuTime,
    Memory,
    Processes,
    Disk,
    /// The runner asked.
    Requested,
    /// A signal came from outside, such as a scheduler's SIGTERM.
    Signalled,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Exit {
    /// The exit code, or 128 plus the signal.
    pub status: i32,
    pub(crate) stop: Option<Stop>,
    /// It died of a signal that none of its own processes had sent. Only a sandbox with a gateway keeps track of those.
    pub(crate) killed_from_outside: bool,
    pub wall: Duration,
    pub cpu: Duration,
    /// The highest sampled sum of proportional set sizes, in bytes.
    pub(crate) peak_memory: u64,
}

impl Exit {
    /// For a sandbox that was killed whole, and so measured nothing.
    pub(crate) fn of_killed(wall: Duration) -> Self {
        let status = 128 + libc::SIGKILL;
        Self { status, stop: None, killed_from_outside: true, wall, cpu: Duration::ZERO, peak_memory: 0 }
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.status == 0 && self.stop.is_none()
    }
}
