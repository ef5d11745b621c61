//! Anthropic's Claude Code.

use anyhow::Result;
use serde_json::json;

use super::description::{Description, Program, Source};
use super::launcher::{Launcher, MCP_SECONDS, MCP_SERVER};
use crate::agent::environment::Environment;
use crate::agent::provider::table::ANTHROPIC;
use crate::agent::provider::{Offer, Provider, Route, Saved, saved_login};
use crate::gateway::Auth;
use crate::gateway::account::login::{Issuer, Layout};

pub(crate) const AGENT: Description = Description {
    default_model: Some("claude-opus-4-8"),
    default_effort: Some("max"),
    program: Some(Program {
        command: "claude",
        source: Source::Npm { package: "@anthropic-ai/claude-code", version: "2.1.358" },
    }),
    skills_folder: ".claude/skills",
    five_hour_quota: 80.0,
    provider: |_, model| Ok(Offer { provider: &ANTHROPIC, model }),
    saved,
    start,
    ..Description::USUAL
};

const LOGIN: Layout = Layout {
    issuer: Issuer::Claude,
    access: "/claudeAiOauth/accessToken",
    refresh: "/claudeAiOauth/refreshToken",
    expires: Some("/claudeAiOauth/expiresAt"),
    account: None,
};

/// It would give small jobs to other models, which the gateway refuses.
const OTHER_MODELS: [&str; 4] = [
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
];

fn saved(environment: &Environment, _: &Provider) -> Option<Saved> {
    let file = environment.folder("CLAUDE_CONFIG_DIR", ".claude").join(".credentials.json");
    let token = environment.get("CLAUDE_CODE_OAUTH_TOKEN").map(|token| Auth::ClaudeToken(token.to_owned()));
    token.map(Saved::Login).or_else(|| saved_login(environment, &file, LOGIN))
}

fn start(launcher: &mut Launcher, route: &Route) -> Result<()> {
    launcher.env([
        ("ANTHROPIC_BASE_URL", launcher.gateway),
        ("ANTHROPIC_API_KEY", launcher.token),
        ("IS_SANDBOX", "1"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ]);
    launcher.env(OTHER_MODELS.map(|variable| (variable, route.model.as_str())));
    launcher.args(["--print", "--output-format", "stream-json", "--verbose", "--dangerously-skip-permissions"]);
    launcher.env([("MCP_TOOL_TIMEOUT", &(1000 * MCP_SECONDS).to_string())]);
    launcher.args(["--mcp-config", &json!({"mcpServers": {MCP_SERVER: launcher.mcp_server()}}).to_string()]);
    launcher.args(["--model", &route.model]);
    launcher.effort_flag("--effort");
    launcher.args(["--disallowedTools", "WebSearch,WebFetch"]);
    Ok(())
}
