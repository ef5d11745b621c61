//! What a backend's description has at hand when it is started.

use serde_json::{Map, Value, json};

use crate::agent::check_client::{CHECK_COMMAND, GATEWAY_VARIABLE, MCP_FLAG, TASK_VARIABLE, TOKEN_VARIABLE};
use crate::gateway::Dialect;
use crate::sandbox::{HOME, Sandbox, Seed, Spec};

/// Where a one-shot backend leaves its answer.
pub(crate) const ANSWER: &str = "/home/agent/answer.txt";

/// The name of the checker's MCP server, and how long a client waits for it: a check has limits of its own.
pub(crate) const MCP_SERVER: &str = "tlaps";
pub(crate) const MCP_SECONDS: u64 = 86_400;

pub(crate) struct Launcher<'a> {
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

    /// How to start the checker as an MCP server. A client hands on few of its own variables.
    pub(super) fn mcp_server(&self) -> Value {
        let arguments = self.own_program[1..].iter().map(String::as_str).chain([CHECK_COMMAND, MCP_FLAG]);
        let needed = self
            .spec
            .env
            .iter()
            .filter(|(name, _)| [GATEWAY_VARIABLE, TOKEN_VARIABLE, TASK_VARIABLE].contains(&name.as_str()));
        let variables: Map<String, Value> = needed.map(|(name, value)| (name.clone(), json!(value))).collect();
        json!({"command": self.own_program[0], "args": arguments.collect::<Vec<_>>(), "env": variables})
    }

    pub(super) fn api(&self) -> String {
        format!("{}/v1", self.gateway)
    }

    /// Anthropic's clients add `/v1` themselves.
    pub(super) fn base_url(&self, dialect: Dialect) -> String {
        if dialect == Dialect::Messages { self.gateway.to_owned() } else { self.api() }
    }
}
