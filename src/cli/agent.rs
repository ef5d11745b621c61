//! The options that choose an agent and its model.

use std::path::PathBuf;

use crate::agent::{Backend, Options};
use crate::gateway::AllowedHost;
use crate::gateway::prices::Price;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Agent")]
pub(super) struct AgentArgs {
    /// What writes the proofs
    #[arg(long, default_value = "codex")]
    backend: Backend,
    /// The model [default: the backend's own]
    #[arg(long)]
    model: Option<String>,
    /// How hard the model thinks, in the backend's own words
    #[arg(long, value_name = "LEVEL")]
    reasoning_effort: Option<String>,
    /// The most tokens in one answer
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_output_tokens: Option<u64>,
    /// For `litellm`: the tokens in the model's context [default: the listed size, or what the server's errors say]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(256..))]
    context_window: Option<u64>,
    /// For `reference`: submit DIR/<task id> instead of the human proof
    #[arg(long, value_name = "DIR")]
    solutions: Option<PathBuf>,
    /// For `command`: the shell command to run, with the prompt on its standard input
    #[arg(long, value_name = "CMD")]
    agent_command: Option<String>,
    /// Show this folder to the agent, read-only, at the same path
    #[arg(long, value_name = "DIR")]
    agent_mount: Vec<PathBuf>,
    /// Give the agent the skills in DIR/<name>/SKILL.md instead of the built-in one
    #[arg(long, value_name = "DIR")]
    skills: Option<PathBuf>,
    /// Let the agent reach one more host, through the gateway
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<AllowedHost>,
    /// Stop the run, so that it can be resumed, once it has cost this much
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Dollars for a million tokens, for a model that has no built-in price
    #[arg(long, value_name = "IN,OUT[,READ[,WRITE]]")]
    price: Option<Price>,
    /// Run a model with no known price, and leave its cost blank
    #[arg(long)]
    allow_unpriced_model: bool,
    /// Answer the agent from this earlier run's recording, with no key or network
    #[arg(long, value_name = "RUN")]
    replay: Option<PathBuf>,
}

impl From<AgentArgs> for Options {
    fn from(arguments: AgentArgs) -> Self {
        Self {
            backend: arguments.backend,
            model: arguments.model,
            reasoning_effort: arguments.reasoning_effort,
            max_output_tokens: arguments.max_output_tokens,
            context_window: arguments.context_window,
            solutions: arguments.solutions,
            agent_command: arguments.agent_command,
            agent_mount: arguments.agent_mount,
            skills: arguments.skills,
            allow_host: arguments.allow_host,
            max_cost: arguments.max_cost,
            price: arguments.price,
            allow_unpriced_model: arguments.allow_unpriced_model,
            replay: arguments.replay,
            experiment: Default::default(),
        }
    }
}
