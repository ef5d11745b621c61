//! From a backend and a model name to an endpoint and the user's credentials for it.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{Backend, Options};
use crate::gateway::login::{self, Layout, Login};
use crate::gateway::{Auth, Dialect, Settings, Upstream};
use crate::refuse;
use crate::support::env_var;
use crate::support::files::{home_dir, read_json};

const CHATGPT: &str = "https://chatgpt.com/backend-api/codex";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    OpenAi,
    Azure,
    Anthropic,
    Gemini,
    DeepSeek,
    Bedrock,
    Copilot,
    Cursor,
}

/// What the agent is told about its model.
#[derive(Debug, Clone)]
pub struct Route {
    pub provider: Provider,
    /// As the provider names it.
    pub model: String,
    pub dialect: Dialect,
    /// The one credential that has to enter a sandbox: Cursor's variable or saved login.
    pub exposed: Option<Exposed>,
}

#[derive(Debug, Clone)]
pub enum Exposed {
    Key(String),
    LoginFile(String),
}

/// Fills in the gateway's side of `settings`.
pub fn connect(options: &Options, name: &str, settings: &mut Settings) -> Result<Route> {
    let (provider, model) = choose(options.backend, name)?;
    if options.backend == Backend::Pi && provider == Provider::Gemini {
        refuse!("pi drops the thought signatures that Gemini's chat endpoint requires; use --backend litellm");
    }
    let mut route =
        Route { provider, model: model.to_owned(), dialect: dialect(options.backend, provider, model), exposed: None };
    if provider == Provider::Cursor {
        route.exposed = Some(cursor(settings)?);
        return Ok(route);
    }
    // Claude Code takes a suffix such as `[1m]`, and leaves it out of its requests.
    settings.model = model.split('[').next().map(str::to_owned);
    if options.replay.is_none() {
        let upstream = upstream(options.backend, provider)?;
        upstream.secrets().iter().for_each(|secret| settings.secrets.add(secret));
        settings.upstream = Some(upstream);
    }
    Ok(route)
}

fn first_var(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env_var(name))
}

fn openai_base() -> Option<String> {
    first_var(&["OPENAI_BASE_URL", "OPENAI_API_BASE"])
}

fn azure_key() -> Option<String> {
    first_var(&["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"])
}

fn choose(backend: Backend, name: &str) -> Result<(Provider, &str)> {
    use Provider::*;
    Ok(match backend {
        Backend::Codex | Backend::CodexSingleTurn => {
            (if env_var("OPENAI_API_KEY").is_none() && azure_key().is_some() { Azure } else { OpenAi }, name)
        }
        Backend::ClaudeCode => (Anthropic, name),
        Backend::Copilot | Backend::CopilotOneshot => (Copilot, name),
        Backend::Cursor => (Cursor, name),
        _ => match name.split_once('/') {
            Some(("openai" | "openai-codex" | "hosted_vllm", model)) => (OpenAi, model),
            Some(("azure" | "azure-openai-responses", model)) => (Azure, model),
            Some(("anthropic", model)) => (Anthropic, model),
            Some(("gemini" | "google", model)) => (Gemini, model),
            Some(("deepseek", model)) => (DeepSeek, model),
            Some(("bedrock", model)) if backend != Backend::Pi => (Bedrock, model.trim_start_matches("converse/")),
            Some((other, _)) => refuse!(
                "{backend} knows no provider {other:?}. Use openai/, anthropic/, gemini/, deepseek/, azure/ or, with litellm, bedrock/. \
                 For any OpenAI-compatible server, write openai/<model> and set OPENAI_BASE_URL"
            ),
            None if name.starts_with("claude") => (Anthropic, name),
            None if name.starts_with("gemini") => (Gemini, name),
            None if name.starts_with("deepseek") => (DeepSeek, name),
            None => (OpenAi, name),
        },
    })
}

fn dialect(backend: Backend, provider: Provider, model: &str) -> Dialect {
    match provider {
        Provider::Anthropic => Dialect::Messages,
        Provider::Bedrock => Dialect::Converse,
        Provider::Copilot if env_var("COPILOT_PROVIDER_TYPE").as_deref() == Some("anthropic") => Dialect::Messages,
        Provider::Copilot if env_var("COPILOT_PROVIDER_BASE_URL").is_none() && model.starts_with("gpt-") => {
            Dialect::Responses
        }
        Provider::Azure => Dialect::Responses,
        // Chat completions is what other servers have in common. OpenAI's own models reason with tools only in Responses.
        Provider::OpenAi if openai_base().is_none() || matches!(backend, Backend::Codex | Backend::CodexSingleTurn) => {
            Dialect::Responses
        }
        _ => Dialect::Chat,
    }
}

