//! Tokens, time and dollars.

use serde::{Deserialize, Serialize};

/// Input includes cached tokens, and output includes reasoning. What no answer reported is `None`.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Requests that the provider began to answer, or was at work on when they were cut off.
    pub(crate) model_requests: u64,
    /// Requests that may be billed, and whose final usage never came. With any, the sums are lower bounds.
    pub(crate) unmetered_requests: u64,
    pub(crate) input_tokens: Option<u64>,
    pub(crate) output_tokens: Option<u64>,
    pub(crate) cache_read_input_tokens: Option<u64>,
    pub(crate) cache_write_input_tokens: Option<u64>,
    pub(crate) reasoning_output_tokens: Option<u64>,
    pub(crate) model_time_secs: f64,
    pub(crate) cost_usd: Option<f64>,
    /// What the unmetered requests may have cost beyond that. It counts toward caps, and is in no total.
    pub(crate) estimated_cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Waste::is_empty")]
    pub(crate) wasted: Waste,
}

/// The part of some usage that went on answers which the provider broke off. It is paid for, and is in no task's budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waste {
    pub requests: u64,
    pub tokens: u64,
    pub cost_usd: f64,
}

impl Waste {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Usage {
    /// For one answer: how much of the context it has filled.
    pub(crate) fn context_tokens(&self) -> Option<u64> {
        Some(self.input_tokens? + self.output_tokens?)
    }

    /// Input and output.
    pub(crate) fn tokens(&self) -> Option<u64> {
        Some(self.input_tokens?.saturating_add(self.output_tokens.unwrap_or(0)))
    }

    pub(super) fn all_wasted(self) -> Self {
        let wasted =
            Waste { requests: self.model_requests, tokens: self.tokens().unwrap_or(0), cost_usd: self.cost_for_caps() };
        Self { wasted, ..self }
    }

    /// The dollars that a cap goes by.
    pub(crate) fn cost_for_caps(&self) -> f64 {
        self.cost_usd.unwrap_or(0.0) + self.estimated_cost_usd.unwrap_or(0.0)
    }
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
            estimated_cost_usd: known(self.estimated_cost_usd, other.estimated_cost_usd),
            wasted: Waste {
                requests: self.wasted.requests + other.wasted.requests,
                tokens: self.wasted.tokens.saturating_add(other.wasted.tokens),
                cost_usd: self.wasted.cost_usd + other.wasted.cost_usd,
            },
        }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum + part)
    }
}
