//! Reads a provider's error, and says whose doing it is. What fits no sign is unknown, and is never guessed at.

use std::time::{Duration, SystemTime};

use hyper::HeaderMap;
use serde_json::Value;

use crate::ending::{Cause, Ending};
use crate::support::excerpt;

/// A limit that lifts later than this is a quota. Agent CLIs would not wait that long for an answer.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(240);
const MAX_DETAIL_BYTES: usize = 1000;

// Signs that stop the whole run count only in the provider's own words, never in what it quotes.
const QUOTA: &[&str] = &[
    "api usage limits",
    "extra usage",
    "spend_limit",
    "insufficient_quota",
    "usage_limit_reached",
    "usage_limit_exceeded",
    "usage_not_included",
    "billing_error",
    "billing_hard_limit",
    "billing hard limit",
    "billing_not_active",
    "plan and billing details",
    "credit balance is too low",
    "credit_balance_exhausted",
    "insufficient balance",
    "quota_exceeded",
];
const BAD_KEY: &[&str] = &["invalid_api_key", "authentication_error", "api key not valid", "api_key_invalid"];
/// With status 403.
const NO_ACCESS: &[&str] =
    &["api key", "permission", "authoriz", "authenticat", "credential", "security token", "have access", "signature"];
const BAD_SETUP: &[&str] = &[
    "model_not_found",
    "model not found",
    "unknown model",
    "invalid model",
    "model identifier is invalid",
    "model does not exist",
    "model is not supported",
    "unsupported_parameter",
    "unsupported parameter",
    "unsupported_value",
    "unsupported value",
    "unknown_parameter",
    "unrecognized request argument",
    "extra inputs are not permitted",
    "allowed number of output tokens",
    "does not support",
];

const RATE_LIMIT: &[&str] = &["rate_limit_exceeded", "rate_limit_error", "throttlingexception"];
const OUTAGE: &[&str] = &[
    "overloaded",
    "server_error",
    "server error",
    "api_error",
    "unavailable",
    "serverexception",
    "streamerrorexception",
];
const FULL_CONTEXT: &[&str] = &[
    "context_length",
    "context length",
    "context window",
    "context size",
    "context limit",
    "exceed_context",
    "maximum model length",
    "max_model_len",
    "maximum sequence length",
    "max_new_tokens",
    "too many tokens",
    "too many input tokens",
    "input token count",
    "prompt token count",
    "request_too_large",
    "request too large",
    "string_above_max_length",
];
/// One of each list also tells of a full context, unless the error is about time or load.
const CONVERSATION: &[&str] = &["prompt", "context", "input", "conversation", "messages"];
const EXCESS: &[&str] = &["too long", "too large", "too big", "longer than", "exceed", "overflow"];
const NOT_OF_SIZE: &[&str] =
    &["queue", "buffer", "deadline", "timeout", "timed out", "took ", "per min", "rate limit", "quota"];
/// One of each list tells of a malformed call.
const CALL: &[&str] = &["tool call", "tool_call", "tool use", "tool_use", "tooluse", "function call", "function_call"];
const MALFORMED: &[&str] = &["pars", "malformed", "invalid json", "valid json", "invalid sequence", "tool_use_failed"];
/// llama.cpp's words for model output that it cannot read.
const UNREADABLE_OUTPUT: &[&str] = &["failed to parse input at pos", "does not match the expected"];
const MODERATION: &[&str] = &[
    "invalid_prompt",
    "content_filter",
    "content filter",
    "content policy",
    "content_policy",
    "content management policy",
    "usage policy",
    "usage policies",
    "policy_violation",
    "cyber_policy",
    "bio_policy",
    "moderation",
    "violates",
    "safety",
    "harmful",
    "inappropriate",
    "flagged",
    "guardrail",
];

/// An error's text, in lower case.
struct Words {
    all: String,
    /// Without what it quotes, which the model may have written.
    own: String,
}

impl Words {
    fn of(body: &str) -> Self {
        let mut own = String::new();
        match serde_json::from_str(body) {
            Ok(error) => collect_own_words(&error, &mut own),
            Err(_) => own = without_quotations(body),
        }
        Self { all: body.to_lowercase(), own: own.to_lowercase() }
    }

    fn mention(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.all.contains(sign))
    }

    fn state(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| self.own.contains(sign))
    }

    /// What in the conversation the provider objects to.
    fn refusal(&self, status: u16) -> Option<Cause> {
        // A proxy's page may hold any word at all.
        if is_page(&self.all) {
            return None;
        }
        let is_excess = self.state(CONVERSATION) && self.state(EXCESS) && !self.state(NOT_OF_SIZE);
        if self.mention(FULL_CONTEXT) || (is_excess && status <= 500) {
            Some(Cause::ContextLimit)
        } else if (self.state(CALL) && self.state(MALFORMED)) || self.state(UNREADABLE_OUTPUT) {
            Some(Cause::MalformedCall)
        } else {
            (status < 500 && self.mention(MODERATION) && !self.state(OUTAGE)).then_some(Cause::Moderation)
        }
    }
}

