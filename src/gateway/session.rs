//! The state that the requests of one launch, and of one run, share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use super::clock::Clock;
use super::recording::{Recorder, Replay};
use super::settings::Settings;
use super::usage::Usage;
use crate::ending::{Cause, Ending};

/// What all sessions of a run have in common.
pub(crate) struct Shared {
    pub settings: Settings,
    pub client: Option<reqwest::Client>,
    pub spent: Mutex<f64>,
    pub estimate_noted: Once,
    /// One job's Retry-After holds them all.
    pub not_before: Mutex<Instant>,
}

impl Shared {
    pub(crate) fn is_over_budget(&self) -> bool {
        self.settings.max_cost.is_some_and(|cap| *self.spent.lock().unwrap() >= cap)
    }
}

/// What a session needs of whoever watches its agent.
pub enum Call {
    /// A request to [`CHECK_PATH`]. The reply closes if the agent stops waiting for it.
    /// Each message of `reply` becomes a line.
    Check { query: String, file: Bytes, reply: tokio::sync::mpsc::UnboundedSender<String> },
    /// A request for the model, which leaves once this is dropped, and never if a refusal is sent.
    Asking(oneshot::Sender<Ending>),
    /// The usage has grown.
    Answered,
    /// There is no point in letting the agent go on.
    Halt,
}

pub struct SessionSettings {
    pub token: String,
    /// Gets `traffic.jsonl` and `refused.log`.
    pub folder: PathBuf,
    /// Answers from the `traffic.jsonl` in this folder instead of the provider.
    pub replay: Option<PathBuf>,
    /// Must not block.
    pub on_call: Box<dyn Fn(Call) + Send + Sync>,
}

/// What one launch of an agent did at the gateway.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub(crate) usage: Usage,
    /// Set unless the last exchange with the provider went well.
    pub fault: Option<Ending>,
    /// The gateway has ended the agent, for that fault.
    pub(crate) has_halted: bool,
    pub(crate) has_asked: bool,
    /// The latest request has left, and has not been charged yet.
    pub(crate) awaits_answer: bool,
    pub refused: u64,
    /// The reasoning efforts that its requests named.
    pub(crate) efforts: BTreeSet<String>,
    /// Time that was not the agent's own.
    pub(crate) excused: Duration,
    /// The part of its time that is excused if the request that is under way fails.
    pub(crate) in_doubt: Duration,
    pub(super) failures_in_a_row: u32,
}

pub(crate) struct SessionState {
    /// As the agent reaches it.
    pub address: String,
    pub shared: Arc<Shared>,
    pub settings: SessionSettings,
    pub tally: Mutex<Tally>,
    pub clock: Mutex<Clock>,
    /// An agent's checks take turns, and one that waits holds no more than its connection.
    pub check_turn: Arc<Semaphore>,
    /// A request that the agent has dropped keeps its slot for as long as the provider works on it.
    pub request_slots: Arc<Semaphore>,
    /// In tokens: the run's, or what an error has said since.
    pub context_window: Mutex<Option<u64>>,
    pub recorder: Mutex<Recorder>,
    pub replay: Option<Mutex<Replay>>,
    pub closed: watch::Sender<bool>,
    /// Each exchange holds a clone, so the channel closes when the last one ends.
    pub exchanges: Mutex<Option<mpsc::Sender<()>>>,
}

impl SessionState {
    /// Runs `work` until it ends or the session does.
    pub(crate) fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut closed = self.closed.subscribe();
        tokio::spawn(async move {
            tokio::select! { () = work => {}, _ = closed.wait_for(|closed| *closed) => {} }
        });
    }

    /// Why no more may be spent, if so. Asked before each try of each request, when the tally has every earlier answer.
    pub(crate) fn exhausted_budget(&self) -> Option<Ending> {
        self.shared.is_over_budget().then(|| Cause::MaxCost.into())
    }

    pub(crate) fn charge(&self, usage: Usage) {
        if usage.estimated_cost_usd.is_some() && self.shared.settings.max_cost.is_some() {
            let note = || tracing::warn!("an answer reported no usage; --max-cost counts such answers by their size");
            self.shared.estimate_noted.call_once(note);
        }
        *self.shared.spent.lock().unwrap() += usage.cost_for_caps();
        let mut tally = self.tally.lock().unwrap();
        (tally.usage, tally.awaits_answer) = (tally.usage + usage, false);
        drop(tally);
        (self.settings.on_call)(Call::Answered);
    }

    /// Returns once the work that led to this request is safe. Gives the reason if the request may not leave.
    pub(crate) async fn announce(&self, effort: Option<String>) -> Option<Ending> {
        const MAX_EFFORTS: usize = 8;
        {
            let mut tally = self.tally.lock().unwrap();
            tally.has_asked = true;
            let has_room = tally.efforts.len() < MAX_EFFORTS;
            tally.efforts.extend(effort.filter(|_| has_room));
        }
        let (hold, released) = oneshot::channel();
        (self.settings.on_call)(Call::Asking(hold));
        let refusal = released.await.ok();
        self.tally.lock().unwrap().awaits_answer = refusal.is_none();
        refusal
    }

    /// The fault for which the agent was ended stays on record.
    pub(crate) fn note(&self, mut fault: Option<Ending>) {
        if let Some(detail) = fault.as_mut().and_then(|fault| fault.detail.as_mut()) {
            *detail = self.shared.settings.secrets.scrub_text(detail);
        }
        let mut tally = self.tally.lock().unwrap();
        if !tally.has_halted {
            tally.fault = fault;
        }
    }

    /// Notes how a request ended, and ends an agent whose own retries are of no use.
    pub(crate) fn conclude(&self, fault: Option<Ending>) {
        // Its clock stands still in an outage, so nothing else would end an agent that never gives up.
        const MAX_FAILURES_IN_A_ROW: u32 = 12;
        let failure = fault.as_ref().filter(|fault| !fault.is_the_models()).map(|fault| fault.cause);
        self.note(fault);
        let mut tally = self.tally.lock().unwrap();
        tally.failures_in_a_row = failure.map_or(0, |_| tally.failures_in_a_row + 1);
        let is_final = matches!(failure, Some(Cause::Quota | Cause::BadKey | Cause::MaxCost));
        if is_final || tally.failures_in_a_row >= MAX_FAILURES_IN_A_ROW {
            tally.has_halted = true;
            (self.settings.on_call)(Call::Halt);
        }
    }
}