fn saved(folder_variable: &str, usual_folder: &str, file: &str) -> PathBuf {
    env_var(folder_variable).map_or_else(|| home_dir().unwrap_or_default().join(usual_folder), PathBuf::from).join(file)
}

fn saved_text(file: &std::path::Path, pointer: &str) -> Option<String> {
    Some(read_json::<Value>(file).ok()?.pointer(pointer)?.as_str()?.to_owned())
}

fn with_suffix(base: &str, suffix: &str) -> String {
    format!("{}{suffix}", base.trim_end_matches('/').trim_end_matches(suffix))
}

fn upstream(backend: Backend, provider: Provider) -> Result<Upstream> {
    let pi_file = saved("PI_CODING_AGENT_DIR", ".pi/agent", "auth.json");
    let key = |variables: &[&str], pi_name: &str| {
        first_var(variables)
            .or_else(|| saved_text(&pi_file, &format!("/{pi_name}/key")).filter(|_| backend == Backend::Pi))
    };
    let login = |own: &[Backend], file: PathBuf, layout: Layout, pi_layout: Layout| match backend {
        Backend::Pi => Login::saved(pi_file.clone(), pi_layout),
        _ => Login::saved(file, layout).filter(|_| own.contains(&backend)),
    };
    let missing = |remedy: &str| format!("--backend {backend} has no credentials for its model: {remedy}");
    match provider {
        Provider::OpenAi => {
            let (codex, file) =
                ([Backend::Codex, Backend::CodexSingleTurn], saved("CODEX_HOME", ".codex", "auth.json"));
            let key = key(&["OPENAI_API_KEY", "CODEX_API_KEY"], "openai")
                .or_else(|| saved_text(&file, "/OPENAI_API_KEY").filter(|_| codex.contains(&backend)));
            match (key, openai_base()) {
                (Some(key), base) => {
                    Upstream::new(base.as_deref().unwrap_or("https://api.openai.com/v1"), Auth::Bearer(key))
                }
                // A subscription's token is never sent to a server that the user named for an API key.
                (None, Some(base)) if !codex.contains(&backend) => Upstream::new(&base, Auth::None),
                (None, _) => {
                    let login = login(&codex, file, login::CODEX, login::PI_CHATGPT)
                        .with_context(|| missing("set OPENAI_API_KEY or, for Codex, run `codex login`"))?;
                    Upstream::new(&env_var("TLAPS_BENCH_CHATGPT_URL").unwrap_or(CHATGPT.into()), Auth::Login(login))
                }
            }
        }
        Provider::Azure => {
            let endpoint = first_var(&["AZURE_API_BASE", "AZURE_OPENAI_HOST", "AZURE_OPENAI_ENDPOINT"])
                .with_context(|| missing("set AZURE_API_BASE or AZURE_OPENAI_HOST"))?;
            let endpoint = if endpoint.contains("://") { endpoint } else { format!("https://{endpoint}") };
            let auth =
                azure_key().map(|key| Auth::Header("api-key", key)).or(env_var("AZURE_AD_TOKEN").map(Auth::Bearer));
            Upstream::new(
                &with_suffix(endpoint.trim_end_matches('/').trim_end_matches("/openai"), "/openai/v1"),
                auth.with_context(|| missing("set AZURE_OPENAI_API_KEY"))?,
            )
        }
        Provider::Anthropic => {
            let auth = key(&["ANTHROPIC_API_KEY"], "anthropic").map(|key| Auth::Header("x-api-key", key));
            let auth = auth.or(env_var("ANTHROPIC_AUTH_TOKEN").map(Auth::Bearer));
            let auth = auth.or(env_var("CLAUDE_CODE_OAUTH_TOKEN")
                .filter(|_| backend == Backend::ClaudeCode)
                .map(Auth::ClaudeToken));
            let auth = auth.or_else(|| {
                login(
                    &[Backend::ClaudeCode],
                    saved("CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"),
                    login::CLAUDE_CODE,
                    login::PI_ANTHROPIC,
                )
                .map(Auth::Login)
            });
            let base =
                first_var(&["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"]).unwrap_or("https://api.anthropic.com".into());
            Upstream::new(
                &with_suffix(&base, "/v1"),
                auth.with_context(|| missing("set ANTHROPIC_API_KEY or, for Claude Code, log in with `claude`"))?,
            )
        }
        Provider::Gemini => {
            let base = env_var("GEMINI_API_BASE").unwrap_or("https://generativelanguage.googleapis.com/v1beta".into());
            Upstream::new(
                &with_suffix(&base, "/openai"),
                Auth::Bearer(
                    key(&["GEMINI_API_KEY", "GOOGLE_API_KEY"], "google")
                        .with_context(|| missing("set GEMINI_API_KEY"))?,
                ),
            )
        }
        Provider::DeepSeek => {
            let base = env_var("DEEPSEEK_API_BASE").unwrap_or("https://api.deepseek.com".into());
            Upstream::new(
                &base,
                Auth::Bearer(key(&["DEEPSEEK_API_KEY"], "deepseek").with_context(|| missing("set DEEPSEEK_API_KEY"))?),
            )
        }
        Provider::Bedrock => {
            let region = first_var(&["AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"])
                .or_else(|| aws(&["configure", "get", "region"]))
                .with_context(|| missing("set AWS_REGION"))?;
            let base = env_var("AWS_BEDROCK_RUNTIME_ENDPOINT")
                .unwrap_or(format!("https://bedrock-runtime.{region}.amazonaws.com"));
            let auth = env_var("AWS_BEARER_TOKEN_BEDROCK")
                .map(Auth::Bearer)
                .or_else(|| Some(Auth::Aws { credentials: aws_credentials()?, region }));
            Upstream::new(&base, auth.with_context(|| missing("set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or log in with `aws`"))?)
        }
        Provider::Copilot => match (
            env_var("COPILOT_PROVIDER_BASE_URL"),
            env_var("COPILOT_PROVIDER_TYPE").as_deref(),
            env_var("COPILOT_PROVIDER_API_KEY"),
        ) {
            (Some(base), Some("anthropic"), Some(key)) => {
                Upstream::new(&with_suffix(&base, "/v1"), Auth::Header("x-api-key", key))
            }
            (Some(base), Some("azure"), Some(key)) => {
                Upstream::new(&with_suffix(&base, "/openai/v1"), Auth::Header("api-key", key))
            }
            (Some(base), _, key) => Upstream::new(&base, key.map_or(Auth::None, Auth::Bearer)),
            (None, ..) => {
                let token = first_var(&["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"])
                    .with_context(|| missing("set COPILOT_GITHUB_TOKEN, or COPILOT_PROVIDER_BASE_URL and its key"))?;
                Upstream::new("https://api.githubcopilot.com", Auth::GitHubToken(token))
            }
        },
        Provider::Cursor => bail!("Cursor has no endpoint that the gateway could stand in for"),
    }
}

