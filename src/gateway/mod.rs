//! The only way out of a sandbox: allow-list, keys, metering and recording.
//!
//! The agent holds a token that is good for one session. The real key is added here, in the runner.

mod clock;
mod condense;
mod exchange;
mod faults;
pub mod login;
mod meter;
mod policy;
pub mod prices;
mod recording;
mod relay;
mod server;
pub mod sse;
mod tunnel;
mod upstream;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc, oneshot, watch};

use self::clock::Clock;
pub use self::faults::error_in;
pub use self::meter::Usage;
use self::prices::Price;
pub use self::recording::recorded_usage;
use self::recording::{Recorder, Replay};
pub use self::server::CHECK_PATH;
pub use self::tunnel::AllowedHost;
pub use self::upstream::{Auth, Secrets, Upstream};
use crate::ending::{Cause, Ending};
use crate::support::{download, env_var};

/// The shape of a model API's requests and answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    Responses,
    Chat,
    Messages,
    Converse,
}

impl Dialect {
    /// Below `/v1/` at the gateway, and below the base URL at the provider.
    pub fn path(self) -> &'static str {
        match self {
            Self::Responses => "responses",
            Self::Chat => "chat/completions",
            Self::Messages => "messages",
            Self::Converse => "converse",
        }
    }
}

#[derive(Default)]
pub struct Settings {
    /// The one model that may be asked for, as the provider names it.
    pub model: Option<String>,
    pub upstream: Option<Upstream>,
    pub price: Option<Price>,
    pub max_cost: Option<f64>,
    pub max_output_tokens: Option<u64>,
    pub allowed_hosts: Vec<AllowedHost>,
    pub secrets: Secrets,
}

/// What all sessions of a run have in common.
struct Shared {
    settings: Settings,
    client: Option<reqwest::Client>,
    spent: Mutex<f64>,
    /// One job's Retry-After holds them all.
    not_before: Mutex<Instant>,
}

pub struct Gateway {
    runtime: Runtime,
    shared: Arc<Shared>,
}

/// What a session needs of whoever watches its agent.
pub enum Call {
    /// A request to [`CHECK_PATH`]. The reply closes if the agent stops waiting for it.
    Check { query: String, file: Bytes, reply: oneshot::Sender<String> },
    /// A request for the model, which leaves once this is dropped.
    Asking(oneshot::Sender<()>),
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
    pub usage: Usage,
    /// Set unless the last exchange with the provider went well.
    pub fault: Option<Ending>,
    /// The gateway has ended the agent, for that fault.
    pub has_halted: bool,
    pub has_asked: bool,
    pub refused: u64,
    /// The reasoning efforts that its requests named.
    pub efforts: BTreeSet<String>,
    /// Time that was not the agent's own.
    pub excused: Duration,
    /// The part of its time that is excused if the request that is under way fails.
    pub in_doubt: Duration,
    failures_in_a_row: u32,
}

struct SessionState {
    /// As the agent reaches it.
    address: String,
    shared: Arc<Shared>,
    settings: SessionSettings,
    tally: Mutex<Tally>,
    clock: Mutex<Clock>,
    /// An agent's checks take turns, and one that waits holds no more than its connection.
    check_turn: Semaphore,
    recorder: Mutex<Recorder>,
    replay: Option<Mutex<Replay>>,
    closed: watch::Sender<bool>,
    /// Each exchange holds a clone, so the channel closes when the last one ends.
    exchanges: Mutex<Option<mpsc::Sender<()>>>,
}

impl SessionState {
    /// Runs `work` until it ends or the session does.
    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut closed = self.closed.subscribe();
        tokio::spawn(async move {
            tokio::select! { () = work => {}, _ = closed.wait_for(|closed| *closed) => {} }
        });
    }

    /// Returns once the work that led to this request is safe.
    async fn announce(&self, effort: Option<String>) {
        const MAX_EFFORTS: usize = 8;
        {
            let mut tally = self.tally.lock().unwrap();
            tally.has_asked = true;
            let has_room = tally.efforts.len() < MAX_EFFORTS;
            tally.efforts.extend(effort.filter(|_| has_room));
        }
        let (hold, released) = oneshot::channel();
        (self.settings.on_call)(Call::Asking(hold));
        let _ = released.await;
    }

    /// The fault for which the agent was ended stays on record.
    fn note(&self, mut fault: Option<Ending>) {
        if let Some(detail) = fault.as_mut().and_then(|fault| fault.detail.as_mut()) {
            *detail = self.shared.settings.secrets.scrub_text(detail);
        }
        let mut tally = self.tally.lock().unwrap();
        if !tally.has_halted {
            tally.fault = fault;
        }
    }

    /// Notes how a request ended, and ends an agent whose own retries are of no use.
    fn conclude(&self, fault: Option<Ending>) {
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

pub struct Session<'a> {
    runtime: &'a Runtime,
    state: Arc<SessionState>,
    exchanges_ended: mpsc::Receiver<()>,
}

