//! Counts tokens and cost from the provider's own answers, the same way for every backend.

use serde_json::{Map, Value};

use super::format::Dialect;
use super::format::faults::error_in;
use super::prices::{Bill, Price};
use super::usage::Usage;
use crate::ending::Ending;

/// No answer has so many tokens, and sums of such counts cannot overflow.
const MAX_TOKENS: u64 = 1 << 36;
/// Fewer than any tokenizer averages, so that an estimate errs on the dear side.
const BYTES_IN_A_TOKEN: u64 = 2;

/// Where a dialect's usage has each count.
struct Places {
    input: &'static str,
    output: &'static str,
    cache_read: &'static str,
    cache_write: &'static str,
    reasoning: &'static str,
}

fn places(dialect: Dialect) -> Places {
    match dialect {
        Dialect::Responses => Places {
            input: "/input_tokens",
            output: "/output_tokens",
            cache_read: "/input_tokens_details/cached_tokens",
            cache_write: "/input_tokens_details/cache_write_tokens",
            reasoning: "/output_tokens_details/reasoning_tokens",
        },
        Dialect::Chat => Places {
            input: "/prompt_tokens",
            output: "/completion_tokens",
            cache_read: "/prompt_tokens_details/cached_tokens",
            cache_write: "/prompt_tokens_details/cache_write_tokens",
            reasoning: "/completion_tokens_details/reasoning_tokens",
        },
        Dialect::Messages => Places {
            input: "/input_tokens",
            output: "/output_tokens",
            cache_read: "/cache_read_input_tokens",
            cache_write: "/cache_creation_input_tokens",
            reasoning: "/output_tokens_details/thinking_tokens",
        },
        Dialect::Converse => Places {
            input: "/inputTokens",
            output: "/outputTokens",
            cache_read: "/cacheReadInputTokens",
            cache_write: "/cacheWriteInputTokens",
            reasoning: "/reasoningTokens",
        },
    }
}

/// The sizes of an exchange, for when the provider gives no counts.
#[derive(Default)]
pub(crate) struct Sizes {
    pub request_bytes: usize,
    pub answer_bytes: usize,
}

/// Watches one answer.
pub(crate) struct Meter {
    dialect: Dialect,
    /// Anthropic reports usage in two parts, and the later numbers replace the earlier.
    reported: Value,
    /// The counts so far came with the start of the answer.
    is_provisional: bool,
    tier: Option<String>,
    /// Whether anything like an answer has come.
    pub has_begun: bool,
    /// Whether the answer reached its proper end.
    pub ended: bool,
    /// An error that arrived after the status line had said 200.
    pub fault: Option<Ending>,
}

impl Meter {
    pub(crate) fn new(dialect: Dialect) -> Self {
        let reported = Map::new().into();
        Self { dialect, reported, is_provisional: false, tier: None, has_begun: false, ended: false, fault: None }
    }

    pub(crate) fn observe(&mut self, event: &Value) {
        let kind = event["type"].as_str().unwrap_or_default();
        for holder in [event, &event["response"], &event["message"], &event["metadata"]] {
            if let Some(usage) = holder["usage"].as_object() {
                (self.has_begun, self.is_provisional) = (true, kind == "message_start");
                let counts = usage.iter().filter(|(_, count)| !count.is_null());
                counts.for_each(|(name, count)| self.reported[name] = count.clone());
            }
            let tiers = [&holder["service_tier"], &holder["usage"]["service_tier"], &holder["serviceTier"]["type"]];
            self.tier = tiers.into_iter().find_map(Value::as_str).map(str::to_owned).or(self.tier.take());
        }
        self.ended |= matches!(kind, "response.completed" | "response.incomplete" | "message_stop")
            || event["choices"][0]["finish_reason"].is_string()
            || event["messageStop"].is_object();
        self.has_begun |= kind.starts_with("response.")
            || kind.starts_with("message")
            || event["choices"][0].is_object()
            || ["output", "content", "messageStart"].iter().any(|answer| !event[answer].is_null());
        if let Some(fault) = error_in(event) {
            (self.ended, self.fault) = (true, Some(fault));
        }
    }

