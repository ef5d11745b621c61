//! Reads the agent's requests, and makes its replies.

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Response, StatusCode};
use tokio::sync::mpsc;

use crate::ending::Ending;
use crate::support::json_name;

/// Twice what the providers take.
const MAX_REQUEST_BYTES: usize = 64 << 20;

pub(crate) type Reply = Response<BoxBody<Bytes, std::io::Error>>;

/// Why the gateway does not serve a request.
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub why: String,
}

/// Agent CLIs retry most statuses at length, but not 400.
pub(crate) fn refusal(why: impl Into<String>) -> Refusal {
    Refusal { status: StatusCode::BAD_REQUEST, why: why.into() }
}

pub(crate) async fn read_body(body: Incoming) -> Result<Bytes, Refusal> {
    let collected = Limited::new(body, MAX_REQUEST_BYTES).collect().await;
    Ok(collected
        .map_err(|error| refusal(format!("cannot read the request, or it is over 64 MiB: {error}")))?
        .to_bytes())
}

pub(crate) fn reply(status: StatusCode, content_type: &str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()).map_err(|never| match never {}).boxed());
    *reply.status_mut() = status;
    reply.headers_mut().extend(content_type.parse().ok().map(|value| (hyper::header::CONTENT_TYPE, value)));
    if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        reply.headers_mut().insert(hyper::header::PROXY_AUTHENTICATE, hyper::header::HeaderValue::from_static("Basic"));
    }
    reply
}

/// In a shape that both OpenAI's and Anthropic's clients can show.
pub(crate) fn error_reply(status: StatusCode, why: &str) -> Reply {
    let error = serde_json::json!({"type": "error", "error": {"type": "invalid_request_error", "message": format!("tlaps-bench gateway: {why}")}});
    reply(status, "application/json", error.to_string())
}

/// On a refusal that the conversation has caused: its cause, which the changed status no longer tells.
pub(crate) const CAUSE_HEADER: &str = "x-tlaps-bench-cause";

/// The provider's own answer, whole.
pub(crate) fn passed_on(status: StatusCode, content_type: &str, body: String, fault: Option<&Ending>) -> Reply {
    let mut reply = reply(status, content_type, body);
    let cause = fault.filter(|fault| fault.is_the_models()).and_then(|fault| json_name(&fault.cause).parse().ok());
    reply.headers_mut().extend(cause.map(|cause| (hyper::header::HeaderName::from_static(CAUSE_HEADER), cause)));
    reply
}

pub(crate) type Chunks = mpsc::Sender<std::io::Result<Frame<Bytes>>>;

/// A reply whose body is yet to come.
pub(crate) struct Streamed {
    pub answer: Reply,
    pub chunks: Chunks,
}

pub(crate) fn streamed_reply(status: StatusCode, content_type: &str) -> Streamed {
    let (chunks, mut received) = mpsc::channel(8);
    let body = StreamBody::new(futures_util::stream::poll_fn(move |context| received.poll_recv(context)));
    Streamed { answer: reply(status, content_type, "").map(|_| body.boxed()), chunks }
}
