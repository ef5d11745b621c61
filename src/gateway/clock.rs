//! An agent's own time: all that has passed, less what the provider or the machine has wasted.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::settings::stall_limit;

pub(crate) struct Clock {
    excused: Duration,
    /// Troubles may overlap, and no moment is excused twice.
    excused_until: Instant,
    /// When each request that is under way last showed a sign of life.
    pub silent_since: HashMap<u64, Instant>,
    /// Set from a request that failed until the next, while the agent backs off.
    pub troubled_since: Option<Instant>,
    requests: u64,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self {
            excused: Duration::ZERO,
            excused_until: Instant::now(),
            silent_since: HashMap::new(),
            troubled_since: None,
            requests: 0,
        }
    }

    pub(crate) fn excuse_since(&mut self, start: Instant) {
        let now = Instant::now();
        self.excused += now.saturating_duration_since(start.max(self.excused_until));
        self.excused_until = now;
    }

    /// For an agent that has ended. Whatever it did after a last request that failed, it did without its model.
    pub(crate) fn stop(&mut self) {
        self.troubled_since.take().into_iter().for_each(|since| self.excuse_since(since));
    }

    /// An agent that takes longer than this to ask again is working, not backing off.
    fn backing_off_since(&self) -> Option<Instant> {
        self.troubled_since.filter(|since| since.elapsed() < stall_limit())
    }

    pub(crate) fn begin_request(&mut self) -> u64 {
        self.backing_off_since().into_iter().for_each(|since| self.excuse_since(since));
        (self.troubled_since, self.requests) = (None, self.requests + 1);
        self.requests
    }

    pub(crate) fn excused(&self) -> Duration {
        self.excused
    }

    /// A silence is the model's thinking if an answer follows, and else the provider's outage.
    pub(crate) fn in_doubt(&self) -> Duration {
        let longest = self.silent_since.values().copied().chain(self.backing_off_since()).min();
        longest.map_or(Duration::ZERO, |since| since.max(self.excused_until).elapsed())
    }
}
