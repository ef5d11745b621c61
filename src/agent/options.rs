//! The options that choose an agent and its model.

use std::path::PathBuf;

use anyhow::Result;

use super::backend::{Backend, Kind};
use super::experiment::Experiment;
use crate::gateway::AllowedHost;
use crate::gateway::prices::Price;
use crate::refuse;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Agent")]
pub struct Options {
    /// What writes the proofs
    #[arg(long, default_value = "codex")]
    pub backend: Backend,
    /// The model [default: the backend's own]
    #[arg(long)]
    pub model: Option<String>,
    /// How hard the model thinks, in the backend's own words
    #[arg(long, value_name = "LEVEL")]
    pub reasoning_effort: Option<String>,
    /// The most tokens in one answer
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_output_tokens: Option<u64>,
    /// For `litellm`: the tokens in the model's context [default: the listed size, or what the server's errors say]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(256..))]
    pub context_window: Option<u64>,
    /// For `reference`: submit DIR/<task id> instead of the human proof
    #[arg(long, value_name = "DIR")]
    pub solutions: Option<PathBuf>,
    /// For `command`: the shell command to run, with the prompt on its standard input
    #[arg(long, value_name = "CMD")]
    pub agent_command: Option<String>,
    /// Show this folder to the agent, read-only, at the same path
    #[arg(long, value_name = "DIR")]
    pub agent_mount: Vec<PathBuf>,
    /// Give the agent the skills in DIR/<name>/SKILL.md instead of the built-in one
    #[arg(long, value_name = "DIR")]
    pub skills: Option<PathBuf>,
    /// Let the agent reach one more host, through the gateway
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<AllowedHost>,
    /// Stop the run, so that it can be resumed, once it has cost this much
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// Dollars for a million tokens, for a model that has no built-in price
    #[arg(long, value_name = "IN,OUT[,READ[,WRITE]]")]
    pub price: Option<Price>,
    /// Run a model with no known price, and leave its cost blank
    #[arg(long)]
    pub allow_unpriced_model: bool,
    /// Answer the agent from this earlier run's recording, with no key or network
    #[arg(long, value_name = "RUN")]
    pub replay: Option<PathBuf>,
    #[arg(skip)]
    pub experiment: Experiment,
}

impl Options {
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref().or(self.backend.default_model()).filter(|_| self.backend.is_launched())
    }

    pub fn effort(&self) -> Option<&str> {
        self.backend.effort(self.reasoning_effort.as_deref())
    }

    /// Refuses what could never work, before anything is looked for or downloaded.
    pub fn validate(&self) -> Result<()> {
        let description = self.backend.description();
        if (description.kind == Kind::Command) != self.agent_command.is_some() {
            refuse!("--backend command and --agent-command go together; give both or neither");
        }
        if self.solutions.is_some() && description.kind != Kind::Reference {
            refuse!("--solutions is for --backend reference");
        }
        if self.context_window.is_some() && !description.takes_context_window {
            refuse!("--context-window is for the built-in agent; --backend {} keeps its own count", self.backend);
        }
        if let Some(missing) = self
            .solutions
            .iter()
            .chain(&self.agent_mount)
            .chain(&self.skills)
            .chain(&self.replay)
            .find(|path| !path.exists())
        {
            refuse!("{} does not exist; check the path", missing.display());
        }
        if self.max_cost.is_some_and(|cap| cap.is_nan() || cap <= 0.0) {
            refuse!("--max-cost must be a positive number of dollars");
        }
        if description.is_opaque() && self.reasoning_effort.is_some() {
            refuse!("Cursor takes no --reasoning-effort; choose a --model that has the effort in its name");
        }
        if description.is_opaque()
            && (self.max_cost.is_some() || self.max_output_tokens.is_some() || self.replay.is_some())
        {
            refuse!(
                "Cursor's traffic cannot be read by the gateway, so --max-cost, --max-output-tokens and --replay do not work with it"
            );
        }
        self.experiment.validate(self.backend, self.model().is_some())
    }
}