    fn count(&self, pointer: &str) -> Option<u64> {
        // Anthropic bills the summary that it writes of a long conversation, but leaves it out of the totals.
        let iterations = self.reported["iterations"].as_array().into_iter().flatten();
        let parts = iterations.filter(|iteration| iteration["type"] == "compaction").chain([&self.reported]);
        let sum = parts.filter_map(|part| part.pointer(pointer)?.as_u64()).reduce(u64::saturating_add);
        sum.map(|tokens| tokens.min(MAX_TOKENS))
    }

    /// The counts alone.
    pub(crate) fn tokens(&self) -> Usage {
        let places = places(self.dialect);
        let (mut input, mut output) = (self.count(places.input), self.count(places.output));
        // DeepSeek and LiteLLM have names of their own.
        let read = self.count(places.cache_read).or(self.count("/prompt_cache_hit_tokens"));
        let written = self.count(places.cache_write).or(self.count("/cache_creation_input_tokens"));
        match self.dialect {
            // These two leave cached tokens out of the input.
            Dialect::Messages | Dialect::Converse => {
                input = input.map(|fresh| fresh + read.unwrap_or(0) + written.unwrap_or(0))
            }
            // Gemini counts thinking only in the total.
            Dialect::Chat => {
                let beyond_input = |(total, input): (u64, u64)| total.saturating_sub(input);
                output = output.max(self.count("/total_tokens").zip(input).map(beyond_input))
            }
            Dialect::Responses => {}
        }
        // No request is empty: a server that counts nothing says zero.
        let is_counted = input != Some(0) || output.is_some_and(|tokens| tokens > 0);
        Usage {
            input_tokens: input.filter(|_| is_counted),
            output_tokens: output.filter(|_| is_counted),
            cache_read_input_tokens: read,
            cache_write_input_tokens: written,
            reasoning_output_tokens: self.count(places.reasoning),
            ..Usage::default()
        }
    }

