//! A forward proxy for the hosts on the allow-list. Names are resolved here, on every connection.

use std::io;
use std::sync::Arc;

use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Request, Response, StatusCode, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::http::{Refusal, Reply, read_body, refusal, reply};
use super::session::SessionState;
use crate::support::download;

fn admit(uri: &Uri, default_port: u16, session: &SessionState) -> Result<String, Refusal> {
    let (name, port) = (uri.host().unwrap_or_default().to_lowercase(), uri.port_u16().unwrap_or(default_port));
    if session.shared.settings.allowed_hosts.iter().any(|allowed| allowed.covers(&name, port)) {
        return Ok(format!("{name}:{port}"));
    }
    let why = format!("{name}:{port} is not on the allow-list; --allow-host adds a host");
    Err(Refusal { status: StatusCode::FORBIDDEN, why })
}

fn unreachable(error: impl std::fmt::Display) -> Refusal {
    Refusal { status: StatusCode::BAD_GATEWAY, why: format!("cannot reach it: {error}") }
}

pub(crate) async fn connect(request: Request<Incoming>, session: &Arc<SessionState>) -> Result<Reply, Refusal> {
    let mut far = dial(&admit(request.uri(), 443, session)?).await.map_err(unreachable)?;
    session.spawn(async move {
        if let Ok(near) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(near), &mut far).await;
        }
    });
    Ok(reply(StatusCode::OK, "text/plain", ""))
}

/// Goes through the site's proxy, where `HTTPS_PROXY` and `NO_PROXY` say so.
async fn dial(target: &str) -> io::Result<TcpStream> {
    let uri: Uri = format!("https://{target}").parse().map_err(io::Error::other)?;
    let Some(proxy) = Matcher::from_env().intercept(&uri) else { return TcpStream::connect(target).await };
    let mut stream =
        TcpStream::connect((proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80))).await?;
    let login = proxy
        .basic_auth()
        .and_then(|value| Some(format!("Proxy-Authorization: {}\r\n", value.to_str().ok()?)))
        .unwrap_or_default();
    stream.write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n").as_bytes()).await?;
    // One byte at a time, so that none of the tunnel's own is consumed.
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") && head.len() < 16_384 {
        head.push(stream.read_u8().await?);
    }
    match head.split(|byte| *byte == b' ').nth(1) {
        Some(b"200") => Ok(stream),
        status => Err(io::Error::other(format!(
            "the site's proxy answers {}",
            String::from_utf8_lossy(status.unwrap_or_default())
        ))),
    }
}

/// Clients send plain HTTP to a proxy whole, with no tunnel.
pub(crate) async fn forward(request: Request<Incoming>, session: &Arc<SessionState>) -> Result<Reply, Refusal> {
    let target = admit(request.uri(), 80, session)?;
    let (mut head, body) = request.into_parts();
    let url = format!("http://{target}{}", head.uri.path_and_query().map_or("/", |path| path.as_str()));
    for name in ["proxy-authorization", "proxy-connection", "connection", "host"] {
        head.headers.remove(name);
    }
    let client = download::client(&url)
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(|error| refusal(error.to_string()))?;
    let response = client
        .request(head.method, url)
        .headers(head.headers)
        .body(read_body(body).await?)
        .send()
        .await
        .map_err(unreachable)?;
    let (status, headers) = (response.status(), response.headers().clone());
    let frames =
        futures_util::StreamExt::map(response.bytes_stream(), |chunk| chunk.map(Frame::data).map_err(io::Error::other));
    let mut answer = Response::new(StreamBody::new(frames).boxed());
    (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
    Ok(answer)
}