fn aws(arguments: &[&str]) -> Option<String> {
    let output = Command::new("aws").args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The AWS CLI knows every kind of profile in `~/.aws`.
fn aws_credentials() -> Option<aws_credential_types::Credentials> {
    let from_variables =
        || Some((env_var("AWS_ACCESS_KEY_ID")?, env_var("AWS_SECRET_ACCESS_KEY")?, env_var("AWS_SESSION_TOKEN")));
    let from_profile = || {
        let exported: Value =
            serde_json::from_str(&aws(&["configure", "export-credentials", "--format", "process"])?).ok()?;
        let field = |name: &str| exported[name].as_str().map(str::to_owned);
        Some((field("AccessKeyId")?, field("SecretAccessKey")?, field("SessionToken")))
    };
    let (id, secret, session) = from_variables().or_else(from_profile)?;
    Some(aws_credential_types::Credentials::new(id, secret, session, None, "tlaps-bench"))
}

fn cursor(settings: &mut Settings) -> Result<Exposed> {
    settings.allowed_hosts.push(".cursor.sh".parse().map_err(anyhow::Error::msg)?);
    if let Some(endpoint) = env_var("CURSOR_API_ENDPOINT") {
        let url = reqwest::Url::parse(&endpoint).context("CURSOR_API_ENDPOINT is not a URL")?;
        let host = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(443));
        settings.allowed_hosts.push(host.parse().map_err(anyhow::Error::msg)?);
    }
    if let Some(key) = env_var("CURSOR_API_KEY") {
        settings.secrets.add(&key);
        return Ok(Exposed::Key(key));
    }
    let login: Value = read_json(&saved("XDG_CONFIG_HOME", ".config", "cursor/auth.json"))
        .ok()
        .context("--backend cursor has no credentials: set CURSOR_API_KEY, or run `cursor-agent login`")?;
    login
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values())
        .filter_map(Value::as_str)
        .for_each(|token| settings.secrets.add(token));
    Ok(Exposed::LoginFile(login.to_string()))
}