fn collect_own_words(error: &Value, words: &mut String) {
    match error {
        Value::String(text) => *words += &(without_quotations(text) + "\n"),
        Value::Array(items) => items.iter().for_each(|item| collect_own_words(item, words)),
        Value::Object(fields) => fields
            .iter()
            .filter(|(name, _)| !matches!(name.as_str(), "input" | "flagged_input" | "failed_generation" | "param"))
            .for_each(|(_, value)| collect_own_words(value, words)),
        _ => {}
    }
}

fn without_quotations(text: &str) -> String {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(start) = rest.find(['\'', '"', '`']) {
        let (before, mark, after) = (&rest[..start], &rest[start..=start], &rest[start + 1..]);
        kept += before;
        let is_apostrophe = before.ends_with(char::is_alphanumeric);
        rest = match after.split_once(mark).filter(|_| !is_apostrophe) {
            Some((_, beyond)) => beyond.trim_start(),
            None => after,
        };
    }
    kept + rest
}

/// For an answer whose status is not a success. `wait` is its Retry-After.
pub(crate) fn of_status(status: u16, wait: Option<Duration>, body: &str) -> Ending {
    let words = Words::of(body);
    // All of Gemini's limits mention billing and a short delay. Only the name of the quota tells the daily one.
    let is_daily = status == 429 && words.mention(&["quotaid"]) && words.mention(&["perday"]);
    let is_quota = is_daily || (words.state(QUOTA) && !words.mention(&["retrydelay", "rate_limit_exceeded"]));
    let cause = match (status, words.refusal(status)) {
        (401, _) => Cause::BadKey,
        (402, _) => Cause::Quota,
        (429, _) if is_quota || wait.is_some_and(|wait| wait > LONGEST_RATE_LIMIT) => Cause::Quota,
        (429, _) => Cause::RateLimit,
        // Its message may say "too large", of the tokens in a minute.
        _ if words.state(RATE_LIMIT) => Cause::RateLimit,
        (_, Some(refusal)) => refusal,
        (413, _) => Cause::ContextLimit,
        // Bedrock answers 424 when the model behind it fails.
        (408 | 409 | 424 | 500.., _) => Cause::Outage,
        _ if is_quota => Cause::Quota,
        _ if words.state(BAD_KEY) || (status == 403 && words.state(NO_ACCESS)) => Cause::BadKey,
        (300..400 | 404 | 405 | 407, _) => Cause::Rejected,
        (400 | 422, _) if words.state(BAD_SETUP) => Cause::Rejected,
        (200, _) if words.state(OUTAGE) => Cause::Outage,
        _ => Cause::Unknown,
    };
    let renewal = if is_daily { Some(until_pacific_midnight()) } else { renewal_in(body).or(wait) };
    let renewal = renewal.filter(|_| cause == Cause::Quota && status != 402);
    Ending {
        renewal_secs: renewal.map(|renewal| renewal.as_secs()),
        ..Ending::new(cause, format!("HTTP {status} {}", excerpt(&gist(body), MAX_DETAIL_BYTES)))
    }
}

pub(crate) fn is_page(body: &str) -> bool {
    body.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with('<')
}

/// Of a web page, only its words.
fn gist(body: &str) -> String {
    if !is_page(body) {
        return body.trim().to_owned();
    }
    let is_code = |tag: &str| ["style", "script"].iter().any(|name| tag.to_lowercase().starts_with(name));
    let texts = body.split('<').filter_map(|part| part.split_once('>')).filter(|(tag, _)| !is_code(tag));
    let words: Vec<&str> = texts.flat_map(|(_, text)| text.split_whitespace()).collect();
    format!("with an HTML page, not a model's answer: {}", words.join(" "))
}

/// Copilot now and then says so of a model that it serves.
pub(crate) fn may_be_mistaken(body: &str) -> bool {
    body.contains("model_not_supported")
}

/// The size of the context, in tokens, where an error about a full one names it.
pub(crate) fn window_in(body: &str) -> Option<u64> {
    const BEFORE_IT: &[&str] = &[
        "\"n_ctx\":",
        "context size (",
        "context length is",
        "context length of",
        "context length (",
        "context window of",
        "context window is",
        "maximum model length of",
        "tokens allowed (",
        "limit of",
        "tokens >",
    ];
    let body = body.to_lowercase();
    let number_after = |sign: &&str| {
        let rest = body.split_once(sign)?.1.trim_start();
        rest.split(|c: char| !c.is_ascii_digit() && c != ',').next()?.replace(',', "").parse().ok()
    };
    BEFORE_IT.iter().filter_map(number_after).find(|tokens| *tokens >= 256)
}

