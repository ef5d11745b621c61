//! How each backend is started: its arguments, its environment and its settings files.

use anyhow::Result;
use serde_json::json;

use super::native::{AGENT_COMMAND, ORDERS_VARIABLE, Orders};
use super::provider::{Exposed, Provider, Route};
use super::{Backend, Options};
use crate::gateway::Dialect;
use crate::sandbox::{HOME, Sandbox, Seed, Spec, WORKSPACE};
use crate::support::env_var;

/// Where a one-shot backend leaves its answer.
pub const ANSWER: &str = "/home/agent/answer.txt";

/// Codex's features that a single turn must do without.
const CODEX_TOOLS: [&str; 13] = [
    "shell_tool",
    "unified_exec",
    "code_mode",
    "code_mode_host",
    "code_mode_only",
    "multi_agent",
    "multi_agent_v2",
    "browser_use",
    "computer_use",
    "image_generation",
    "view_image",
    "goals",
    "tool_suggest",
];

pub struct Launcher<'a> {
    pub options: &'a Options,
    pub route: Option<&'a Route>,
    pub sandbox: &'a Sandbox,
    pub spec: &'a mut Spec,
    /// `http://127.0.0.1:PORT`
    pub gateway: &'a str,
    pub token: &'a str,
}

impl Launcher<'_> {
    /// `spec.argv` already starts the backend's program, where it has one. Every backend gets the prompt on its standard input.
    pub fn describe(mut self, own_program: &[String]) -> Result<()> {
        match (self.options.backend, self.route) {
            (Backend::Command, _) | (_, None) => self.command(),
            (Backend::Codex | Backend::CodexSingleTurn, Some(route)) => self.codex(route),
            (Backend::ClaudeCode, Some(route)) => self.claude_code(route),
            (Backend::Copilot, Some(route)) => self.copilot(route),
            (Backend::Cursor, Some(route)) => self.cursor(route),
            (Backend::Pi, Some(route)) => self.pi(route),
            (_, Some(route)) => self.native(route, own_program)?,
        }
        Ok(())
    }

    fn args<const N: usize>(&mut self, words: [&str; N]) {
        self.spec.argv.extend(words.map(str::to_owned));
    }

    fn env<const N: usize>(&mut self, variables: [(&str, &str); N]) {
        variables.into_iter().for_each(|(name, value)| self.spec.set_env(name, value));
    }

    fn api(&self) -> String {
        format!("{}/v1", self.gateway)
    }

    fn effort(&mut self, flag: &str) {
        let options = self.options;
        options.effort().iter().for_each(|effort| self.args([flag, effort]));
    }

    fn command(&mut self) {
        let options = self.options;
        self.args(["/bin/sh", "-c", options.agent_command.as_deref().unwrap_or("exec $(command -v bash || echo sh)")]);
        if let Some(route) = self.route {
            self.env([("TLAPS_MODEL", &route.model), ("OPENAI_BASE_URL", &self.api()), ("OPENAI_API_KEY", self.token)]);
            self.env([("ANTHROPIC_BASE_URL", self.gateway), ("ANTHROPIC_API_KEY", self.token)]);
        }
    }

    fn codex(&mut self, route: &Route) {
        self.env([("CODEX_API_KEY", self.token)]);
        self.args([
            "exec",
            "--skip-git-repo-check",
            "--json",
            "-C",
            &self.sandbox.path(WORKSPACE),
            "-m",
            &route.model,
            "-o",
            &self.sandbox.path(ANSWER),
        ]);
        let mut settings = vec![
            format!("openai_base_url={}", json!(self.api())),
            "web_search=\"disabled\"".into(),
            "analytics.enabled=false".into(),
        ];
        let mut off = vec!["apps", "plugins", "unbounded_connection_retries", "enable_request_compression"];
        if self.options.backend.is_one_shot() {
            self.args(["--sandbox", "read-only"]);
            settings.extend(["approval_policy=\"never\"".into(), "agents.enabled=false".into()]);
            off.extend(CODEX_TOOLS);
        } else {
            self.args(["--dangerously-bypass-approvals-and-sandbox"]);
            // A login shell would reset PATH, and with it lose the checker.
            settings.push("allow_login_shell=false".into());
            off.push("image_generation");
        }
        settings.extend(
            self.options.reasoning_effort.iter().map(|effort| format!("model_reasoning_effort={}", json!(effort))),
        );
        for setting in settings.into_iter().chain(off.iter().map(|feature| format!("features.{feature}=false"))) {
            self.args(["-c", &setting]);
        }
        self.args(["-"]);
    }

    fn claude_code(&mut self, route: &Route) {
        self.env([
            ("ANTHROPIC_BASE_URL", self.gateway),
            ("ANTHROPIC_API_KEY", self.token),
            ("IS_SANDBOX", "1"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ]);
        // It would give small jobs to other models, which the gateway refuses.
        for variable in [
            "ANTHROPIC_DEFAULT_HAIKU_MODEL",
            "ANTHROPIC_DEFAULT_SONNET_MODEL",
            "ANTHROPIC_DEFAULT_OPUS_MODEL",
            "CLAUDE_CODE_SUBAGENT_MODEL",
        ] {
            self.env([(variable, &route.model)]);
        }
        self.args([
            "--print",
            "--output-format",
            "stream-json",
            "--verbose",
            "--dangerously-skip-permissions",
            "--model",
            &route.model,
        ]);
        self.effort("--effort");
        self.args(["--disallowedTools", "WebSearch,WebFetch"]);
    }

    fn copilot(&mut self, route: &Route) {
        let (kind, base) = if route.dialect == Dialect::Messages {
            ("anthropic", self.gateway.to_owned())
        } else {
            ("openai", self.api())
        };
        self.env([
            ("COPILOT_PROVIDER_TYPE", kind),
            ("COPILOT_PROVIDER_BASE_URL", &base),
            ("COPILOT_PROVIDER_API_KEY", self.token),
            ("COPILOT_OFFLINE", "true"),
        ]);
        if route.dialect == Dialect::Responses {
            self.env([("COPILOT_PROVIDER_WIRE_API", "responses")]);
        }
        self.args([
            "--allow-all",
            "--no-auto-update",
            "--disable-builtin-mcps",
            "--output-format",
            "json",
            "--model",
            &route.model,
        ]);
        self.effort("--effort");
    }

    fn cursor(&mut self, route: &Route) {
        match &route.exposed {
            Some(Exposed::Key(key)) => self.env([("CURSOR_API_KEY", key)]),
            Some(Exposed::LoginFile(login)) => {
                self.spec.seeds.push(Seed::new(format!("{HOME}/.config/cursor/auth.json"), login.as_str()))
            }
            None => {}
        }
        if let Some(endpoint) = env_var("CURSOR_API_ENDPOINT") {
            self.env([("CURSOR_API_ENDPOINT", &endpoint)]);
        }
        // HTTP/2 does not go through a proxy.
        let settings = json!({"version": 1, "editor": {"vimMode": false}, "permissions": {"allow": [], "deny": []}, "network": {"useHttp1ForAgent": true}});
        self.spec.seeds.push(Seed::new(format!("{HOME}/.cursor/cli-config.json"), settings.to_string()));
        self.args([
            "--print",
            "--output-format",
            "stream-json",
            "--force",
            "--sandbox",
            "disabled",
            "--workspace",
            &self.sandbox.path(WORKSPACE),
            "--model",
            &route.model,
        ]);
    }

    fn pi(&mut self, route: &Route) {
        let (api, base) = match route.dialect {
            Dialect::Messages => ("anthropic-messages", self.gateway.to_owned()),
            Dialect::Responses => ("openai-responses", self.api()),
            _ => ("openai-completions", self.api()),
        };
        // Under a built-in provider's name, pi keeps what it knows of the model, such as its context window.
        let mut provider = json!({"baseUrl": base, "apiKey": self.token});
        let name = match (route.provider, route.dialect) {
            (Provider::Anthropic, _) => "anthropic",
            (Provider::OpenAi | Provider::Azure, Dialect::Responses) => "openai",
            (Provider::DeepSeek, _) => "deepseek",
            _ => {
                provider["api"] = api.into();
                provider["models"] = json!([{"id": route.model, "reasoning": self.options.reasoning_effort.is_some()}]);
                "gateway"
            }
        };
        self.spec.seeds.push(Seed::new(
            format!("{HOME}/.pi/agent/models.json"),
            json!({"providers": {name: provider}}).to_string(),
        ));
        self.env([("PI_OFFLINE", "1")]);
        self.args([
            "--mode",
            "json",
            "--no-session",
            "--provider",
            name,
            "--model",
            &route.model,
            "--skill",
            ".agents/skills",
        ]);
        self.effort("--thinking");
    }

    fn native(&mut self, route: &Route, own_program: &[String]) -> Result<()> {
        let orders = Orders {
            url: format!("{}/{}", self.api(), route.dialect.path()),
            token: self.token.to_owned(),
            dialect: route.dialect,
            model: route.model.clone(),
            effort: self.options.reasoning_effort.clone(),
            answer_file: self.options.backend.is_one_shot().then(|| self.sandbox.path(ANSWER)),
        };
        self.env([(ORDERS_VARIABLE, &serde_json::to_string(&orders)?)]);
        self.spec.argv = own_program.to_vec();
        self.args([AGENT_COMMAND]);
        Ok(())
    }
}
