//! The only way out of a sandbox: allow-list, keys, metering and recording.
//!
//! The agent holds a token that is good for one session. The real key is added here, in the runner. A request goes
//! through `server`, `policy`, `edit` and `relay`, and its answer through `inlet` and `exchange`.
//!
//! A file imports only from the groups above its own.

pub(crate) mod format;
mod http;
mod secrets;
mod usage;

mod inlet;
mod policy;
pub(crate) mod prices;
mod recording;

pub(crate) mod account;
mod conversation;
mod meter;
mod sampling;

mod settings;

mod clock;
mod edit;

mod session;

mod cursor;
mod tunnel;
mod wait;

mod exchange;

mod relay;

mod server;

use std::sync::{Arc, Mutex, Once};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::Runtime;
use tokio::sync::{Semaphore, mpsc, watch};

pub use self::account::{Auth, Upstream};
use self::clock::Clock;
pub(crate) use self::conversation::{Conversation, conversations, last_turn};
pub(crate) use self::format::Dialect;
pub(crate) use self::http::CAUSE_HEADER;
pub(crate) use self::meter::Meter;
pub(crate) use self::recording::{FILE as RECORDING, recorded_usage};
use self::recording::{Recorder, Replay};
pub(crate) use self::sampling::{Effort, Sampling, ask_for_effort};
pub(crate) use self::secrets::{Fingerprints, Secrets, Sieve};
pub(crate) use self::server::CHECK_PATH;
pub(crate) use self::session::Call;
pub use self::session::{SessionSettings, Tally};
use self::session::{SessionState, Shared};
pub use self::settings::Settings;
use self::settings::stall_limit;
pub(crate) use self::settings::{AllowedHost, retry_wait};
pub use self::usage::Usage;
use crate::support::download;

/// For one agent. As many as it may have connections.
const MAX_REQUESTS_AT_ONCE: usize = 256;

pub struct Gateway {
    runtime: Runtime,
    shared: Arc<Shared>,
}

pub struct Session<'a> {
    runtime: &'a Runtime,
    state: Arc<SessionState>,
    exchanges_ended: mpsc::Receiver<()>,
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
        let shared = Shared {
            settings,
            client,
            spent: Mutex::new(0.0),
            estimate_noted: Once::new(),
            not_before: Mutex::new(Instant::now()),
        };
        Ok(Self { runtime, shared: Arc::new(shared) })
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// Counts what an earlier part of the run cost toward `--max-cost`.
    pub(crate) fn add_spending(&self, dollars: f64) {
        *self.shared.spent.lock().unwrap() += dollars;
    }

    pub(crate) fn spent(&self) -> f64 {
        *self.shared.spent.lock().unwrap()
    }

    pub(crate) fn is_over_budget(&self) -> bool {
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
            check_turn: Arc::new(Semaphore::new(1)),
            request_slots: Arc::new(Semaphore::new(MAX_REQUESTS_AT_ONCE)),
            context_window: Mutex::new(self.shared.settings.context_window),
            closed: watch::Sender::new(false),
            exchanges: Mutex::new(Some(exchanges)),
        });
        state.spawn(server::accept(listener, state.clone()));
        Ok(Session { runtime: &self.runtime, state, exchanges_ended })
    }
}

impl Session<'_> {
    pub fn tally(&self) -> Tally {
        let tally = self.state.tally.lock().unwrap().clone();
        let clock = self.state.clock.lock().unwrap();
        Tally { excused: clock.excused(), in_doubt: clock.in_doubt(), ..tally }
    }

    /// For time in which the runner did not serve its agent.
    pub(crate) fn excuse_since(&self, start: Instant) {
        self.state.clock.lock().unwrap().excuse_since(start);
    }

    pub(crate) fn close(mut self) -> Tally {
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