/// How long a provider may stay silent. Reasoning models can think for many minutes before their first byte.
fn stall_limit() -> Duration {
    Duration::from_secs(env_var("TLAPS_BENCH_STALL_SECONDS").and_then(|seconds| seconds.parse().ok()).unwrap_or(900))
}

/// The first wait after an outage. Later ones double.
pub fn retry_wait() -> Duration {
    let seconds = env_var("TLAPS_BENCH_RETRY_SECONDS")
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    seconds.unwrap_or(Duration::from_secs(15))
}

impl Gateway {
    pub fn new(settings: Settings) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        // A redirect would carry the key to a host that nobody chose.
        let client = |upstream: &Upstream| {
            download::client(upstream.base.as_str())
                .read_timeout(stall_limit())
                .redirect(reqwest::redirect::Policy::none())
                .build()
        };
        let client = settings.upstream.as_ref().map(client).transpose()?;
        let shared = Shared { settings, client, spent: Mutex::new(0.0), not_before: Mutex::new(Instant::now()) };
        Ok(Self { runtime, shared: Arc::new(shared) })
    }

    pub fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Counts what an earlier part of the run cost toward `--max-cost`.
    pub fn add_spending(&self, dollars: f64) {
        *self.shared.spent.lock().unwrap() += dollars;
    }

    pub fn spent(&self) -> f64 {
        *self.shared.spent.lock().unwrap()
    }

    pub fn is_over_budget(&self) -> bool {
        self.shared.is_over_budget()
    }

    pub fn open(&self, listener: std::net::TcpListener, settings: SessionSettings) -> Result<Session<'_>> {
        let _inside = self.runtime.enter();
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let (exchanges, exchanges_ended) = mpsc::channel(1);
        let state = Arc::new(SessionState {
            address: listener.local_addr()?.to_string(),
            shared: self.shared.clone(),
            recorder: Mutex::new(Recorder::new(settings.folder.join(recording::FILE))),
            replay: settings.replay.as_deref().map(Replay::open).transpose()?.map(Mutex::new),
            settings,
            tally: Mutex::default(),
            clock: Mutex::new(Clock::new()),
            check_turn: Semaphore::new(1),
            closed: watch::Sender::new(false),
            exchanges: Mutex::new(Some(exchanges)),
        });
        state.spawn(server::accept(listener, state.clone()));
        Ok(Session { runtime: &self.runtime, state, exchanges_ended })
    }
}

impl Shared {
    fn is_over_budget(&self) -> bool {
        self.settings.max_cost.is_some_and(|cap| *self.spent.lock().unwrap() >= cap)
    }
}

impl Session<'_> {
    pub fn tally(&self) -> Tally {
        let tally = self.state.tally.lock().unwrap().clone();
        let clock = self.state.clock.lock().unwrap();
        Tally { excused: clock.excused(), in_doubt: clock.in_doubt(), ..tally }
    }

    /// For time in which the runner did not serve its agent.
    pub fn excuse_since(&self, start: Instant) {
        self.state.clock.lock().unwrap().excuse_since(start);
    }

    pub fn close(mut self) -> Tally {
        // An agent may leave at the last word of an answer, just before the usage arrives.
        const GRACE: Duration = Duration::from_secs(2);
        self.state.exchanges.lock().unwrap().take();
        self.runtime.block_on(async {
            let _ = tokio::time::timeout(GRACE, self.exchanges_ended.recv()).await;
            self.state.closed.send_replace(true);
            self.exchanges_ended.recv().await;
        });
        self.state.clock.lock().unwrap().stop();
        self.tally()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.state.closed.send_replace(true);
    }
}
