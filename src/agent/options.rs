//! The options that choose an agent and its model.

use std::path::PathBuf;

use anyhow::Result;

use super::backend::{Backend, Kind};
use super::experiment::Experiment;
use crate::gateway::AllowedHost;
use crate::gateway::prices::Price;
use crate::refuse;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub(crate) backend: Backend,
    /// Absent for the backend's own.
    pub(crate) model: Option<String>,
    pub(crate) reasoning_effort: Option<String>,
    pub(crate) max_output_tokens: Option<u64>,
    /// In tokens, for the built-in agent.
    pub(crate) context_window: Option<u64>,
    /// A folder of files that `reference` submits instead of the human proofs.
    pub(crate) solutions: Option<PathBuf>,
    pub(crate) agent_command: Option<String>,
    /// Folders that the agent sees read-only, at the same path.
    pub(crate) agent_mount: Vec<PathBuf>,
    /// A folder of skills, in place of the built-in one.
    pub(crate) skills: Option<PathBuf>,
    pub(crate) allow_host: Vec<AllowedHost>,
    /// Dollars for the whole run.
    pub(crate) max_cost: Option<f64>,
    /// Overrides the listed one.
    pub(crate) price: Option<Price>,
    pub(crate) allow_unpriced_model: bool,
    /// The run whose recording answers the agent.
    pub(crate) replay: Option<PathBuf>,
    pub(crate) experiment: Experiment,
}

impl Options {
    pub(crate) fn model(&self) -> Option<&str> {
        self.model.as_deref().or(self.backend.default_model()).filter(|_| self.backend.is_launched())
    }

    pub(crate) fn effort(&self) -> Option<&str> {
        self.backend.effort(self.reasoning_effort.as_deref())
    }

    /// Refuses what could never work, before anything is looked for or downloaded.
    pub(crate) fn validate(&self) -> Result<()> {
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
