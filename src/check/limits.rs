//! What one check may use. None of it depends on the machine.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::verdict::{Code, Reason};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// For each of `cpus`. Zero means no limit.
    pub seconds: u64,
    /// The most cores that a check uses. It gets their CPU time even where the machine has fewer.
    pub cpus: u32,
    /// For each tlapm with its prover, and for SANY.
    pub memory_bytes: u64,
}

impl Default for Limits {
    /// The same for every command, so that all give a proof the same verdict. The time is the original's.
    fn default() -> Self {
        Self { seconds: 600, cpus: 8, memory_bytes: 12 << 30 }
    }
}

impl Limits {
    /// CPU time and not wall time, so that a busy machine cannot fail a proof.
    pub fn cpu_time(&self) -> Option<Duration> {
        (self.seconds > 0)
            .then(|| Duration::from_secs(self.seconds.saturating_mul(self.cpus.into()).min(u32::MAX.into())))
    }
}

pub fn out_of_time() -> Reason {
    Reason::new(Code::CheckTimeout, None, "the check used up its CPU time; simplify the slowest steps")
}
