//! Carries one admitted request to the provider, and its answer back as it comes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use hyper::{HeaderMap, Response, StatusCode};
use tokio::sync::mpsc;

use super::clock::Wait;
use super::exchange::Exchange;
use super::faults::{self, retry_after};
use super::policy::Admitted;
use super::server::{Reply, error_reply, reply};
use super::{Auth, SessionState, retry_wait};
use crate::ending::{Cause, Ending};

/// Tries for one request before its agent hears of the trouble.
const TRIES: u32 = 7;
/// Fewer, as the agent may know what to do about an error that we cannot place.
const TRIES_FOR_THE_UNKNOWN: u32 = 3;
const LONGEST_HOLD: Duration = Duration::from_secs(600);

pub async fn relay(admitted: Admitted, headers: HeaderMap, session: Arc<SessionState>) -> Reply {
    if admitted.is_inference {
        session.announce(admitted.effort()).await;
    }
    if session.replay.is_some() {
        return replay(admitted, session);
    }
    let mut wait = Wait::begin(session.clone(), admitted.is_inference);
    match send(&admitted, &headers, &session, &mut wait).await {
        Ok(response) => stream_back(response, admitted, session, wait),
        Err(Failure { fault, refusal: Some(Refusal { status, body }) }) => {
            // An agent can do without the side paths that its provider lacks.
            let is_side_path = admitted.path != admitted.dialect.path();
            wait.settle(Some(fault).filter(|fault| fault.is_the_models() || !is_side_path));
            Exchange::new(admitted, session, status, "application/json".into(), wait).take_whole(body.as_bytes());
            reply(status, "application/json", body)
        }
        Err(Failure { fault, refusal: None }) => {
            let why = fault.to_string();
            wait.settle(Some(fault));
            error_reply(StatusCode::BAD_REQUEST, &why)
        }
    }
}

fn replay(admitted: Admitted, session: Arc<SessionState>) -> Reply {
    let recording = session.replay.as_ref().filter(|_| admitted.is_inference);
    let Some(answer) = recording.and_then(|recording| recording.lock().unwrap().next(admitted.path)) else {
        return error_reply(StatusCode::BAD_REQUEST, "the recording has no answer left for this request");
    };
    let status = StatusCode::from_u16(answer.status).unwrap_or(StatusCode::OK);
    let mut wait = Wait::begin(session.clone(), true);
    let refusal = (!status.is_success()).then(|| faults::of_status(answer.status, None, &answer.body));
    wait.settle(refusal.filter(Ending::is_the_models));
    Exchange::new(admitted, session, status, answer.content_type.clone(), wait).take_whole(answer.body.as_bytes());
    reply(status, &answer.content_type, answer.body)
}

fn stream_back(response: reqwest::Response, admitted: Admitted, session: Arc<SessionState>, wait: Wait) -> Reply {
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
    session.spawn(Exchange::new(admitted, session.clone(), StatusCode::OK, content_type, wait).pump(response, chunks));
    answer
}

struct Failure {
    fault: Ending,
    refusal: Option<Refusal>,
}

/// The provider's own words, for an agent that may be able to mend its request.
struct Refusal {
    status: StatusCode,
    body: String,
}

impl From<Ending> for Failure {
    fn from(fault: Ending) -> Self {
        Self { fault, refusal: None }
    }
}

/// Nothing has reached the agent yet, so passing troubles are waited out unseen.
async fn send(
    admitted: &Admitted,
    headers: &HeaderMap,
    session: &SessionState,
    wait: &mut Wait,
) -> Result<reqwest::Response, Failure> {
    let shared = &session.shared;
    let (Some(upstream), Some(client)) = (&shared.settings.upstream, &shared.client) else {
        return Err(Ending::new(Cause::Rejected, "this run has no provider").into());
    };
    let failure = |cause, error: anyhow::Error| {
        Failure::from(Ending::new(cause, shared.settings.secrets.scrub_text(&format!("{error:#}"))))
    };
    let body = Bytes::from(admitted.body.to_string());
    let mut rejected_token = None;
    let mut tries = 0;
    loop {
        tries += 1;
        let hold = shared.not_before.lock().unwrap().saturating_duration_since(Instant::now());
        if !hold.is_zero() {
            wait.hold_back(Ending::new(Cause::RateLimit, "it has asked all jobs to wait"), hold).await;
        }
        if shared.is_over_budget() {
            return Err(Ending::from(Cause::MaxCost).into());
        }
        let request = upstream
            .request(client, admitted, body.clone(), headers, &shared.settings, rejected_token.as_deref())
            .await
            .map_err(|error| failure(Cause::BadKey, error))?;
        let token = request
            .headers()
            .get("authorization")
            .and_then(|value| Some(value.to_str().ok()?.strip_prefix("Bearer ")?.to_owned()));
        let failed = match client.execute(request).await {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(response) => read_failure(response, session).await,
            Err(error) => failure(Cause::Outage, error.without_url().into()),
        };
        let cause = failed.fault.cause;
        let most_tries = if cause == Cause::Unknown { TRIES_FOR_THE_UNKNOWN } else { TRIES };
        if cause == Cause::BadKey && matches!(upstream.auth, Auth::Login(_)) && rejected_token.is_none() {
            rejected_token = token;
        } else if cause.may_pass() && tries < most_tries {
            let pause = (retry_wait() / 32 * (1 << tries)).mul_f64(0.5 + fastrand::f64() / 2.0);
            wait.hold_back(failed.fault, pause).await;
        } else {
            return Err(failed);
        }
    }
}

async fn read_failure(response: reqwest::Response, session: &SessionState) -> Failure {
    let (status, asked_wait) = (response.status(), retry_after(response.headers()));
    let body = session.shared.settings.secrets.scrub_text(&response.text().await.unwrap_or_default());
    let mut fault = faults::of_status(status.as_u16(), asked_wait, &body);
    // Once the provider has answered this agent, a bad request may not be down to the set-up. Its next launch will tell.
    let blames_the_setup =
        fault.cause == Cause::Rejected || (fault.cause == Cause::BadKey && status == StatusCode::FORBIDDEN);
    if blames_the_setup && session.tally.lock().unwrap().usage.model_requests > 0 {
        fault.cause = Cause::Unknown;
    }
    if let Some(asked) = asked_wait.filter(|_| fault.cause.may_pass()) {
        let mut not_before = session.shared.not_before.lock().unwrap();
        *not_before = (Instant::now() + asked.min(LONGEST_HOLD)).max(*not_before);
    }
    let may_be_mended = fault.is_the_models() || matches!(fault.cause, Cause::Rejected | Cause::Unknown);
    // Agent CLIs would retry any other status at length.
    let status = if matches!(status.as_u16(), 404 | 413 | 422) { status } else { StatusCode::BAD_REQUEST };
    Failure { fault, refusal: may_be_mended.then_some(Refusal { status, body }) }
}
