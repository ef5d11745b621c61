//! What an experiment asks of an agent beyond its backend and its model.

use anyhow::Result;

use super::backend::Backend;
use super::template::PromptTemplate;
use crate::ending::Ending;
use crate::gateway::{Sampling, Usage};
use crate::refuse;

#[derive(Debug, Clone, Default)]
pub(crate) struct Experiment {
    pub sampling: Sampling,
    pub prompt: Option<PromptTemplate>,
    pub has_budget: bool,
    /// The model must have a price.
    pub has_budget_in_dollars: bool,
}

impl Experiment {
    /// An option that is on record and has no effect would make the record false.
    pub(crate) fn validate(&self, backend: Backend, has_model: bool) -> Result<()> {
        let flags = "--task-cost, --task-tokens, --task-turns, --temperature, --top-p and --request-extra";
        let needs_the_gateway = self.has_budget || !self.sampling.is_empty();
        if needs_the_gateway && backend.is_opaque() {
            refuse!("the gateway cannot read the traffic of --backend {backend}, so {flags} do not work with it");
        }
        if needs_the_gateway && !has_model {
            refuse!("{flags} need a model, and --backend {backend} has none; give it a --model, or leave them out");
        }
        match &self.prompt {
            Some(_) if !backend.is_launched() => refuse!("--backend {backend} reads no prompt; leave out --prompt"),
            Some(prompt) if backend.is_one_shot() && !prompt.shows_the_task() => {
                refuse!("--backend {backend} sees only its prompt; put {{{{files}}}} or {{{{default}}}} in it")
            }
            _ => Ok(()),
        }
    }
}

/// What one launch may use. Each method is given the launch's usage so far.
pub(crate) trait Allowance {
    /// Why the agent may not ask its model again.
    fn refusal(&self, usage: Usage) -> Option<Ending>;
    /// Set if an answer has taken it past its budget. Nothing that it made of that answer counts.
    fn overdraft(&self, usage: Usage) -> Option<Ending>;
}
