//! Cursor's CLI.

use anyhow::Result;
use serde_json::{Value, json};

use super::description::{Description, Entry, Program, Source};
use super::launcher::Launcher;
use crate::agent::environment::Environment;
use crate::agent::provider::table::CURSOR;
use crate::agent::provider::{Offer, Provider, Route, Saved, saved_login, saved_text};
use crate::gateway::account::login::{Issuer, Layout};
use crate::gateway::format::text_of;
use crate::sandbox::WORKSPACE;

pub(crate) const AGENT: Description = Description {
    default_model: Some("claude-opus-5-thinking-high"),
    program: Some(Program {
        command: "cursor-agent",
        source: Source::Installer("curl -fsS https://cursor.com/install | bash"),
    }),
    provider: |_, model| Ok(Offer { provider: &CURSOR, model }),
    saved,
    own_transcript: Some(entries),
    start,
    ..Description::USUAL
};

const LOGIN: Layout =
    Layout { issuer: Issuer::Cursor, access: "/accessToken", refresh: "/refreshToken", expires: None, account: None };

fn saved(environment: &Environment, _: &Provider) -> Option<Saved> {
    let file = environment.folder("XDG_CONFIG_HOME", ".config").join("cursor/auth.json");
    saved_text(&file, "/apiKey").map(Saved::Key).or_else(|| saved_login(environment, &file, LOGIN))
}

fn start(launcher: &mut Launcher, route: &Route) -> Result<()> {
    launcher.env([("CURSOR_API_ENDPOINT", launcher.gateway), ("CURSOR_API_KEY", &format!("crsr_{}", launcher.token))]);
    // Only over HTTP/1.1 does it send everything to that endpoint.
    let settings = json!({"version": 1, "editor": {"vimMode": false}, "permissions": {"allow": [], "deny": []},
        "network": {"useHttp1ForAgent": true}});
    launcher.settings_file(".cursor/cli-config.json", &settings);
    launcher.args(["--print", "--output-format", "stream-json", "--force", "--sandbox", "disabled"]);
    launcher.args(["--workspace", &launcher.sandbox.path(WORKSPACE), "--model", &route.model]);
    Ok(())
}

fn entries(event: &Value) -> Vec<Entry> {
    let words = text_of(&event["message"]["content"]);
    match event["type"].as_str() {
        Some("user") => vec![Entry::new("user", words)],
        Some("assistant") => vec![Entry::new("assistant", words)],
        Some("tool_call") if event["subtype"] == "completed" => {
            vec![Entry::new("tool call", event["tool_call"].to_string())]
        }
        Some("error") => vec![Entry::new("error", text_of(&event["message"]))],
        _ => Vec::new(),
    }
}
