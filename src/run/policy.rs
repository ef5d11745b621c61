//! How many tries a task gets, and what they may use.

use std::time::Duration;

use super::entry::Launch;
use super::settings::Settings;
use super::spend::Spend;
use crate::agent::Spent;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    pub attempts: usize,
    pub continuations: usize,
    /// Launches to add, in one round and one pass, after troubles that may pass.
    pub retries: usize,
    pub quota_waits: usize,
    /// The first wait after a trouble. Later ones double.
    pub retry_wait: Duration,
    /// Whether the agent can take up an earlier launch's file.
    pub goes_on: bool,
    /// For each attempt, with its continuations.
    pub budget: Spend,
}

impl Policy {
    /// The part that the settings fix. With the rest as it is here, no task is ever left out.
    pub(crate) fn of(settings: &Settings) -> Self {
        Self {
            attempts: settings.attempts as usize,
            continuations: settings.max_continuations as usize,
            retries: usize::MAX,
            quota_waits: 0,
            retry_wait: Duration::ZERO,
            goes_on: settings.backend.can_go_on(),
            budget: settings.budget,
        }
    }
}

/// What earlier launches count for against the limits of the next. An agent that cannot go on starts afresh.
pub(crate) fn charged<'a>(earlier: impl Iterator<Item = &'a Launch>, policy: &Policy) -> Spent {
    earlier.filter(|launch| policy.goes_on && launch.was_paid()).map(Launch::spent).sum()
}
