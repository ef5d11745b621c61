//! Carries one admitted request to the provider, and its answer back as it comes.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::{HeaderMap, Response, StatusCode};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::faults::retry_after;
use super::meter::Meter;
use super::policy::Admitted;
use super::recording::Answer;
use super::server::{Reply, error_reply, reply};
use super::sse::Decoder;
use super::{Auth, Fault, SessionState, Usage, retry_wait};

/// Tries for one request before its agent hears of the trouble.
const TRIES: u32 = 7;
const MAX_ANSWER_BYTES: usize = 256 << 20;

pub async fn relay(admitted: Admitted, headers: HeaderMap, session: Arc<SessionState>) -> Reply {
    if let Some(replay) = &session.replay {
        let recorded = admitted.is_inference.then(|| replay.lock().unwrap().next(admitted.path)).flatten();
        let Some(answer) = recorded else {
            return error_reply(StatusCode::BAD_REQUEST, "the recording has no answer left for this request");
        };
        let status = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::OK);
        Exchange::new(admitted, session.clone(), status, answer.content_type.clone())
            .take_whole(answer.body.as_bytes());
        return reply(status, &answer.content_type, answer.body);
    }
    if admitted.is_inference {
        session.tally.lock().unwrap().silent_since.get_or_insert_with(std::time::Instant::now);
    }
    let (response, started) = match send(&admitted, &headers, &session).await {
        Ok(sent) => sent,
        Err(Unanswered::Refused { status, body }) => {
            Exchange::new(admitted, session, status, "application/json".into()).take_whole(body.as_bytes());
            return reply(status, "application/json", body);
        }
        Err(Unanswered::Fault(fault)) => {
            let why = fault.to_string();
            if admitted.is_inference {
                conclude(&session, Some(fault));
            }
            return error_reply(StatusCode::BAD_REQUEST, &why);
        }
    };
    let content_type =
        response.headers().get("content-type").and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let (chunks, mut received) = mpsc::channel(8);
    let mut answer = Response::new(
        StreamBody::new(futures_util::stream::poll_fn(move |context| received.poll_recv(context))).boxed(),
    );
    // Codex routes the rest of a turn by one of these. Others name the account, and stay here.
    for name in ["content-type", "x-codex-turn-state"] {
        answer.headers_mut().extend(
            response.headers().get(name).map(|value| (hyper::header::HeaderName::from_static(name), value.clone())),
        );
    }
    let mut exchange = Exchange::new(admitted, session.clone(), StatusCode::OK, content_type);
    exchange.started = started;
    session.spawn(exchange.pump(response, chunks));
    answer
}

enum Unanswered {
    /// For something that the request itself did, which its agent may be able to mend.
    Refused {
        status: StatusCode,
        body: String,
    },
    Fault(Fault),
}