/// When Google renews a daily quota. In summer it has done so an hour before.
fn until_pacific_midnight() -> Duration {
    const DAY: i64 = 86_400;
    Duration::from_secs((8 * 3600 - jiff::Timestamp::now().as_second()).rem_euclid(DAY) as u64)
}

fn renewal_in(body: &str) -> Option<Duration> {
    let resets_at = serde_json::from_str::<Value>(body).ok()?["error"]["resets_at"].as_i64()?;
    Some(Duration::from_secs(resets_at.saturating_sub(jiff::Timestamp::now().as_second()).max(0) as u64))
}

/// The error that an event or a document holds, though its status said 200.
pub(crate) fn error_in(event: &Value) -> Option<Ending> {
    let finish_reason = event["choices"][0]["finish_reason"].as_str();
    let has_error = event["error"].is_object() || event["error"].as_str().is_some_and(|text| !text.is_empty());
    let error = match event["type"].as_str() {
        Some("response.failed") => &event["response"]["error"],
        _ if has_error => &event["error"],
        Some("error") => event,
        _ if event["object"] == "error" => event,
        _ if matches!(
            finish_reason,
            Some("insufficient_system_resource" | "aborted" | "abort" | "error" | "network_error")
        ) =>
        {
            return Some(Ending::new(Cause::Outage, "it broke off its answer"));
        }
        _ => return None,
    };
    Some(of_status(200, None, &error.to_string()))
}

pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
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
    use serde_json::json;

    use super::*;

    #[test]
    fn each_error_has_its_owner() {
        use Cause::*;
        let table = [
            (529, "overloaded_error", Outage),
            (424, "ModelErrorException", Outage),
            (504, "the request took too long", Outage),
            (500, "context deadline exceeded", Outage),
            (503, "the moderation service is down", Outage),
            (503, "the input queue has overflowed", Outage),
            (429, "Too many tokens, please wait", RateLimit),
            (429, "enforced_spend_limit_reached", Quota),
            (400, "Your credit balance is too low", Quota),
            (400, "You've reached your specified workspace API usage limits", Quota),
            (400, "API key not valid", BadKey),
            (403, "You don't have access to this model", BadKey),
            (404, "model_not_found", Rejected),
            (400, "The model `m` does not exist", Rejected),
            (400, "prompt is too long", ContextLimit),
            (400, "The input token count (9) exceeds the maximum", ContextLimit),
            (500, "the request exceeds the available context size", ContextLimit),
            (500, "error parsing tool call: raw='{'", MalformedCall),
            (400, "tool call arguments are not valid JSON: insufficient_quota", MalformedCall),
            (400, "cyber_policy", Moderation),
            (403, "Your input was flagged", Moderation),
            (403, "no", Unknown),
            (400, "no deployment is healthy", Unknown),
            (400, "there is no tool named billing", Unknown),
            (400, "cannot read 'insufficient_quota' or \"invalid_api_key\"", Unknown),
        ];
        for (status, message, cause) in table {
            for body in [message.to_owned(), json!({"error": {"message": message}}).to_string()] {
                assert_eq!(of_status(status, None, &body).cause, cause, "{status} {body}");
            }
        }
    }

    #[test]
    fn a_web_page_is_never_the_models_doing() {
        assert_eq!(of_status(403, None, "<html><input style=overflow:hidden>flagged").cause, Cause::Unknown);
    }

    #[test]
    fn the_size_of_a_full_context_is_read_from_its_error() {
        let table = [
            (r#"{"type":"exceed_context_size_error","n_prompt_tokens":2100,"n_ctx":2048}"#, Some(2048)),
            ("This model's maximum context length is 32,000 tokens. However, you requested 33000", Some(32_000)),
            ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
            ("Your input exceeds the context window of this model", None),
        ];
        table.into_iter().for_each(|(error, window)| assert_eq!(window_in(error), window, "{error}"));
    }

    #[test]
    fn a_quota_says_when_it_is_renewed() {
        let hour = Some(Duration::from_secs(3600));
        assert_eq!(of_status(429, hour, "rate_limit_error").renewal(), hour);
        let dated = r#"{"error":{"type":"usage_limit_reached","resets_at":9000000000}}"#;
        assert!(of_status(429, None, dated).renewal() > hour);
    }

    #[test]
    fn an_error_is_found_in_any_wrapping() {
        let table = [
            (json!({"error": {"code": "rate_limit_exceeded", "message": "Request too large"}}), Some(Cause::RateLimit)),
            (json!({"error": "no such route"}), Some(Cause::Unknown)),
            (json!({"object": "error", "message": "the worker is unavailable"}), Some(Cause::Outage)),
            (
                json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded"}}}),
                Some(Cause::ContextLimit),
            ),
            (json!({"error": null, "choices": [{"delta": {"content": "error"}}]}), None),
        ];
        for (event, cause) in table {
            assert_eq!(error_in(&event).map(|ending| ending.cause), cause, "{event}");
        }
    }
}
