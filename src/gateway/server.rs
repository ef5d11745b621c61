//! Takes each request from the sandbox to the part that may answer it.

use std::convert::Infallible;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::http::{Refusal, Reply, error_reply, read_body, refusal, reply};
use super::session::{Call, SessionState};
use super::{cursor, edit, policy, relay, tunnel};
use crate::support::excerpt;

/// Where the agent's `check_proof_bin` posts its file.
pub(crate) const CHECK_PATH: &str = "/bench/check";
const MAX_CONNECTIONS: usize = 256;
const MAX_LOGGED_REFUSALS: u64 = 1000;

pub(crate) async fn accept(listener: tokio::net::TcpListener, session: Arc<SessionState>) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(slot) = slots.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        serve(TokioIo::new(stream), Some(slot), &session);
    }
}

fn serve(
    connection: impl hyper::rt::Read + hyper::rt::Write + Unpin + Send + 'static,
    slot: Option<OwnedSemaphorePermit>,
    session: &Arc<SessionState>,
) {
    let state = session.clone();
    let service = service_fn(move |request| {
        let session = state.clone();
        async move { Ok::<_, Infallible>(answer(request, session).await) }
    });
    session.spawn(async move {
        let _ = http1::Builder::new().serve_connection(connection, service).with_upgrades().await;
        drop(slot);
    });
}

async fn answer(request: Request<Incoming>, session: Arc<SessionState>) -> Reply {
    let what = format!("{} {}", request.method(), request.uri());
    route(request, &session).await.unwrap_or_else(|Refusal { status, why }| {
        log_refusal(&session, &what, &why);
        error_reply(status, &why)
    })
}

async fn route(request: Request<Incoming>, session: &Arc<SessionState>) -> Result<Reply, Refusal> {
    if !has_token(&request, &session.settings.token) {
        let status = if request.method() == Method::CONNECT {
            StatusCode::PROXY_AUTHENTICATION_REQUIRED
        } else {
            StatusCode::BAD_REQUEST
        };
        return Err(Refusal { status, why: "the request lacks this task's token".into() });
    }
    // A client that has been given a proxy sends its requests for the gateway itself that way too.
    let is_for_elsewhere = request.uri().authority().is_some_and(|target| *target != session.address.as_str());
    match (request.method() == Method::CONNECT, is_for_elsewhere) {
        (true, true) => return tunnel::connect(request, session).await,
        (false, true) => return tunnel::forward(request, session).await,
        (true, false) => {
            let state = session.clone();
            session.spawn(async move {
                hyper::upgrade::on(request).await.into_iter().for_each(|tunnel| serve(tunnel, None, &state))
            });
            return Ok(reply(StatusCode::OK, "text/plain", ""));
        }
        (false, false) => {}
    }
    if request.headers().contains_key(hyper::header::UPGRADE) {
        // On this status Codex gives up WebSockets, which could not be inspected.
        return Ok(error_reply(StatusCode::UPGRADE_REQUIRED, "use plain HTTP"));
    }
    if request.method() != Method::POST {
        return Err(refusal("only inference requests are allowed"));
    }
    let (head, body) = request.into_parts();
    if head.uri.path() == CHECK_PATH {
        return check(head.uri.query().unwrap_or_default().to_owned(), body, session).await;
    }
    let body = read_body(body).await?;
    let settings = &session.shared.settings;
    if settings.is_cursor {
        return cursor::answer(head, body, session).await;
    }
    let mut admitted = policy::admit(head.uri.path(), &body, settings.model.as_deref()).map_err(refusal)?;
    edit::edit(&mut admitted, settings);
    Ok(relay::relay(admitted, head.headers, session.clone()).await)
}

async fn check(query: String, body: Incoming, session: &SessionState) -> Result<Reply, Refusal> {
    let turn = session.check_turn.clone().acquire_owned().await;
    let (lines, mut received) = mpsc::unbounded_channel();
    let file = read_body(body).await?;
    (session.settings.on_call)(Call::Check { query, file, reply: lines });
    let frames = futures_util::stream::poll_fn(move |context| {
        // The turn lasts as long as the reply.
        let _turn = &turn;
        received.poll_recv(context).map(|line| line.map(|line| Ok(Frame::data(Bytes::from(line + "\n")))))
    });
    Ok(reply(StatusCode::OK, "application/jsonl", "").map(|_| StreamBody::new(frames).boxed()))
}

/// Without a network namespace, other users of the machine can reach this port too.
fn has_token(request: &Request<Incoming>, token: &str) -> bool {
    let for_a_proxy = format!("Basic {}", BASE64_STANDARD.encode(format!("agent:{token}")));
    let offered = ["authorization", "x-api-key", "api-key", "proxy-authorization"]
        .into_iter()
        .filter_map(|name| request.headers().get(name));
    // Some agents go by how a key begins, so theirs has a prefix.
    offered.into_iter().any(|value| value.as_bytes().ends_with(token.as_bytes()) || *value == for_a_proxy)
}

fn log_refusal(session: &SessionState, what: &str, why: &str) {
    let mut tally = session.tally.lock().unwrap();
    tally.refused += 1;
    if tally.refused <= MAX_LOGGED_REFUSALS {
        let line = session.shared.settings.secrets.scrub_text(&format!(
            "{} -> {}\n",
            excerpt(what, 300),
            excerpt(why, 300).escape_debug()
        ));
        let log = File::options().create(true).append(true).open(session.settings.folder.join("refused.log"));
        let _ = log.and_then(|mut log| log.write_all(line.as_bytes()));
    }
}
