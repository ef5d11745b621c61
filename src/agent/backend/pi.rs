//! The pi coding agent.

use anyhow::Result;
use serde_json::json;

use super::description::{Description, Program, Source};
use super::launcher::Launcher;
use crate::agent::environment::Environment;
use crate::agent::provider::table::{self, ANTHROPIC, AZURE, BEDROCK, DEEPSEEK, GEMINI, OPENAI};
use crate::agent::provider::{Offer, Provider, Route, Saved, saved_login, saved_text};
use crate::gateway::Dialect;
use crate::gateway::account::login::{Issuer, Layout};
use crate::refuse;

pub(crate) const AGENT: Description = Description {
    default_model: Some("openai/gpt-6.2-sol"),
    program: Some(Program {
        command: "pi",
        source: Source::Npm { package: "@earendil-works/pi-coding-agent", version: "1.11.0" },
    }),
    provider,
    saved,
    needs_cache_marks: true,
    start,
    ..Description::USUAL
};

const CLAUDE_LOGIN: Layout = Layout {
    issuer: Issuer::Claude,
    access: "/anthropic/access",
    refresh: "/anthropic/refresh",
    expires: Some("/anthropic/expires"),
    account: None,
};
const CHATGPT_LOGIN: Layout = Layout {
    issuer: Issuer::ChatGpt,
    access: "/openai-codex/access",
    refresh: "/openai-codex/refresh",
    expires: Some("/openai-codex/expires"),
    account: Some("/openai-codex/accountId"),
};

fn provider<'a>(environment: &Environment, name: &'a str) -> Result<Offer<'a>> {
    let Offer { provider, model } = table::by_name(environment, name)?;
    if *provider == GEMINI {
        refuse!("pi drops the thought signatures that Gemini's chat endpoint requires; use --backend litellm");
    }
    if *provider == BEDROCK {
        refuse!("pi cannot reach Bedrock through the gateway; use --backend litellm");
    }
    Ok(Offer { provider, model })
}

fn saved(environment: &Environment, provider: &Provider) -> Option<Saved> {
    let file = environment.folder("PI_CODING_AGENT_DIR", ".pi/agent").join("auth.json");
    let key = provider.names.iter().find_map(|name| saved_text(&file, &format!("/{name}/key")));
    let logins = [(&ANTHROPIC, CLAUDE_LOGIN), (&OPENAI, CHATGPT_LOGIN)];
    let (_, layout) = logins.into_iter().find(|(issuer, _)| *issuer == provider).unzip();
    key.map(Saved::Key).or_else(|| saved_login(environment, &file, layout?))
}

fn start(launcher: &mut Launcher, route: &Route) -> Result<()> {
    let is_claude = *route.provider == ANTHROPIC;
    // pi speaks the format that a Claude subscription requires only for a key that looks like one's.
    let prefix = if is_claude && route.is_subscription { "sk-ant-oat01-" } else { "" };
    let mut provider =
        json!({"baseUrl": launcher.base_url(route.dialect), "apiKey": format!("{prefix}{}", launcher.token)});
    // Under a built-in provider's name, pi keeps what it knows of the model, such as its context window.
    let name = if is_claude || *route.provider == DEEPSEEK {
        route.provider.names[0]
    } else if route.dialect == Dialect::Responses && [&OPENAI, &AZURE].contains(&route.provider) {
        "openai"
    } else {
        provider["api"] = "openai-completions".into();
        provider["models"] = json!([{"id": route.model, "reasoning": launcher.effort.is_some()}]);
        "gateway"
    };
    launcher.settings_file(".pi/agent/models.json", &json!({"providers": {name: provider}}));
    launcher.env([("PI_OFFLINE", "1")]);
    launcher.args(["--mode", "json", "--no-session", "--provider", name, "--model", &route.model]);
    launcher.args(["--skill", AGENT.skills_folder]);
    launcher.effort_flag("--thinking");
    Ok(())
}
