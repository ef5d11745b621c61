//! Counts tokens and cost from the provider's own answers, the same way for every backend.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::prices::Price;
use super::{Dialect, error_in};
use crate::ending::Ending;

/// Input includes cached tokens, and output includes reasoning. What no answer reported is `None`.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Requests that the provider began to answer.
    pub model_requests: u64,
    /// Those among them whose final usage never came. With any, the sums are lower bounds.
    pub unmetered_requests: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cache_read_input_tokens: Option<u64>,
    pub cache_write_input_tokens: Option<u64>,
    pub reasoning_output_tokens: Option<u64>,
    pub model_time_secs: f64,
    pub cost_usd: Option<f64>,
}

impl std::ops::Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        fn known<T: std::ops::Add<Output = T> + Copy>(a: Option<T>, b: Option<T>) -> Option<T> {
            a.zip(b).map(|(a, b)| a + b).or(a).or(b)
        }
        Self {
            model_requests: self.model_requests + other.model_requests,
            unmetered_requests: self.unmetered_requests + other.unmetered_requests,
            input_tokens: known(self.input_tokens, other.input_tokens),
            output_tokens: known(self.output_tokens, other.output_tokens),
            cache_read_input_tokens: known(self.cache_read_input_tokens, other.cache_read_input_tokens),
            cache_write_input_tokens: known(self.cache_write_input_tokens, other.cache_write_input_tokens),
            reasoning_output_tokens: known(self.reasoning_output_tokens, other.reasoning_output_tokens),
            model_time_secs: self.model_time_secs + other.model_time_secs,
            cost_usd: known(self.cost_usd, other.cost_usd),
        }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum + part)
    }
}

/// Watches one answer.
pub struct Meter {
    dialect: Dialect,
    /// Anthropic reports usage in two parts, and the later numbers replace the earlier.
    reported: serde_json::Map<String, Value>,
    /// Whether anything like an answer has come.
    pub has_begun: bool,
    /// Whether the answer reached its proper end.
    pub ended: bool,
    /// An error that arrived after the status line had said 200.
    pub fault: Option<Ending>,
}

