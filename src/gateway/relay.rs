//! Carries one admitted request to the provider, and its answer back as it comes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::header::HeaderName;
use hyper::{HeaderMap, StatusCode};
use tokio::sync::oneshot;

use super::account::{Outgoing, Upstream, shown, token_in, unreachable};
use super::exchange::{Exchange, Stage};
use super::format::{Dialect, faults};
use super::http::{Reply, Streamed, error_reply, passed_on, streamed_reply};
use super::inlet::{Framing, Inlet};
use super::policy::Admitted;
use super::session::SessionState;
use super::settings::retry_wait;
use crate::ending::{Cause, Ending};

/// Tries for one request before its agent hears of the trouble.
const TRIES: u32 = 7;
/// Fewer, as the agent may know what to do about an error that we cannot place.
const TRIES_FOR_THE_UNKNOWN: u32 = 3;
const LONGEST_HOLD: Duration = Duration::from_secs(600);
/// The agent's headers that are passed on. Any other could choose a project, a route or a billing tier.
const FORWARDED: [&str; 14] = [
    "accept",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
    "openai-beta",
    "originator",
    "version",
    "session_id",
    "session-id",
    "thread-id",
    "x-app",
    "x-codex-",
    "x-openai-",
    "x-initiator",
];
/// Codex routes the rest of a turn by this. Other headers name the account, and stay here.
const TURN_STATE: HeaderName = HeaderName::from_static("x-codex-turn-state");
const JSON: &str = "application/json";

pub(crate) async fn relay(admitted: Admitted, headers: HeaderMap, session: Arc<SessionState>) -> Reply {
    if admitted.is_inference
        && let Some(refusal) = session.announce(admitted.effort()).await
    {
        return error_reply(StatusCode::BAD_REQUEST, &refusal.to_string());
    }
    if session.replay.is_some() {
        return replay(admitted, session);
    }
    let slot = session.request_slots.clone().acquire_owned().await;
    let (agent, replied) = oneshot::channel();
    let relay = Relay { exchange: Exchange::begin(admitted, session.clone()), headers, agent, rejected_token: None };
    // In a task of its own, a request is still counted when its agent hangs up.
    session.spawn(async move {
        relay.carry().await;
        drop(slot);
    });
    replied.await.unwrap_or_else(|_| error_reply(StatusCode::BAD_REQUEST, "the launch has ended"))
}

fn replay(admitted: Admitted, session: Arc<SessionState>) -> Reply {
    let recording = session.replay.as_ref().filter(|_| admitted.is_inference);
    let Some(answer) = recording.and_then(|recording| recording.lock().unwrap().next(admitted.path)) else {
        return error_reply(StatusCode::BAD_REQUEST, "the recording has no answer left for this request");
    };
    let status = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::OK);
    let refusal = (!status.is_success()).then(|| faults::of_status(answer.status, None, &answer.body));
    let refusal = refusal.filter(Ending::is_the_models);
    Exchange::begin(admitted, session).take_whole(status, &answer.content_type, &answer.body, refusal.clone());
    passed_on(status, &answer.content_type, answer.body, refusal.as_ref())
}

struct Failure {
    fault: Ending,
    refusal: Option<Refusal>,
}

/// The provider's own words.
struct Refusal {
    status: StatusCode,
    body: String,
}

impl From<Ending> for Failure {
    fn from(fault: Ending) -> Self {
        Self { fault, refusal: None }
    }
}

impl Failure {
    fn tries_it_is_worth(&self) -> u32 {
        match self.fault.cause {
            _ if self.refusal.as_ref().is_some_and(|refusal| faults::may_be_mistaken(&refusal.body)) => TRIES,
            Cause::Unknown => TRIES_FOR_THE_UNKNOWN,
            cause if cause.may_pass() => TRIES,
            _ => 1,
        }
    }
}

struct Relay {
    exchange: Exchange,
    headers: HeaderMap,
    /// Closes if the agent hangs up.
    agent: oneshot::Sender<Reply>,
    /// The token that the provider has refused, and that is to be renewed once.
    rejected_token: Option<String>,
}

impl Relay {
    async fn carry(mut self) {
        match self.send().await {
            Some(Ok(inlet)) => {
                let Streamed { mut answer, chunks } = streamed_reply(StatusCode::OK, inlet.header("content-type"));
                answer.headers_mut().extend(inlet.headers.get(TURN_STATE).map(|state| (TURN_STATE, state.clone())));
                drop(self.agent.send(answer));
                self.exchange.pump(inlet, chunks).await;
            }
            Some(Err(failure)) => drop(self.agent.send(give_up(self.exchange, failure))),
            None => {}
        }
    }

