//! GitHub's Copilot CLI, and one answer from the same service.

use anyhow::Result;
use serde_json::json;

use super::built_in;
use super::description::{Description, Program, Source};
use super::launcher::{Launcher, MCP_SECONDS, MCP_SERVER};
use crate::agent::environment::Environment;
use crate::agent::provider::table::{COPILOT, COPILOT_OWN_KEY};
use crate::agent::provider::{Offer, Route};
use crate::gateway::Dialect;

pub(crate) const AGENT: Description = Description {
    default_model: Some("claude-opus-5.5"),
    default_effort: Some("max"),
    program: Some(Program {
        command: "copilot",
        source: Source::Npm { package: "@github/copilot", version: "1.0.102" },
    }),
    skills_folder: ".github/skills",
    provider,
    needs_cache_marks: true,
    start,
    ..Description::USUAL
};

pub(crate) const ONE_SHOT: Description =
    Description { default_model: AGENT.default_model, provider, ..built_in::ONE_SHOT };

fn provider<'a>(environment: &Environment, model: &'a str) -> Result<Offer<'a>> {
    let provider = if environment.first(COPILOT_OWN_KEY.endpoints).is_some() { &COPILOT_OWN_KEY } else { &COPILOT };
    Ok(Offer { provider, model })
}

fn start(launcher: &mut Launcher, route: &Route) -> Result<()> {
    launcher.env([
        ("COPILOT_PROVIDER_TYPE", if route.dialect == Dialect::Messages { "anthropic" } else { "openai" }),
        ("COPILOT_PROVIDER_BASE_URL", &launcher.base_url(route.dialect)),
        ("COPILOT_PROVIDER_API_KEY", launcher.token),
        ("COPILOT_OFFLINE", "true"),
    ]);
    if route.dialect == Dialect::Responses {
        launcher.env([("COPILOT_PROVIDER_WIRE_API", "responses")]);
    }
    launcher.args(["--allow-all", "--no-auto-update", "--disable-builtin-mcps", "--output-format", "json"]);
    let mut server = launcher.mcp_server();
    (server["type"], server["tools"], server["timeout"]) = (json!("local"), json!(["*"]), json!(1000 * MCP_SECONDS));
    launcher.args(["--additional-mcp-config", &json!({"mcpServers": {MCP_SERVER: server}}).to_string()]);
    launcher.args(["--model", &route.model]);
    launcher.effort_flag("--effort");
    Ok(())
}
