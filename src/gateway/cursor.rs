//! Stands in for Cursor's service, so that its key and its tokens stay outside the sandbox.
//!
//! Cursor's CLI trades its key for a token, and then makes remote calls in a binary format of its own. Those that the
//! agent needs are passed on unread, under the real token.

use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use hyper::StatusCode;
use hyper::body::Frame;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use serde_json::json;

use super::account::{CURSOR_KEY_EXCHANGE, Outgoing, shown, token_in, unreachable};
use super::format::faults;
use super::http::{Refusal, Reply, Streamed, refusal, reply, streamed_reply};
use super::inlet::{Framing, Inlet};
use super::session::SessionState;
use crate::ending::{Cause, Ending};

const RUN: &str = "/agent.v1.AgentService/RunSSE";
/// The token is good for much else, such as making a new key, which the agent would then hold.
const PASSED_ON: [&str; 9] = [
    RUN,
    "/agent.v1.AgentService/RunPoll",
    "/agent.v1.AgentService/GetUsableModels",
    "/agent.v1.AgentService/GetDefaultModelForCli",
    "/aiserver.v1.BidiService/BidiAppend",
    "/aiserver.v1.AiService/AvailableModels",
    "/aiserver.v1.AiService/GetUsableModels",
    "/aiserver.v1.AiService/GetDefaultModelForCli",
    "/aiserver.v1.DashboardService/GetUserPrivacyMode",
];
/// The CLI's other calls, for settings and telemetry, are content with an empty message.
const ANSWERED_HERE: [&str; 3] = ["/aiserver.v1.", "/agent.v1.", "/v1/traces"];
const FORWARDED: [&str; 10] = [
    "accept",
    "user-agent",
    "content-type",
    "content-encoding",
    "connect-protocol-version",
    "connect-content-encoding",
    "x-cursor-",
    "x-ghost-mode",
    "x-request-id",
    "x-original-request-id",
];

pub(crate) async fn answer(head: Parts, body: Bytes, session: &Arc<SessionState>) -> Result<Reply, Refusal> {
    match head.uri.path() {
        CURSOR_KEY_EXCHANGE => Ok(stand_in_token(&session.settings.token)),
        path if PASSED_ON.contains(&path) => pass_on(&head, body, session).await.map_err(|fault| {
            let why = fault.to_string();
            session.conclude(Some(fault));
            refusal(why)
        }),
        path if ANSWERED_HERE.iter().any(|start| path.starts_with(start)) => {
            Ok(reply(StatusCode::OK, "application/proto", ""))
        }
        _ => Err(refusal("only the calls that Cursor's agent needs are allowed")),
    }
}

/// The CLI reads from its token when it expires. This one is signed with the session's.
fn stand_in_token(session_token: &str) -> Reply {
    const YEAR: i64 = 365 * 86_400;
    let claims = json!({"sub": "agent", "exp": jiff::Timestamp::now().as_second() + YEAR});
    let [header, claims] =
        [json!({"alg": "HS256"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let token = format!("{header}.{claims}.{session_token}");
    reply(StatusCode::OK, "application/json", json!({"accessToken": token, "refreshToken": token}).to_string())
}

async fn pass_on(head: &Parts, body: Bytes, session: &Arc<SessionState>) -> Result<Reply, Ending> {
    let settings = &session.shared.settings;
    let (Some(upstream), Some(client)) = (&settings.upstream, &session.shared.client) else {
        return Err(Ending::new(Cause::Rejected, "this run has no provider"));
    };
    let url = upstream.url(head.uri.path().split('/').skip(1));
    let mut outgoing = Outgoing::new(url, &head.headers, &FORWARDED, body);
    outgoing.headers.insert("connect-accept-encoding", HeaderValue::from_static("identity"));
    let is_stream = head.headers.get("content-type").is_some_and(|kind| kind.as_bytes().contains(&b'+'));
    let (framing, url) = (if is_stream { Framing::Envelopes } else { Framing::Whole }, shown(&outgoing.url));
    let mut rejected = None;
    let mut inlet = loop {
        let request = upstream.request(client, &outgoing, &settings.secrets, rejected.as_deref()).await?;
        let token = token_in(&request);
        let response = client.execute(request).await.map_err(|error| unreachable(error, &settings.secrets).at(&url))?;
        let inlet = Inlet::new(response, framing, &settings.secrets);
        if inlet.status != StatusCode::UNAUTHORIZED || rejected.is_some() || token.is_none() {
            break inlet;
        }
        rejected = token;
    };
    let is_run = head.uri.path() == RUN;
    if !inlet.status.is_success() {
        let body = inlet.text().await;
        let fault = faults::of_status(inlet.status.as_u16(), faults::retry_after(&inlet.headers), &body);
        if is_run || fault.cause == Cause::BadKey {
            session.conclude(Some(fault.at(&url)));
        }
        return Ok(reply(inlet.status, inlet.header("content-type"), body));
    }
    if is_run {
        session.conclude(None);
    }
    let Streamed { answer, chunks } = streamed_reply(inlet.status, inlet.header("content-type"));
    session.spawn(async move {
        while let Some(chunk) = inlet.next().await
            && chunks.send(Ok(Frame::data(chunk))).await.is_ok()
        {}
    });
    Ok(answer)
}
