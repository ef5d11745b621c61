//! Tells the clock and the tally how one request is faring.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

use super::session::SessionState;
use super::settings::stall_limit;
use crate::ending::{Cause, Ending};

#[derive(PartialEq)]
enum Stage {
    AtTheProvider,
    /// Until the next try.
    HeldBack,
    Over,
}

/// One request, for as long as its agent waits for the answer. To drop it unsettled is to hang up.
pub(crate) struct Wait {
    session: Arc<SessionState>,
    number: u64,
    try_began: Instant,
    stage: Stage,
    /// Only a request for an answer from the model says how the agent is faring.
    is_inference: bool,
    _keeps_session_open: Option<mpsc::Sender<()>>,
}

impl Wait {
    pub(crate) fn begin(session: Arc<SessionState>, is_inference: bool) -> Self {
        let number = session.clock.lock().unwrap().begin_request();
        let open = session.exchanges.lock().unwrap().clone();
        let (try_began, stage) = (Instant::now(), Stage::AtTheProvider);
        let wait = Self { session, number, try_began, stage, is_inference, _keeps_session_open: open };
        wait.hear();
        wait
    }

    pub(crate) fn try_began(&self) -> Instant {
        self.try_began
    }

    pub(crate) fn hear(&self) {
        if self.stage != Stage::Over {
            self.session.clock.lock().unwrap().silent_since.insert(self.number, Instant::now());
        }
    }

    /// Waits out `fault`, which is on record meanwhile in case the agent gives up.
    pub(crate) async fn hold_back(&mut self, fault: Ending, pause: Duration) {
        self.stage = Stage::HeldBack;
        if self.is_inference {
            self.session.note(Some(fault));
        }
        tokio::time::sleep(pause).await;
        self.session.clock.lock().unwrap().excuse_since(self.try_began);
        (self.try_began, self.stage) = (Instant::now(), Stage::AtTheProvider);
        self.hear();
    }

    pub(crate) fn settle(&mut self, fault: Option<Ending>) {
        let was_wasted = fault.as_ref().is_some_and(|fault| !fault.is_the_models());
        if self.end(was_wasted) && self.is_inference {
            self.session.conclude(fault);
        }
    }

    /// What becomes of the request after this is nothing to the agent.
    pub(crate) fn hang_up(&mut self) {
        let silent_since = self.session.clock.lock().unwrap().silent_since.get(&self.number).copied();
        // Agent CLIs give up on a silent provider sooner than the gateway does: Codex and pi after 300 s.
        let was_left_waiting = silent_since.is_some_and(|since| since.elapsed() > stall_limit() / 4);
        if self.stage == Stage::HeldBack {
            self.end(true);
        } else if was_left_waiting {
            self.settle(Some(Ending::new(Cause::Outage, "it stayed silent until the agent gave up")));
        } else if self.end(false) && self.is_inference {
            self.session.tally.lock().unwrap().fault.get_or_insert(Cause::HungUp.into());
        }
    }

    /// False if it was over already.
    fn end(&mut self, was_wasted: bool) -> bool {
        if std::mem::replace(&mut self.stage, Stage::Over) == Stage::Over {
            return false;
        }
        let mut clock = self.session.clock.lock().unwrap();
        clock.silent_since.remove(&self.number);
        clock.troubled_since = (was_wasted && self.is_inference).then(Instant::now);
        if was_wasted {
            clock.excuse_since(self.try_began);
        }
        true
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.hang_up();
    }
}
