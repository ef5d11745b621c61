//! The provider's address and the credentials for it.

use std::sync::{Arc, RwLock};
use std::time::SystemTime;

use anyhow::{Context, Result};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use bstr::ByteSlice;
use bytes::Bytes;
use hyper::HeaderMap;
use reqwest::{Request, Url};

use super::login::Login;
use super::policy::Admitted;
use super::{Dialect, Settings};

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

pub enum Auth {
    /// A server of the user's own.
    None,
    Bearer(String),
    Header(&'static str, String),
    /// A Claude subscription's long-lived token.
    ClaudeToken(String),
    GitHubToken(String),
    Login(Login),
    Aws {
        credentials: aws_credential_types::Credentials,
        region: String,
    },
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

    /// What must never be written anywhere.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets: Vec<String> = self.base.password().map(str::to_owned).into_iter().collect();
        match &self.auth {
            Auth::None | Auth::Login(_) => {}
            Auth::Bearer(key) | Auth::Header(_, key) | Auth::ClaudeToken(key) | Auth::GitHubToken(key) => {
                secrets.push(key.clone())
            }
            Auth::Aws { credentials, .. } => secrets.extend(
                credentials.session_token().into_iter().chain([credentials.secret_access_key()]).map(str::to_owned),
            ),
        }
        secrets
    }

    /// `rejected` is the login's token that the provider has just refused, if it has.
    pub(super) async fn request(
        &self,
        client: &reqwest::Client,
        admitted: &Admitted,
        body: Bytes,
        headers: &HeaderMap,
        settings: &Settings,
        rejected: Option<&str>,
    ) -> Result<Request> {
        let mut url = self.base.clone();
        let model = ["model", settings.model.as_deref().unwrap_or_default()]
            .into_iter()
            .filter(|_| admitted.dialect == Dialect::Converse);
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(model.chain(admitted.path.split('/')));
        let is_forwarded = |name: &str| {
            FORWARDED.iter().any(|allowed| name == *allowed || (allowed.ends_with('-') && name.starts_with(allowed)))
        };
        let forwarded = headers
            .iter()
            .filter(|(name, _)| is_forwarded(name.as_str()))
            .map(|(name, value)| (name.clone(), value.clone()));
        let request = client
            .post(url.clone())
            .headers(forwarded.collect())
            .header("content-type", "application/json")
            .body(body.clone());
        let as_claude_login = |request: reqwest::RequestBuilder, token: &str| {
            request.bearer_auth(token).header("anthropic-beta", "oauth-2025-04-20")
        };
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
                let session = login.current(rejected, &settings.secrets).await?;
                match session.account {
                    Some(account) => request.bearer_auth(session.access).header("chatgpt-account-id", account),
                    None => as_claude_login(request, &session.access),
                }
            }
            Auth::Aws { credentials, region } => {
                let identity = credentials.clone().into();
                let parameters = aws_sigv4::sign::v4::SigningParams::builder()
                    .identity(&identity)
                    .region(region)
                    .name("bedrock")
                    .time(SystemTime::now());
                let parameters = parameters.settings(SigningSettings::default()).build()?.into();
                let signable =
                    SignableRequest::new("POST", url.as_str(), std::iter::empty(), SignableBody::Bytes(&body))?;
                let (signature, _) = sign(signable, &parameters)?.into_parts();
                signature.headers().fold(request, |request, (name, value)| request.header(name, value))
            }
        };
        Ok(request.build()?)
    }
}

/// Values that are blanked out of everything we store.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Vec<String>>>);

impl Secrets {
    /// Shorter ones are placeholders such as `EMPTY`, and blanking them would only damage text.
    const MIN_LENGTH: usize = 12;

    pub fn add(&self, secret: &str) {
        let mut known = self.0.write().unwrap();
        if secret.len() >= Self::MIN_LENGTH && !known.iter().any(|other| other == secret) {
            known.push(secret.to_owned());
        }
    }

    pub fn longest(&self) -> usize {
        self.0.read().unwrap().iter().map(String::len).max().unwrap_or(0)
    }

    /// Keeps the length, so that it can be applied again to a window that slides over a stream.
    pub fn scrub(&self, bytes: &mut [u8]) {
        for secret in self.0.read().unwrap().iter() {
            let found: Vec<usize> = bytes.find_iter(secret).collect();
            found.into_iter().for_each(|at| bytes[at..at + secret.len()].fill(b'*'));
        }
    }

    pub fn scrub_text(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.scrub(&mut bytes);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