    /// Nothing has reached the agent yet, so passing troubles are waited out unseen. `None` if it has left meanwhile.
    async fn send(&mut self) -> Option<Result<Inlet, Failure>> {
        let session = self.exchange.session.clone();
        let (Some(upstream), Some(client)) = (&session.shared.settings.upstream, &session.shared.client) else {
            return Some(Err(Ending::new(Cause::Rejected, "this run has no provider").into()));
        };
        let outgoing = self.outgoing(upstream, session.shared.settings.model.as_deref().unwrap_or_default());
        self.exchange.url = shown(&outgoing.url);
        let mut tries = 0;
        loop {
            tries += 1;
            let hold = session.shared.not_before.lock().unwrap().saturating_duration_since(Instant::now());
            if !hold.is_zero() {
                self.hold_back(Ending::new(Cause::RateLimit, "it has asked all jobs to wait"), hold).await?;
            }
            if let Some(exhausted) = session.exhausted_budget() {
                return Some(Err(exhausted.into()));
            }
            let rejected = self.rejected_token.as_deref();
            let request = upstream.request(client, &outgoing, &session.shared.settings.secrets, rejected).await;
            let token = request.as_ref().ok().and_then(token_in);
            let tried = match request {
                Ok(request) => self.try_once(client, request).await,
                Err(fault) => Err(fault.into()),
            };
            let Err(failure) = tried else { return Some(tried) };
            let may_renew = upstream.auth.can_be_renewed() && self.rejected_token.is_none() && token.is_some();
            if failure.fault.cause == Cause::BadKey && may_renew {
                self.rejected_token = token;
            } else if tries < failure.tries_it_is_worth() {
                let pause = (retry_wait() / 32 * (1 << tries)).mul_f64(0.5 + fastrand::f64() / 2.0);
                self.hold_back(failure.fault, pause).await?;
            } else {
                return Some(Err(failure));
            }
        }
    }

    fn outgoing(&self, upstream: &Upstream, model: &str) -> Outgoing {
        let admitted = &self.exchange.admitted;
        let url = match admitted.dialect {
            Dialect::Converse if admitted.wants_converse_stream => upstream.url(["model", model, "converse-stream"]),
            Dialect::Converse => upstream.url(["model", model, admitted.path]),
            _ => upstream.url(admitted.path.split('/')),
        };
        let mut outgoing = Outgoing::new(url, &self.headers, &FORWARDED, Bytes::from(admitted.body.to_string()));
        outgoing.headers.insert(hyper::header::CONTENT_TYPE, hyper::header::HeaderValue::from_static(JSON));
        outgoing
    }

    async fn hold_back(&mut self, fault: Ending, pause: Duration) -> Option<()> {
        tokio::select! {
            biased;
            () = self.agent.closed() => None,
            () = self.exchange.wait.hold_back(fault, pause) => Some(()),
        }
    }

    async fn try_once(&mut self, client: &reqwest::Client, request: reqwest::Request) -> Result<Inlet, Failure> {
        self.exchange.stage = Stage::Sent;
        let mut response = std::pin::pin!(client.execute(request));
        let response = tokio::select! {
            response = &mut response => response,
            () = self.agent.closed() => {
                self.exchange.wait.hang_up();
                response.await
            }
        };
        let secrets = &self.exchange.session.shared.settings.secrets;
        let failure = match response.map(|response| Inlet::new(response, Framing::Lines, secrets)) {
            Ok(inlet) if inlet.status.is_success() => return Ok(inlet),
            Ok(inlet) => {
                self.exchange.stage = Stage::Unsent;
                read_failure(inlet, &self.exchange.session).await
            }
            Err(error) => {
                self.exchange.stage = Stage::Unsent;
                if !error.is_connect() {
                    self.exchange.charge_lost_try();
                }
                unreachable(error, secrets).into()
            }
        };
        Err(Failure { fault: failure.fault.at(&self.exchange.url), ..failure })
    }
}

async fn read_failure(mut inlet: Inlet, session: &SessionState) -> Failure {
    let (status, asked_wait) = (inlet.status, faults::retry_after(&inlet.headers));
    let mut body = inlet.text().await;
    if status.is_redirection() {
        body = format!("redirects to {}, and a key follows no redirect", inlet.header("location"));
    }
    let fault = faults::of_status(status.as_u16(), asked_wait, &body);
    if let Some(asked) = asked_wait.filter(|_| fault.cause.may_pass()) {
        let mut not_before = session.shared.not_before.lock().unwrap();
        *not_before = (Instant::now() + asked.min(LONGEST_HOLD)).max(*not_before);
    }
    Failure { fault, refusal: Some(Refusal { status, body }) }
}

/// Tells the agent, in the provider's own words if it may be able to mend its request.
fn give_up(mut exchange: Exchange, Failure { mut fault, refusal }: Failure) -> Reply {
    // Once the provider has answered this agent, a bad request may not be down to the set-up. Its next launch will tell.
    let is_forbidden = refusal.as_ref().is_some_and(|refusal| refusal.status == StatusCode::FORBIDDEN);
    let blames_the_setup = fault.cause == Cause::Rejected || (fault.cause == Cause::BadKey && is_forbidden);
    if blames_the_setup && exchange.session.tally.lock().unwrap().usage.model_requests > 0 {
        fault.cause = Cause::Unknown;
    }
    let may_be_mended = fault.is_the_models() || matches!(fault.cause, Cause::Rejected | Cause::Unknown);
    let Some(Refusal { status, body }) = refusal.filter(|_| may_be_mended) else {
        let why = exchange.session.shared.settings.secrets.scrub_text(&fault.to_string());
        exchange.wait.settle(Some(fault));
        return error_reply(StatusCode::BAD_REQUEST, &why);
    };
    // Agent CLIs would retry any other status at length.
    let status = if matches!(status.as_u16(), 404 | 413 | 422) { status } else { StatusCode::BAD_REQUEST };
    // An agent can do without the side paths that its provider lacks.
    let is_side_path = exchange.admitted.path != exchange.admitted.dialect.path();
    let fault = Some(fault).filter(|fault| fault.is_the_models() || !is_side_path);
    exchange.take_whole(status, JSON, &body, fault.clone());
    passed_on(status, JSON, body, fault.as_ref())
}