/// Nothing has reached the agent yet, so passing troubles are waited out unseen.
async fn send(
    admitted: &Admitted,
    headers: &HeaderMap,
    session: &SessionState,
) -> Result<(reqwest::Response, Instant), Unanswered> {
    let shared = &session.shared;
    let (Some(upstream), Some(client)) = (&shared.settings.upstream, &shared.client) else {
        return Err(Unanswered::Fault(Fault::Rejected("this run has no provider".into())));
    };
    let scrubbed = |text: &str| shared.settings.secrets.scrub_text(text);
    let body = Bytes::from(admitted.body.to_string());
    let mut rejected_token = None;
    let mut tries = 0;
    loop {
        tries += 1;
        let not_before = *shared.not_before.lock().unwrap();
        if not_before > Instant::now() {
            sleep_until(not_before).await;
        }
        if shared.is_over_budget() {
            return Err(Unanswered::Fault(Fault::OverBudget));
        }
        let request = upstream
            .request(client, admitted, body.clone(), headers, &shared.settings, rejected_token.as_deref())
            .await;
        let request = request.map_err(|error| Unanswered::Fault(Fault::BadKey(scrubbed(&format!("{error:#}")))))?;
        let token = request
            .headers()
            .get("authorization")
            .and_then(|value| Some(value.to_str().ok()?.strip_prefix("Bearer ")?.to_owned()));
        let started = Instant::now();
        let fault = match client.execute(request).await {
            Ok(response) if response.status().is_success() => return Ok((response, started)),
            Err(error) => Fault::Outage(scrubbed(&format!("{:#}", anyhow::Error::from(error.without_url())))),
            Ok(response) => {
                let (status, wait) = (response.status(), retry_after(response.headers()));
                let body = scrubbed(&response.text().await.unwrap_or_default());
                // Once the provider has answered this agent, a bad request is not down to the set-up.
                let is_agents_own =
                    matches!(status.as_u16(), 400 | 422) && session.tally.lock().unwrap().usage.model_requests > 0;
                match Fault::of_status(status.as_u16(), wait, &body) {
                    Some(Fault::Rejected(_)) if is_agents_own || admitted.path != admitted.dialect.path() => {
                        return Err(Unanswered::Refused { status, body });
                    }
                    None => return Err(Unanswered::Refused { status, body }),
                    Some(fault) => {
                        if let Some(wait) = wait.filter(|_| fault.may_pass_soon()) {
                            let mut not_before = shared.not_before.lock().unwrap();
                            *not_before =
                                (Instant::now() + wait.min(std::time::Duration::from_secs(600))).max(*not_before);
                        }
                        fault
                    }
                }
            }
        };
        if matches!((&fault, &upstream.auth), (Fault::BadKey(_), Auth::Login(_))) && rejected_token.is_none() {
            rejected_token = token;
        } else if fault.may_pass_soon() && tries < TRIES {
            // On record already, in case the agent gives up or runs out of time while we wait.
            if admitted.is_inference {
                conclude(session, Some(fault));
            }
            sleep((retry_wait() / 32 * (1 << tries)).mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        } else {
            return Err(Unanswered::Fault(fault));
        }
    }
}

/// A fault that no retry by the agent can mend ends the agent, and stays on record.
fn conclude(session: &SessionState, fault: Option<Fault>) {
    let is_final = |fault: &Fault| !fault.may_pass_soon() && !matches!(fault, Fault::Rejected(_));
    let mut tally = session.tally.lock().unwrap();
    if !tally.fault.as_ref().is_some_and(is_final) {
        tally.fault = fault;
    }
    if tally.fault.as_ref().is_some_and(is_final) {
        (session.settings.halt)();
    }
}

/// One answer on its way. It is metered and recorded when dropped, so also when it is cut off.
struct Exchange {
    admitted: Admitted,
    session: Arc<SessionState>,
    status: StatusCode,
    content_type: String,
    decoder: Decoder,
    meter: Meter,
    started: Instant,
    _keeps_session_open: Option<mpsc::Sender<()>>,
}

impl Exchange {
    fn new(admitted: Admitted, session: Arc<SessionState>, status: StatusCode, content_type: String) -> Self {
        let (meter, open) = (Meter::new(admitted.dialect), session.exchanges.lock().unwrap().clone());
        Self {
            admitted,
            session,
            status,
            content_type,
            decoder: Decoder::default(),
            meter,
            started: Instant::now(),
            _keeps_session_open: open,
        }
    }

    fn take(&mut self, chunk: &[u8]) {
        self.session.tally.lock().unwrap().silent_since = Some(std::time::Instant::now());
        self.decoder.feed(chunk).iter().for_each(|event| self.meter.observe(event));
        self.meter.ended |= self.decoder.saw_done;
    }

    fn end(&mut self) {
        self.session.tally.lock().unwrap().silent_since = None;
        if let Some(document) = self.decoder.document() {
            self.meter.observe(&document);
            self.meter.ended = true;
        }
    }

    fn take_whole(mut self, body: &[u8]) {
        self.take(body);
        self.end();
        self.meter.fault = None;
    }

    /// Reads to the end even if the agent has hung up, as the answer is paid for either way.
    async fn pump(mut self, mut response: reqwest::Response, chunks: mpsc::Sender<io::Result<Frame<Bytes>>>) {
        while self.decoder.bytes().len() < MAX_ANSWER_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            self.take(&chunk);
            let _ = chunks.send(Ok(Frame::data(chunk))).await;
        }
        self.end();
        let was_cut = !self.meter.ended;
        if was_cut {
            self.meter.fault = Some(Fault::Outage("its answer stalled or broke off".into()));
        }
        drop(self);
        if was_cut {
            let _ = chunks.send(Err(io::Error::other("the provider's answer broke off"))).await;
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if !self.admitted.is_inference {
            return;
        }
        let (session, settings) = (&self.session, &self.session.shared.settings);
        let mut usage = Usage::default();
        if self.status.is_success() {
            usage = self.meter.usage(settings.price.as_ref(), self.started.elapsed().as_secs_f64());
            *session.shared.spent.lock().unwrap() += usage.cost_usd.unwrap_or(0.0);
            let mut tally = session.tally.lock().unwrap();
            tally.usage = tally.usage + usage;
        }
        let body = String::from_utf8_lossy(self.decoder.bytes()).into_owned();
        let whole = self.meter.ended && self.meter.fault.is_none();
        let answer = Answer {
            path: self.admitted.path.into(),
            status: self.status.as_u16(),
            content_type: std::mem::take(&mut self.content_type),
            body,
            whole,
            usage,
        };
        if let Err(error) = session.recorder.lock().unwrap().record(&self.admitted.body, &answer, &settings.secrets) {
            tracing::warn!("cannot record model traffic: {error:#}");
        }
        conclude(session, self.meter.fault.take());
    }
}
