//! OpenAI's Codex CLI.

use anyhow::Result;
use serde_json::json;

use super::description::{Description, Kind, Program, Source};
use super::launcher::{ANSWER, Launcher, MCP_SECONDS, MCP_SERVER};
use crate::agent::environment::Environment;
use crate::agent::provider::table::{AZURE, OPENAI};
use crate::agent::provider::{Offer, Provider, Route, Saved, saved_login, saved_text};
use crate::gateway::Dialect;
use crate::gateway::account::login::{Issuer, Layout};
use crate::sandbox::WORKSPACE;

pub(crate) const AGENT: Description = Description {
    default_model: Some("gpt-6.2-sol"),
    program: Some(Program { command: "codex", source: Source::Npm { package: "@openai/codex", version: "0.177.4" } }),
    provider,
    dialect: Some(Dialect::Responses),
    saved,
    start,
    ..Description::USUAL
};

pub(crate) const SINGLE_TURN: Description = Description { kind: Kind::OneShot, ..AGENT };

const LOGIN: Layout = Layout {
    issuer: Issuer::ChatGpt,
    access: "/tokens/access_token",
    refresh: "/tokens/refresh_token",
    expires: None,
    account: Some("/tokens/account_id"),
};

/// The features that a single turn must do without.
const TOOLS: [&str; 13] = [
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

fn provider<'a>(environment: &Environment, model: &'a str) -> Result<Offer<'a>> {
    let has_azure_key = environment.first(&["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"]).is_some();
    let provider = if has_azure_key && environment.get("OPENAI_API_KEY").is_none() { &AZURE } else { &OPENAI };
    Ok(Offer { provider, model })
}

/// A login in the browser may save an API key beside its tokens, and to use that would bill a subscriber.
fn saved(environment: &Environment, _: &Provider) -> Option<Saved> {
    let file = environment.folder("CODEX_HOME", ".codex").join("auth.json");
    let key = saved_text(&file, "/OPENAI_API_KEY").map(Saved::Key);
    match saved_text(&file, "/auth_mode").as_deref() {
        Some("apikey") => key,
        Some(_) => saved_login(environment, &file, LOGIN),
        None => key.or_else(|| saved_login(environment, &file, LOGIN)),
    }
}

fn start(launcher: &mut Launcher, route: &Route) -> Result<()> {
    let (workspace, answer) = (launcher.sandbox.path(WORKSPACE), launcher.sandbox.path(ANSWER));
    launcher.env([("CODEX_API_KEY", launcher.token)]);
    launcher.args(["exec", "--skip-git-repo-check", "--json", "-C", &workspace, "-m", &route.model, "-o", &answer]);
    let mut settings = vec!["web_search=\"disabled\"".to_owned(), "analytics.enabled=false".into()];
    let api = json!(launcher.api());
    // Under OpenAI's name, Codex sends fields that Azure refuses.
    if *route.provider == AZURE {
        settings.push(format!("model_providers.azure={{name=\"Azure\",base_url={api},env_key=\"CODEX_API_KEY\"}}"));
        settings.push("model_provider=\"azure\"".into());
    } else {
        settings.push(format!("openai_base_url={api}"));
    }
    let mut off = vec!["apps", "plugins", "unbounded_connection_retries", "enable_request_compression"];
    if launcher.is_one_shot {
        launcher.args(["--sandbox", "read-only"]);
        settings.extend(["approval_policy=\"never\"".into(), "agents.enabled=false".into()]);
        off.extend(TOOLS);
    } else {
        launcher.args(["--dangerously-bypass-approvals-and-sandbox"]);
        // A login shell would reset PATH, and with it lose the checker.
        settings.push("allow_login_shell=false".into());
        off.push("image_generation");
        let server = launcher.mcp_server();
        let variables =
            server["env"].as_object().into_iter().flatten().map(|(name, value)| format!("env.{name}={value}"));
        let own = [
            format!("command={}", server["command"]),
            format!("args={}", server["args"]),
            format!("tool_timeout_sec={MCP_SECONDS}"),
        ];
        settings.extend(own.into_iter().chain(variables).map(|setting| format!("mcp_servers.{MCP_SERVER}.{setting}")));
    }
    settings.extend(launcher.effort.map(|effort| format!("model_reasoning_effort={}", json!(effort))));
    for setting in settings.into_iter().chain(off.iter().map(|feature| format!("features.{feature}=false"))) {
        launcher.args(["-c", &setting]);
    }
    launcher.args(["-"]);
    Ok(())
}