impl Meter {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, reported: Default::default(), has_begun: false, ended: false, fault: None }
    }

    pub fn observe(&mut self, event: &Value) {
        for usage in [&event["usage"], &event["response"]["usage"], &event["message"]["usage"]]
            .into_iter()
            .filter_map(Value::as_object)
        {
            self.reported.extend(
                usage.iter().filter(|(_, count)| !count.is_null()).map(|(name, count)| (name.clone(), count.clone())),
            );
        }
        let kind = event["type"].as_str().unwrap_or_default();
        self.ended |= matches!(kind, "response.completed" | "response.incomplete" | "message_stop")
            || event["choices"][0]["finish_reason"].is_string();
        self.has_begun |= !self.reported.is_empty()
            || kind.starts_with("response.")
            || kind.starts_with("message")
            || event["choices"][0].is_object()
            || ["output", "content"].iter().any(|answer| !event[answer].is_null());
        if let Some(fault) = error_in(event) {
            (self.ended, self.fault) = (true, Some(fault));
        }
    }

    pub fn usage(&self, price: Option<&Price>, seconds: f64) -> Usage {
        let reported = Value::Object(self.reported.clone());
        // Anthropic bills the summary that it writes of a long conversation, but leaves it out of the totals.
        let iterations = reported["iterations"].as_array().into_iter().flatten();
        let summaries = iterations.filter(|iteration| iteration["type"] == "compaction");
        let count = |pointer: &str| {
            let counts = summaries.clone().chain([&reported]).filter_map(|part| part.pointer(pointer)?.as_u64());
            counts.reduce(u64::saturating_add)
        };

        let names = match self.dialect {
            Dialect::Responses => [
                "/input_tokens",
                "/output_tokens",
                "/input_tokens_details/cached_tokens",
                "/input_tokens_details/cache_write_tokens",
                "/output_tokens_details/reasoning_tokens",
            ],
            Dialect::Chat => [
                "/prompt_tokens",
                "/completion_tokens",
                "/prompt_tokens_details/cached_tokens",
                "/prompt_tokens_details/cache_write_tokens",
                "/completion_tokens_details/reasoning_tokens",
            ],
            Dialect::Messages => [
                "/input_tokens",
                "/output_tokens",
                "/cache_read_input_tokens",
                "/cache_creation_input_tokens",
                "/output_tokens_details/thinking_tokens",
            ],
            Dialect::Converse => {
                ["/inputTokens", "/outputTokens", "/cacheReadInputTokens", "/cacheWriteInputTokens", "/reasoningTokens"]
            }
        };
        let [mut input, mut output, read, written, reasoning] = names.map(count);
        let read = read.or(count("/prompt_cache_hit_tokens"));
        match self.dialect {
            // These two leave cached tokens out of the input.
            Dialect::Messages | Dialect::Converse => {
                input = input.map(|fresh| fresh + read.unwrap_or(0) + written.unwrap_or(0))
            }
            // Gemini counts thinking only in the total.
            Dialect::Chat => {
                output = output.max(count("/total_tokens").zip(input).map(|(total, input)| total.saturating_sub(input)))
            }
            Dialect::Responses => {}
        }
        let mut usage = Usage {
            model_requests: 1,
            unmetered_requests: (!self.ended || input.is_none() || output.is_none()).into(),
            input_tokens: input,
            output_tokens: output,
            cache_read_input_tokens: read,
            cache_write_input_tokens: written,
            reasoning_output_tokens: reasoning,
            model_time_secs: seconds,
            cost_usd: None,
        };
        usage.cost_usd =
            price.and_then(|price| price.cost(&usage, count("/cache_creation/ephemeral_1h_input_tokens").unwrap_or(0)));
        usage
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn metered(dialect: Dialect, model: &str, events: &[Value]) -> Usage {
        let mut meter = Meter::new(dialect);
        events.iter().for_each(|event| meter.observe(event));
        meter.usage(Price::of(model).as_ref(), 0.0)
    }

    #[test]
    fn anthropic_cache_tokens_are_added_to_the_input_and_priced_apart() {
        let start = json!({"message": {"usage": {"input_tokens": 100, "output_tokens": 1, "cache_read_input_tokens": 1000,
            "cache_creation_input_tokens": 30, "cache_creation": {"ephemeral_1h_input_tokens": 10}}}});
        let usage = metered(
            Dialect::Messages,
            "claude-opus-4.8",
            &[start, json!({"usage": {"output_tokens": 40}}), json!({"type": "message_stop"})],
        );
        assert_eq!((usage.input_tokens, usage.output_tokens, usage.unmetered_requests), (Some(1130), Some(40), 0));
        assert!(
            (usage.cost_usd.unwrap() * 1e6 - (100.0 * 5.0 + 1000.0 * 0.5 + 20.0 * 6.25 + 10.0 * 10.0 + 40.0 * 25.0))
                .abs()
                < 1e-6
        );
    }

    #[test]
    fn anthropic_compaction_is_counted_once() {
        let iterations = json!([{"type": "compaction", "input_tokens": 160_000, "output_tokens": 2000},
            {"type": "message", "input_tokens": 9000, "output_tokens": 50}]);
        let delta = json!({"usage": {"input_tokens": 9000, "output_tokens": 50, "iterations": iterations}});
        let usage = metered(Dialect::Messages, "claude-opus-4.8", &[delta]);
        assert_eq!((usage.input_tokens, usage.output_tokens), (Some(169_000), Some(2050)));
    }

    #[test]
    fn a_long_context_has_its_own_price() {
        let done = json!({"type": "response.completed", "response": {"usage": {"input_tokens": 300_000, "output_tokens": 1000}}});
        assert!((metered(Dialect::Responses, "gpt-5.5", &[done]).cost_usd.unwrap() - 3.045).abs() < 1e-9);
    }

    #[test]
    fn bedrock_costs_more_in_a_region() {
        let input = |region: &str| Price::of(&format!("{region}.anthropic.claude-sonnet-4-6")).unwrap().input;
        assert!(input("global") == 3.0 && (input("us") - 3.3).abs() < 1e-9);
    }

    #[test]
    fn unknown_is_never_zero() {
        let usage = metered(Dialect::Chat, "gpt-5.5", &[json!({"choices": [{"finish_reason": "stop"}]})]);
        assert_eq!((usage.input_tokens, usage.cost_usd, usage.unmetered_requests), (None, None, 1));
    }
}
