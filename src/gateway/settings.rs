//! What a run tells its gateway.

use std::str::FromStr;
use std::time::Duration;

use super::account::Upstream;
use super::prices::Price;
use super::sampling::{Effort, Sampling};
use super::secrets::Secrets;
use crate::support::env_var;

#[derive(Default)]
pub struct Settings {
    /// The one model that may be asked for, as the provider names it.
    pub model: Option<String>,
    pub upstream: Option<Upstream>,
    pub price: Option<Price>,
    pub max_cost: Option<f64>,
    pub max_output_tokens: Option<u64>,
    pub effort: Option<Effort>,
    pub sampling: Sampling,
    /// In tokens, where it is known beforehand.
    pub context_window: Option<u64>,
    /// The model caches only what a request marks, and the agent may not know that.
    pub marks_cache: bool,
    /// The agent speaks Cursor's protocol, and no dialect.
    pub is_cursor: bool,
    pub allowed_hosts: Vec<AllowedHost>,
    pub secrets: Secrets,
}

/// How long a provider may stay silent. Reasoning models can think for many minutes before their first byte.
pub(crate) fn stall_limit() -> Duration {
    Duration::from_secs(env_var("TLAPS_BENCH_STALL_SECONDS").and_then(|seconds| seconds.parse().ok()).unwrap_or(900))
}

/// The first wait after an outage. Later ones double.
pub(crate) fn retry_wait() -> Duration {
    let seconds = env_var("TLAPS_BENCH_RETRY_SECONDS")
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    seconds.unwrap_or(Duration::from_secs(15))
}

/// `HOST`, which means port 443, or `HOST:PORT`. A leading dot stands for every subdomain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllowedHost {
    name: String,
    port: u16,
}

impl AllowedHost {
    pub(super) fn covers(&self, name: &str, port: u16) -> bool {
        self.port == port && (self.name == name || (self.name.starts_with('.') && name.ends_with(&self.name)))
    }
}

impl FromStr for AllowedHost {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let authority: hyper::http::uri::Authority =
            text.trim().parse().map_err(|_| "write HOST or HOST:PORT, with no scheme or path")?;
        Ok(Self { name: authority.host().to_lowercase(), port: authority.port_u16().unwrap_or(443) })
    }
}

impl std::fmt::Display for AllowedHost {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.name, self.port)
    }
}
