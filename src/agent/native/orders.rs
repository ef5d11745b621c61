//! What the runner tells our own agent.

use serde::{Deserialize, Serialize};

use crate::gateway::Dialect;

pub(crate) const ORDERS_VARIABLE: &str = "TLAPS_BENCH_AGENT_ORDERS";

#[derive(Serialize, Deserialize)]
pub(crate) struct Orders {
    pub url: String,
    pub token: String,
    pub dialect: Dialect,
    pub model: String,
    pub effort: Option<String>,
    /// In tokens, where it is known.
    pub context_window: Option<u64>,
    /// The most tokens that the model can give in one answer, where that is known.
    pub max_output: Option<u64>,
    /// With this, there are no tools and the one answer goes here.
    pub answer_file: Option<String>,
}
