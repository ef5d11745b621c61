//! The options of `run` that an experiment varies: budgets, the prompt and sampling.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::common::positive_number;
use crate::gateway::Sampling;
use crate::run::spend::Spend;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Experiment")]
pub(super) struct ExperimentArgs {
    /// Dollars for each attempt at a task. The file is then graded as it stands
    #[arg(long, value_name = "USD", value_parser = positive_number)]
    task_cost: Option<f64>,
    /// The same in tokens, input and output together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    task_tokens: Option<u64>,
    /// The same in answers of the model
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    task_turns: Option<u64>,
    /// A prompt of your own, with {{default}}, {{task_file}}, {{files}} and the like filled in
    #[arg(long, value_name = "FILE")]
    pub prompt: Option<PathBuf>,
    /// Respell every name that the tasks declare, and drop their comments. The same seed gives the same text
    #[arg(long, value_name = "SEED")]
    pub variant: Option<u64>,
    /// The temperature of every request
    #[arg(long, value_name = "T", value_parser = |text: &str| number_up_to(text, 2.0))]
    temperature: Option<f64>,
    /// The top-p of every request
    #[arg(long, value_name = "P", value_parser = |text: &str| number_up_to(text, 1.0))]
    top_p: Option<f64>,
    /// A JSON object to merge into every request; null removes a field
    #[arg(long, value_name = "JSON", value_parser = Sampling::parse_extra)]
    request_extra: Option<Map<String, Value>>,
}

fn number_up_to(text: &str, most: f64) -> Result<f64, String> {
    let number = text.trim().parse().ok().filter(|number| (0.0..=most).contains(number));
    number.ok_or(format!("write a number from 0 to {most}, such as 0.7"))
}

impl ExperimentArgs {
    pub(super) fn budget(&self) -> Spend {
        Spend { cost_usd: self.task_cost, tokens: self.task_tokens, turns: self.task_turns, time_secs: None }
    }

    pub(super) fn sampling(&self) -> Sampling {
        Sampling { temperature: self.temperature, top_p: self.top_p, request_extra: self.request_extra.clone() }
    }
}
