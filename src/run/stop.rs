//! Ends a run early, from any thread.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::check::Cancellation;
use crate::ending::{Cause, Ending};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(crate) enum Halt {
    #[error("stopped by signal {0}")]
    Signal(i32),
    #[error("stopped at --max-cost")]
    Budget,
    #[error("{0}")]
    Failed(String),
}

impl Halt {
    /// For an ending that stops the run.
    pub(super) fn after(ending: &Ending) -> Self {
        let remedy = match ending.cause {
            Cause::MaxCost => return Self::Budget,
            Cause::Interrupted => return Self::Signal(libc::SIGTERM),
            Cause::BadKey => "Check the key or log in again",
            Cause::Quota => "Add credit or wait for the quota",
            Cause::MachineFault => "Put that right",
            _ => "Check --model, --reasoning-effort, the endpoint and the agent",
        };
        Self::Failed(format!("{ending}\n{remedy}, then pass --resume"))
    }
}

#[derive(Default)]
pub(crate) struct StopSignal {
    reason: Mutex<Option<Halt>>,
    changed: Condvar,
    pub(super) cancellation: Arc<Cancellation>,
}

impl StopSignal {
    /// The first reason stands. All but the budget also end the agents and checks that are running.
    pub(crate) fn request(&self, halt: Halt) {
        let lets_grading_finish = halt == Halt::Budget;
        self.reason.lock().unwrap().get_or_insert(halt);
        self.changed.notify_all();
        if !lets_grading_finish {
            self.cancellation.cancel();
        }
    }

    pub(crate) fn reason(&self) -> Option<Halt> {
        self.reason.lock().unwrap().clone()
    }

    /// Gives false, at once, if the run is stopped meanwhile.
    pub(crate) fn sleep(&self, duration: Duration) -> bool {
        self.changed
            .wait_timeout_while(self.reason.lock().unwrap(), duration, |reason| reason.is_none())
            .unwrap()
            .0
            .is_none()
    }
}
