//! List prices, in US dollars for a million tokens, as LiteLLM 1.115.1 gives them. A run keeps the price that it used.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Usage;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    /// A request with more input tokens than this pays twice as much for input, and half as much again for output.
    pub long_context: Option<u64>,
}

const OPENAI_LONG: Option<u64> = Some(272_000);
const GEMINI_LONG: Option<u64> = Some(200_000);

/// Names, then input, output, cache read and cache write.
const PRICES: [(&str, [f64; 4], Option<u64>); 27] = [
    ("gpt-5 gpt-5-codex", [1.25, 10.0, 0.125, 1.25], None),
    ("gpt-5-mini", [0.25, 2.0, 0.025, 0.25], None),
    ("gpt-5.2 gpt-5.2-codex gpt-5.3-codex", [1.75, 14.0, 0.175, 1.75], None),
    ("gpt-5.4", [2.5, 15.0, 0.25, 2.5], OPENAI_LONG),
    ("gpt-5.4-mini", [0.75, 4.5, 0.075, 0.75], None),
    ("gpt-5.5", [5.0, 30.0, 0.5, 5.0], OPENAI_LONG),
    ("gpt-5.6 gpt-5.6-sol", [5.0, 30.0, 0.5, 6.25], OPENAI_LONG),
    ("gpt-5.6-terra", [2.0, 12.0, 0.2, 2.5], OPENAI_LONG),
    ("gpt-5.6-luna", [0.2, 1.2, 0.02, 0.25], OPENAI_LONG),
    ("gpt-6-astra", [10.0, 50.0, 1.0, 12.5], OPENAI_LONG),
    ("gpt-6-sol", [2.0, 10.0, 0.2, 2.5], OPENAI_LONG),
    ("gpt-6-luna", [0.1, 0.5, 0.01, 0.125], OPENAI_LONG),
    ("gpt-6.1-sol gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5], OPENAI_LONG),
    ("gpt-6.2-astra gpt-6.3-astra", [8.0, 40.0, 0.4, 10.0], OPENAI_LONG),
    ("claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25], None),
    ("claude-sonnet-4-5 claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75], None),
    ("claude-sonnet-5", [2.0, 10.0, 0.2, 2.5], None),
    ("claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5], None),
    ("claude-opus-4-5 claude-opus-4-6 claude-opus-4-7 claude-opus-4-8 claude-opus-5", [5.0, 25.0, 0.5, 6.25], None),
    ("claude-opus-5-5", [4.0, 20.0, 0.2, 5.0], None),
    ("gemini-2.5-flash", [0.3, 2.5, 0.03, 0.3], None),
    ("gemini-2.5-pro", [1.25, 10.0, 0.125, 1.25], GEMINI_LONG),
    ("gemini-3.1-pro-preview", [2.0, 12.0, 0.2, 2.0], GEMINI_LONG),
    ("gemini-3.6-flash gemini-3.7-flash gemini-3.8-flash", [0.75, 3.75, 0.075, 0.75], None),
    ("deepseek-chat deepseek-reasoner", [0.28, 0.42, 0.028, 0.28], None),
    ("deepseek-v4-flash", [0.3, 1.2, 0.006, 0.3], None),
    ("deepseek-v4-pro", [1.32, 3.96, 0.044, 1.32], None),
];

impl Price {
    /// Providers write versions with dots or with dashes, and Bedrock puts the region and maker in front.
    pub fn of(model: &str) -> Option<Self> {
        let bare = model.rsplit("anthropic.").next().unwrap_or(model).replace('.', "-");
        let (_, prices, long_context) =
            PRICES.into_iter().find(|(names, ..)| names.split(' ').any(|name| name.replace('.', "-") == bare))?;
        let is_regional = model.contains(".anthropic.") && !model.starts_with("global.");
        let [input, output, cache_read, cache_write] =
            prices.map(|price| if is_regional { price * 1.1 } else { price });
        Some(Self { input, output, cache_read, cache_write, long_context })
    }

    /// `hour_writes` of the cache writes are Anthropic's one-hour kind, at twice the input price.
    pub(super) fn cost(&self, usage: &Usage, hour_writes: u64) -> Option<f64> {
        let (input, read, written) = (
            usage.input_tokens?,
            usage.cache_read_input_tokens.unwrap_or(0),
            usage.cache_write_input_tokens.unwrap_or(0),
        );
        let parts = [
            (input.saturating_sub(read + written), self.input),
            (read, self.cache_read),
            (written.saturating_sub(hour_writes), self.cache_write),
            (hour_writes, 2.0 * self.input),
        ];
        let (input_factor, output_factor) =
            if self.long_context.is_some_and(|threshold| input > threshold) { (2.0, 1.5) } else { (1.0, 1.0) };
        let for_input: f64 = parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum();
        Some((for_input * input_factor + usage.output_tokens? as f64 * self.output * output_factor) / 1e6)
    }
}

impl FromStr for Price {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: Option<Vec<f64>> = text
            .split(',')
            .map(|part| part.trim().parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0))
            .collect();
        match numbers.as_deref() {
            Some([input, output, cache @ ..]) if cache.len() <= 2 => Ok(Self {
                input: *input,
                output: *output,
                cache_read: *cache.first().unwrap_or(input),
                cache_write: *cache.get(1).unwrap_or(input),
                long_context: None,
            }),
            _ => Err("write INPUT,OUTPUT[,CACHE_READ[,CACHE_WRITE]] in dollars for a million tokens".into()),
        }
    }
}
