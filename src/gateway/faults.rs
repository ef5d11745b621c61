//! Tells a provider's failures apart. None of them is the model's.

use std::time::{Duration, SystemTime};

use hyper::HeaderMap;
use serde_json::Value;

use crate::support::excerpt;

/// A limit that lifts later than this is a quota. Agent CLIs would not wait that long for an answer.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(240);
const QUOTA_SIGNS: [&str; 10] = [
    "api usage limits",
    "extra usage",
    "spend_limit",
    "insufficient_quota",
    "usage_limit_reached",
    "usage_not_included",
    "billing",
    "credit balance",
    "insufficient balance",
    "quota_exceeded",
];
const KEY_SIGNS: [&str; 4] = ["invalid_api_key", "authentication_error", "api key not valid", "api_key_invalid"];
/// What the model's own request is to blame for.
const OWN_DOING: [&str; 15] = [
    "context_length",
    "context length",
    "context window",
    "context size",
    "too long",
    "too large",
    "too many tokens",
    "input token count",
    "prompt token count",
    "invalid_prompt",
    "content_filter",
    "content filtering",
    "policy_violation",
    "cyber_policy",
    "bio_policy",
];

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("the provider is out of service: {0}")]
    Outage(String),
    #[error("the provider's rate limit holds: {0}")]
    RateLimit(String),
    /// With the time until it is renewed, where the provider says.
    #[error("the quota is used up: {0}")]
    Quota(String, Option<Duration>),
    #[error("the provider refuses the key or login: {0}")]
    BadKey(String),
    /// An unknown model or option, which every other task would run into too.
    #[error("the provider rejects the request: {0}")]
    Rejected(String),
    #[error("the run has reached --max-cost")]
    OverBudget,
}

impl Fault {
    /// `None` where the request itself is to blame, as with a full context window.
    pub(super) fn of_status(status: u16, wait: Option<Duration>, body: &str) -> Option<Self> {
        let detail = format!("HTTP {status} {}", excerpt(body.trim(), 400));
        let lower = body.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        let resets_at = serde_json::from_str::<Value>(body).ok().and_then(|body| body["error"]["resets_at"].as_i64());
        let renewal = resets_at
            .map(|time| Duration::from_secs(time.saturating_sub(jiff::Timestamp::now().as_second()).max(0) as u64))
            .or(wait);
        // Gemini's per-minute limits mention billing too, but say when to come back.
        let is_brief = lower.contains("retrydelay") || lower.contains("rate_limit_exceeded");
        Some(match status {
            // Bedrock answers 424 when the model behind it fails.
            408 | 409 | 424 | 500.. => Self::Outage(detail),
            402 => Self::Quota(detail, None),
            _ if says(&QUOTA_SIGNS) && !is_brief => Self::Quota(detail, renewal),
            429 if wait.is_some_and(|wait| wait > LONGEST_RATE_LIMIT) => Self::Quota(detail, renewal),
            429 => Self::RateLimit(detail),
            // In a stream there is no status to go by, and the message may say "too large".
            _ if says(&["rate_limit_exceeded", "rate_limit_error"]) => Self::RateLimit(detail),
            401 | 403 => Self::BadKey(detail),
            _ if says(&KEY_SIGNS) => Self::BadKey(detail),
            _ if status == 413 || says(&OWN_DOING) => return None,
            _ => Self::Rejected(detail),
        })
    }

    pub(super) fn in_stream(event: &Value) -> Option<Self> {
        let error = event.get("error").unwrap_or(event).to_string();
        match Self::of_status(400, None, &error)? {
            Self::Rejected(_) => Some(Self::Outage(excerpt(&error, 400))),
            fault => Some(fault),
        }
    }

    pub(super) fn may_pass_soon(&self) -> bool {
        matches!(self, Self::Outage(_) | Self::RateLimit(_))
    }
}

/// Whether a chat completion ended because its server gave up.
pub fn was_aborted(event: &Value) -> bool {
    let reason = event["choices"][0]["finish_reason"].as_str();
    matches!(reason, Some("insufficient_system_resource" | "aborted" | "abort" | "error" | "network_error"))
}

pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, scale: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * scale).ok();
    let until =
        |text: &str| Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    let asked = header("retry-after-ms")
        .and_then(|text| seconds(text, 0.001))
        .or_else(|| header("retry-after").and_then(|text| seconds(text, 1.0).or(until(text))));
    asked.map(|wait| wait.min(Duration::from_secs(31 * 86_400)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_told_apart() {
        let hour = Some(Duration::from_secs(3600));
        assert!(matches!(Fault::of_status(529, None, "overloaded_error"), Some(Fault::Outage(_))));
        assert!(matches!(Fault::of_status(429, None, "rate_limit_error"), Some(Fault::RateLimit(_))));
        assert!(matches!(Fault::of_status(429, hour, "rate_limit_error"), Some(Fault::Quota(_, wait)) if wait == hour));
        assert!(
            matches!(Fault::of_status(429, None, r#"{"error":{"type":"usage_limit_reached","resets_at":9000000000}}"#), Some(Fault::Quota(_, wait)) if wait > hour)
        );
        assert!(matches!(Fault::of_status(400, None, "Your credit balance is too low"), Some(Fault::Quota(_, None))));
        assert!(matches!(Fault::of_status(400, None, "API key not valid"), Some(Fault::BadKey(_))));
        assert!(matches!(Fault::of_status(404, None, "model_not_found"), Some(Fault::Rejected(_))));
        assert!(matches!(Fault::of_status(424, None, "ModelErrorException"), Some(Fault::Outage(_))));
        for (status, body) in
            [(400, "your specified workspace API usage limits"), (429, "enforced_spend_limit_reached")]
        {
            assert!(matches!(Fault::of_status(status, None, body), Some(Fault::Quota(_, None))), "{body}");
        }
        let per_minute = serde_json::json!({"error": {"code": "rate_limit_exceeded", "message": "Request too large"}});
        assert!(matches!(Fault::in_stream(&per_minute), Some(Fault::RateLimit(_))));
        for body in ["prompt is too long", "The input token count (9) exceeds the maximum", "cyber_policy"] {
            assert_eq!(Fault::of_status(400, None, body), None, "{body}");
        }
    }
}
