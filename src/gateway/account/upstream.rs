//! Makes the request that leaves, with the real key.

use anyhow::{Context, Result};
use bytes::Bytes;
use hyper::HeaderMap;
use reqwest::{Request, RequestBuilder, Url};

use super::aws::AwsSigner;
use super::cursor::{CURSOR_KEY_EXCHANGE, CursorKey};
use super::login::{Issuer, Login};
use crate::ending::{Cause, Ending};
use crate::gateway::secrets::Secrets;

pub enum Auth {
    /// A server of the user's own.
    None,
    Bearer(String),
    Header(&'static str, String),
    /// A Claude subscription's long-lived token.
    ClaudeToken(String),
    GitHubToken(String),
    Login(Login),
    Aws(AwsSigner),
    Cursor(CursorKey),
}

impl Auth {
    /// Whether a token that is refused may only have expired.
    pub(crate) fn can_be_renewed(&self) -> bool {
        matches!(self, Self::Login(_) | Self::Aws(_) | Self::Cursor(_))
    }

    pub(crate) fn add_secrets_to(&self, secrets: &Secrets) {
        match self {
            Self::None => {}
            Self::Bearer(key) | Self::Header(_, key) | Self::ClaudeToken(key) | Self::GitHubToken(key) => {
                secrets.add(key)
            }
            Self::Login(login) => login.add_secrets_to(secrets),
            Self::Aws(signer) => signer.add_secrets_to(secrets),
            Self::Cursor(cursor) => secrets.add(&cursor.key),
        }
    }
}

/// A request that has no credentials yet.
pub(crate) struct Outgoing {
    pub url: Url,
    pub headers: HeaderMap,
    body: Bytes,
}

impl Outgoing {
    /// Takes those of the agent's headers that `forwarded` names. A name that ends in a dash is a prefix.
    pub(crate) fn new(url: Url, agents: &HeaderMap, forwarded: &[&str], body: Bytes) -> Self {
        let is_forwarded = |name: &str| {
            forwarded.iter().any(|allowed| name == *allowed || (allowed.ends_with('-') && name.starts_with(allowed)))
        };
        let kept = agents.iter().filter(|(name, _)| is_forwarded(name.as_str()));
        Self { url, headers: kept.map(|(name, value)| (name.clone(), value.clone())).collect(), body }
    }
}

/// The token that `request` carries, if it is one that can expire.
pub(crate) fn token_in(request: &Request) -> Option<String> {
    let header = |name: &str| request.headers().get(name)?.to_str().ok();
    header("x-amz-security-token").or_else(|| header("authorization")?.strip_prefix("Bearer ")).map(str::to_owned)
}

pub struct Upstream {
    pub base: Url,
    pub auth: Auth,
}

impl Upstream {
    pub fn new(base: &str, auth: Auth) -> Result<Self> {
        let parsed = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Self { base: parsed.context("the model's endpoint must be an http:// or https:// URL")?, auth })
    }

    /// Adds what must never be written anywhere.
    pub(crate) fn add_secrets_to(&self, secrets: &Secrets) {
        self.auth.add_secrets_to(secrets);
        secrets.add(self.base.password().unwrap_or(self.base.username()));
        let is_key =
            |name: &str| ["key", "token", "code", "sig"].iter().any(|sign| name.to_lowercase().ends_with(sign));
        self.base.query_pairs().filter(|(name, _)| is_key(name)).for_each(|(_, value)| secrets.add(&value));
    }

    pub(in crate::gateway) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        url
    }

    /// `rejected` is the token that the provider has just refused, if it has.
    pub(in crate::gateway) async fn request(
        &self,
        client: &reqwest::Client,
        outgoing: &Outgoing,
        secrets: &Secrets,
        rejected: Option<&str>,
    ) -> Result<Request, Ending> {
        let unusable = |error: anyhow::Error| Ending::new(Cause::BadKey, secrets.scrub_text(&format!("{error:#}")));
        let request = client
            .post(outgoing.url.clone())
            .headers(outgoing.headers.clone())
            .header("accept-encoding", "identity")
            .body(outgoing.body.clone());
        let request = match &self.auth {
            Auth::None => request,
            Auth::Bearer(key) => request.bearer_auth(key),
            Auth::Header(name, key) => request.header(*name, key),
            Auth::ClaudeToken(token) => as_claude_login(request, token),
            // Copilot takes a personal access token only under its CLI's name.
            Auth::GitHubToken(token) => {
                request.bearer_auth(token).header("copilot-integration-id", "copilot-developer-cli")
            }
            Auth::Login(login) => {
                let session = login.current(rejected, secrets).await?;
                match login.issuer() {
                    Issuer::ChatGpt => {
                        request.bearer_auth(session.access).header("chatgpt-account-id", session.account)
                    }
                    Issuer::Claude => as_claude_login(request, &session.access),
                    Issuer::Cursor => request.bearer_auth(session.access),
                }
            }
            Auth::Aws(signer) => {
                let signature =
                    signer.sign(&outgoing.url, &outgoing.body, rejected, secrets).await.map_err(unusable)?;
                signature.into_iter().fold(request, |request, (name, value)| request.header(name, value))
            }
            Auth::Cursor(key) => {
                let exchange = self.url(CURSOR_KEY_EXCHANGE.split('/').skip(1));
                request.bearer_auth(key.token(&exchange, rejected, secrets).await?)
            }
        };
        request
            .build()
            .map_err(reqwest::Error::without_url)
            .context("the key cannot be put in a header")
            .map_err(unusable)
    }
}

fn as_claude_login(request: RequestBuilder, token: &str) -> RequestBuilder {
    request.bearer_auth(token).header("anthropic-beta", "oauth-2025-04-20")
}