    fn bill(&self, tokens: &Usage) -> Bill<'_> {
        let by_life = self.reported["cacheDetails"].as_array().into_iter().flatten();
        let on_bedrock = by_life.filter(|part| part["ttl"] == "1h").find_map(|part| part["inputTokens"].as_u64());
        let lasting = self
            .count("/cache_creation/ephemeral_1h_input_tokens")
            .or(self.count("/input_tokens_details/cache_write_tokens_details/ttl_12h_tokens"))
            .or(on_bedrock);
        Bill {
            input: tokens.input_tokens.unwrap_or(0),
            output: tokens.output_tokens.unwrap_or(0),
            cache_read: tokens.cache_read_input_tokens.unwrap_or(0),
            cache_write: tokens.cache_write_input_tokens.unwrap_or(0),
            lasting_cache_write: lasting.unwrap_or(0),
            tier: self.tier.as_deref(),
            factors: ["inference_geo", "speed"].iter().filter_map(|name| self.reported[name].as_str()).collect(),
            at: jiff::Timestamp::now(),
        }
    }

    /// `sizes` is asked only if the counts are not final.
    pub(crate) fn usage(&self, price: Option<&Price>, seconds: f64, sizes: impl FnOnce() -> Sizes) -> Usage {
        let tokens = self.tokens();
        let bill = self.bill(&tokens);
        let has_counts = tokens.input_tokens.is_some() && tokens.output_tokens.is_some();
        let is_final = self.ended && has_counts && !self.is_provisional;
        let cost_usd = price.filter(|_| has_counts).map(|price| price.cost(&bill));
        let estimate = |price: &Price| {
            let Sizes { request_bytes, answer_bytes } = sizes();
            let input = tokens.input_tokens.unwrap_or(request_bytes as u64 / BYTES_IN_A_TOKEN);
            let output = bill.output.max(answer_bytes as u64 / BYTES_IN_A_TOKEN);
            price.cost(&Bill { input, output, ..self.bill(&tokens) }) - cost_usd.unwrap_or(0.0)
        };
        Usage {
            model_requests: 1,
            unmetered_requests: (!is_final || price.is_some_and(|price| !price.covers(&bill))).into(),
            model_time_secs: seconds,
            cost_usd,
            estimated_cost_usd: price.filter(|_| !is_final).map(estimate),
            ..tokens
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::gateway::prices::Listing;

    fn metered(dialect: Dialect, model: &str, events: &[Value]) -> Usage {
        let mut meter = Meter::new(dialect);
        events.iter().for_each(|event| meter.observe(event));
        let sizes = || Sizes { request_bytes: 2000, answer_bytes: 200 };
        meter.usage(Listing::of(&[], model).price.as_ref(), 0.0, sizes)
    }

    #[track_caller]
    fn costs(usage: Usage, millionths: f64) {
        assert!((usage.cost_usd.unwrap() * 1e6 - millionths).abs() < 1e-6, "{usage:?}");
    }

    #[test]
    fn anthropic_cache_tokens_are_added_to_the_input_and_priced_apart() {
        let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 100, "output_tokens": 1,
            "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 30,
            "cache_creation": {"ephemeral_1h_input_tokens": 10}, "inference_geo": "us"}}});
        let events = [start.clone(), json!({"usage": {"output_tokens": 40}}), json!({"type": "message_stop"})];
        let usage = metered(Dialect::Messages, "claude-opus-4.8", &events);
        assert_eq!((usage.input_tokens, usage.output_tokens, usage.unmetered_requests), (Some(1130), Some(40), 0));
        costs(usage, 1.1 * (100.0 * 5.0 + 1000.0 * 0.5 + 20.0 * 6.25 + 10.0 * 10.0 + 40.0 * 25.0));
        let broken_off = [start, json!({"type": "error", "error": {"type": "overloaded_error"}})];
        assert_eq!(metered(Dialect::Messages, "claude-opus-4.8", &broken_off).unmetered_requests, 1);
    }

    #[test]
    fn anthropic_compaction_is_counted_once() {
        let iterations = json!([{"type": "compaction", "input_tokens": 160_000, "output_tokens": 2000},
            {"type": "message", "input_tokens": 9000, "output_tokens": 50}]);
        let delta = json!({"usage": {"input_tokens": 9000, "output_tokens": 50, "iterations": iterations}});
        let usage = metered(Dialect::Messages, "claude-opus-4.8", &[delta]);
        assert_eq!((usage.input_tokens, usage.output_tokens), (Some(169_000), Some(2050)));
    }

    fn response(model: &str, tier: &str, usage: Value) -> Usage {
        let done = json!({"type": "response.completed", "response": {"service_tier": tier, "usage": usage}});
        metered(Dialect::Responses, model, &[done])
    }

    #[test]
    fn the_price_follows_the_tier_and_the_length_of_the_context() {
        let table = [("default", 1000, 5.0, 30.0), ("priority", 1000, 12.5, 75.0), ("flex", 300_000, 5.0, 22.5)];
        for (tier, input, input_rate, output_rate) in table {
            let usage = response("gpt-5.5", tier, json!({"input_tokens": input, "output_tokens": 10}));
            costs(usage, f64::from(input) * input_rate + 10.0 * output_rate);
            assert_eq!(usage.unmetered_requests, 0);
        }
        assert_eq!(response("gpt-5.5", "new", json!({"input_tokens": 1, "output_tokens": 1})).unmetered_requests, 1);
    }

    #[test]
    fn cache_writes_for_twelve_hours_cost_more() {
        let details = json!({"cache_write_tokens": 100, "cache_write_tokens_details": {"ttl_12h_tokens": 40}});
        let usage = json!({"input_tokens": 100, "output_tokens": 0, "input_tokens_details": details});
        costs(response("gpt-6.1-sol", "default", usage), 60.0 * 2.5 + 40.0 * 5.0);
    }

    #[test]
    fn converse_names_its_tier_last() {
        let cost = |tier: &str| {
            let last =
                json!({"metadata": {"usage": {"inputTokens": 1000, "outputTokens": 0}, "serviceTier": {"type": tier}}});
            metered(Dialect::Converse, "amazon.nova-premier-v1:0", &[json!({"messageStop": {}}), last])
                .cost_usd
                .unwrap()
        };
        assert!(cost("flex") < cost("default") && cost("default") < cost("priority"));
    }

    #[test]
    fn unknown_is_never_zero_and_still_counts_toward_a_cap() {
        for usage in [Value::Null, json!({"prompt_tokens": 0, "completion_tokens": 0})] {
            let usage =
                metered(Dialect::Chat, "gpt-5.5", &[json!({"choices": [{"finish_reason": "stop"}], "usage": usage})]);
            assert_eq!((usage.input_tokens, usage.cost_usd, usage.unmetered_requests), (None, None, 1));
            assert_eq!(usage.cost_for_caps(), (1000.0 * 5.0 + 100.0 * 30.0) / 1e6);
        }
    }
}
