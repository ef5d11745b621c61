//! The only way out of a sandbox: allow-list, keys, metering and recording.
//!
//! The agent holds a token that is good for one session. The real key is added here, in the runner.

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

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

pub use self::faults::{Fault, was_aborted};
pub use self::meter::Usage;
use self::prices::Price;
pub use self::recording::recorded_usage;
use self::recording::{Recorder, Replay};
pub use self::server::CHECK_PATH;
pub use self::tunnel::AllowedHost;
pub use self::upstream::{Auth, Secrets, Upstream};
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

/// Takes the query and the body of a request to [`CHECK_PATH`], and gives the answer.
pub type CheckHook = Box<dyn Fn(&str, &[u8]) -> String + Send + Sync>;

pub struct SessionSettings {
    pub token: String,
    /// Gets `traffic.jsonl` and `refused.log`.
    pub folder: PathBuf,
    /// Answers from this earlier `traffic.jsonl` instead of the provider.
    pub replay: Option<PathBuf>,
    pub check: CheckHook,
    /// Called when there is no point in letting the agent go on.
    pub halt: Box<dyn Fn() + Send + Sync>,
}

/// What one launch of an agent did at the gateway.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub usage: Usage,
    /// Set unless the last exchange with the provider went well.
    pub fault: Option<Fault>,
    pub refused: u64,
    /// Set while an answer is awaited.
    silent_since: Option<std::time::Instant>,
}

impl Tally {
    /// Agent CLIs give up on a silent provider sooner than the gateway does: Codex and pi after 300 s.
    pub fn was_left_waiting(&self) -> bool {
        self.silent_since.is_some_and(|since| since.elapsed() > stall_limit() / 4)
    }
}

struct SessionState {
    /// As the agent reaches it.
    address: String,
    shared: Arc<Shared>,
    settings: SessionSettings,
    tally: Mutex<Tally>,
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
    pub fn close(mut self) -> Tally {
        // An agent may leave at the last word of an answer, just before the usage arrives.
        const GRACE: Duration = Duration::from_secs(2);
        self.state.exchanges.lock().unwrap().take();
        self.runtime.block_on(async {
            let _ = tokio::time::timeout(GRACE, self.exchanges_ended.recv()).await;
            self.state.closed.send_replace(true);
            self.exchanges_ended.recv().await;
        });
        self.state.tally.lock().unwrap().clone()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.state.closed.send_replace(true);
    }
}
