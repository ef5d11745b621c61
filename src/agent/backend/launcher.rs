//! What a backend's description has at hand when it is started.

use serde_json::Value;

use crate::gateway::Dialect;
use crate::sandbox::{HOME, Sandbox, Seed, Spec};

/// Where a one-shot backend leaves its answer.
pub const ANSWER: &str = "/home/agent/answer.txt";

pub struct Launcher<'a> {
    pub sandbox: &'a Sandbox,
    /// Its `argv` already starts the backend's program, where it has one.
    pub spec: &'a mut Spec,
    /// The words that start this program in the sandbox.
    pub own_program: &'a [String],
    /// `http://127.0.0.1:PORT`
    pub gateway: &'a str,
    pub token: &'a str,
    pub effort: Option<&'a str>,
    pub context_window: Option<u64>,
    pub is_one_shot: bool,
}

impl Launcher<'_> {
    pub(super) fn args<const N: usize>(&mut self, words: [&str; N]) {
        self.spec.argv.extend(words.map(str::to_owned));
    }

    pub(super) fn env<const N: usize>(&mut self, variables: [(&str, &str); N]) {
        variables.into_iter().for_each(|(name, value)| self.spec.set_env(name, value));
    }

    /// `path` is below the home folder.
    pub(super) fn settings_file(&mut self, path: &str, content: &Value) {
        self.spec.seeds.push(Seed::new(format!("{HOME}/{path}"), content.to_string()));
    }

    pub(super) fn effort_flag(&mut self, flag: &str) {
        self.effort.into_iter().for_each(|effort| self.args([flag, effort]));
    }

    pub(super) fn api(&self) -> String {
        format!("{}/v1", self.gateway)
    }

    /// Anthropic's clients add `/v1` themselves.
    pub(super) fn base_url(&self, dialect: Dialect) -> String {
        if dialect == Dialect::Messages { self.gateway.to_owned() } else { self.api() }
    }
}
