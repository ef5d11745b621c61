//! The providers.

use anyhow::{Context, Result};

use super::lookup::{Offer, Provider, Saved, Subscription, with_path};
use crate::agent::environment::Environment;
use crate::gateway::account::{AwsSigner, CursorKey};
use crate::gateway::{Auth, Dialect, Secrets, Upstream};
use crate::refuse;

/// Those that a model's prefix may choose.
const BY_PREFIX: [&Provider; 6] = [&OPENAI, &ANTHROPIC, &GEMINI, &DEEPSEEK, &AZURE, &BEDROCK];

pub(crate) static OPENAI: Provider = Provider {
    names: &["openai", "openai-codex", "hosted_vllm"],
    keys: &[("OPENAI_API_KEY", Auth::Bearer), ("CODEX_API_KEY", Auth::Bearer)],
    endpoints: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    usual_endpoint: Some("https://api.openai.com/v1"),
    subscription: Some(Subscription {
        endpoint: "https://chatgpt.com/backend-api/codex",
        variable: "TLAPS_BENCH_CHATGPT_URL",
        listed_as: "chatgpt",
    }),
    // Chat completions is what other servers have in common. OpenAI's own models reason with tools only in Responses.
    dialect: |environment, _| {
        if OPENAI.other_endpoint(environment).is_some() { Dialect::Chat } else { Dialect::Responses }
    },
    connect: by_key_or_none,
    remedy: "set OPENAI_API_KEY or, for Codex, run `codex login`",
    ..Provider::USUAL
};

pub(crate) static ANTHROPIC: Provider = Provider {
    names: &["anthropic"],
    family: Some("claude"),
    keys: &[("ANTHROPIC_API_KEY", anthropic_key), ("ANTHROPIC_AUTH_TOKEN", Auth::Bearer)],
    endpoints: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"],
    usual_endpoint: Some("https://api.anthropic.com"),
    api_path: "/v1",
    subscription: Some(Subscription {
        endpoint: "https://api.anthropic.com",
        variable: "TLAPS_BENCH_CLAUDE_URL",
        listed_as: "anthropic",
    }),
    dialect: |_, _| Dialect::Messages,
    remedy: "set ANTHROPIC_API_KEY or, for Claude Code, log in with `claude`",
    ..Provider::USUAL
};

pub(crate) static GEMINI: Provider = Provider {
    names: &["gemini", "google"],
    family: Some("gemini"),
    keys: &[("GEMINI_API_KEY", Auth::Bearer), ("GOOGLE_API_KEY", Auth::Bearer)],
    endpoints: &["GEMINI_API_BASE"],
    usual_endpoint: Some("https://generativelanguage.googleapis.com/v1beta"),
    api_path: "/openai",
    remedy: "set GEMINI_API_KEY",
    ..Provider::USUAL
};

pub(crate) static DEEPSEEK: Provider = Provider {
    names: &["deepseek"],
    family: Some("deepseek"),
    keys: &[("DEEPSEEK_API_KEY", Auth::Bearer)],
    endpoints: &["DEEPSEEK_API_BASE"],
    usual_endpoint: Some("https://api.deepseek.com"),
    remedy: "set DEEPSEEK_API_KEY",
    ..Provider::USUAL
};

pub(crate) static AZURE: Provider = Provider {
    names: &["azure", "azure-openai-responses"],
    keys: &[("AZURE_OPENAI_API_KEY", azure_key), ("AZURE_API_KEY", azure_key), ("AZURE_AD_TOKEN", Auth::Bearer)],
    endpoints: &["AZURE_API_BASE", "AZURE_OPENAI_HOST", "AZURE_OPENAI_ENDPOINT"],
    api_path: "/openai/v1",
    dialect: |_, _| Dialect::Responses,
    connect: azure,
    remedy: "set AZURE_OPENAI_API_KEY, and AZURE_API_BASE or AZURE_OPENAI_HOST",
    ..Provider::USUAL
};

pub(crate) static BEDROCK: Provider = Provider {
    names: &["bedrock"],
    keys: &[("AWS_BEARER_TOKEN_BEDROCK", Auth::Bearer)],
    endpoints: &["AWS_BEDROCK_RUNTIME_ENDPOINT"],
    dialect: |_, _| Dialect::Converse,
    connect: bedrock,
    remedy: "set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or log in with `aws`",
    ..Provider::USUAL
};

/// GitHub's own service.
pub(crate) static COPILOT: Provider = Provider {
    names: &["copilot"],
    keys: &[
        ("COPILOT_GITHUB_TOKEN", Auth::GitHubToken),
        ("GH_TOKEN", Auth::GitHubToken),
        ("GITHUB_TOKEN", Auth::GitHubToken),
    ],
    endpoints: &["TLAPS_BENCH_COPILOT_URL"],
    usual_endpoint: Some("https://api.githubcopilot.com"),
    dialect: copilot_dialect,
    connect: copilot,
    remedy: "set COPILOT_GITHUB_TOKEN, or COPILOT_PROVIDER_BASE_URL and its key",
    ..Provider::USUAL
};

/// The endpoint that Copilot's variables name in place of GitHub's.
pub(crate) static COPILOT_OWN_KEY: Provider = Provider {
    names: &["copilot_own_key"],
    keys: &[("COPILOT_PROVIDER_API_KEY", Auth::Bearer)],
    endpoints: &["COPILOT_PROVIDER_BASE_URL"],
    dialect: |environment, _| match (environment.get(COPILOT_TYPE), environment.get("COPILOT_PROVIDER_WIRE_API")) {
        (Some("anthropic"), _) => Dialect::Messages,
        (_, Some("responses")) => Dialect::Responses,
        _ => Dialect::Chat,
    },
    connect: copilot_own_key,
    ..Provider::USUAL
};
const COPILOT_TYPE: &str = "COPILOT_PROVIDER_TYPE";

pub(crate) static CURSOR: Provider = Provider {
    names: &["cursor"],
    keys: &[("CURSOR_API_KEY", |key| Auth::Cursor(CursorKey::new(key)))],
    endpoints: &["CURSOR_API_ENDPOINT"],
    usual_endpoint: Some("https://api2.cursor.sh"),
    subscription: Some(Subscription {
        endpoint: "https://api2.cursor.sh",
        variable: "TLAPS_BENCH_CURSOR_URL",
        listed_as: "cursor",
    }),
    remedy: "set CURSOR_API_KEY, or run `cursor-agent login`",
    ..Provider::USUAL
};

/// Goes by the model's prefix, or else by its family.
pub(crate) fn by_name<'a>(_: &Environment, name: &'a str) -> Result<Offer<'a>> {
    let Some((prefix, model)) = name.split_once('/') else {
        let maker = BY_PREFIX.into_iter().find(|provider| provider.family.is_some_and(|start| name.starts_with(start)));
        return Ok(Offer { provider: maker.unwrap_or(&OPENAI), model: name });
    };
    match BY_PREFIX.into_iter().find(|provider| provider.names.contains(&prefix)) {
        Some(provider) => Ok(Offer { provider, model: model.trim_start_matches("converse/") }),
        None => refuse!(
            "no provider is named {prefix:?}. Use {}/. For any OpenAI-compatible server, write openai/<model> and set \
             OPENAI_BASE_URL",
            BY_PREFIX.map(|provider| provider.names[0]).join("/, ")
        ),
    }
}

/// Adds every key that `environment` holds for any provider.
pub(crate) fn add_keys_to(secrets: &Secrets, environment: &Environment) {
    let providers = BY_PREFIX.into_iter().chain([&COPILOT, &COPILOT_OWN_KEY, &CURSOR]);
    let variables = providers.flat_map(|provider| provider.keys).map(|(variable, _)| *variable);
    variables
        .chain([AWS_SECRET, AWS_SESSION])
        .filter_map(|name| environment.get(name))
        .for_each(|key| secrets.add(key));
}

fn anthropic_key(key: String) -> Auth {
    Auth::Header("x-api-key", key)
}

fn azure_key(key: String) -> Auth {
    Auth::Header("api-key", key)
}

/// A server of the user's own may need no key.
fn by_key_or_none(
    provider: &Provider,
    environment: &Environment,
    model: &str,
    saved: Option<Saved>,
) -> Result<Upstream> {
    let has_key = provider.key(environment).is_some() || matches!(saved, Some(Saved::Key(_)));
    match provider.other_endpoint(environment) {
        Some(endpoint) if !has_key => Upstream::new(&endpoint, Auth::None),
        _ => provider.by_key_or_login(environment, model, saved),
    }
}

fn azure(provider: &Provider, environment: &Environment, _: &str, saved: Option<Saved>) -> Result<Upstream> {
    let endpoint = provider.other_endpoint(environment).context(provider.remedy)?;
    let scheme = if endpoint.contains("://") { "" } else { "https://" };
    let saved = saved.and_then(|saved| if let Saved::Key(key) = saved { Some(azure_key(key)) } else { None });
    Upstream::new(&format!("{scheme}{endpoint}"), provider.key(environment).or(saved).context(provider.remedy)?)
}

const AWS_SECRET: &str = "AWS_SECRET_ACCESS_KEY";
const AWS_SESSION: &str = "AWS_SESSION_TOKEN";

pub(crate) fn aws_region(environment: &Environment) -> Option<String> {
    let of_profile = || {
        let output = environment.command("aws").args(["configure", "get", "region"]).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    environment.first(&["AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"]).map(str::to_owned).or_else(of_profile)
}

fn bedrock(provider: &Provider, environment: &Environment, _: &str, _: Option<Saved>) -> Result<Upstream> {
    let region = aws_region(environment).context("set AWS_REGION")?;
    let endpoint =
        provider.other_endpoint(environment).unwrap_or(format!("https://bedrock-runtime.{region}.amazonaws.com"));
    let variable = |name: &str| environment.get(name).map(str::to_owned);
    let auth = match (provider.key(environment), variable("AWS_ACCESS_KEY_ID").zip(variable(AWS_SECRET))) {
        (Some(key), _) => key,
        (None, Some((id, secret))) => Auth::Aws(AwsSigner::with_keys(region, id, secret, variable(AWS_SESSION))),
        (None, None) => {
            Auth::Aws(AwsSigner::with_profile(region, environment.command("aws")).context(provider.remedy)?)
        }
    };
    Upstream::new(&endpoint, auth)
}

/// Copilot caches Claude's prompts only in Claude's own format.
fn copilot_dialect(_: &Environment, model: &str) -> Dialect {
    match model.split('-').next() {
        Some("claude") => Dialect::Messages,
        Some("gpt") => Dialect::Responses,
        _ => Dialect::Chat,
    }
}

fn copilot(provider: &Provider, environment: &Environment, model: &str, _: Option<Saved>) -> Result<Upstream> {
    let Upstream { base, auth } = provider.by_key_or_login(environment, model, None)?;
    let api_path = if copilot_dialect(environment, model) == Dialect::Messages { ANTHROPIC.api_path } else { "" };
    Upstream::new(&with_path(base.as_str(), api_path), auth)
}

fn copilot_own_key(provider: &Provider, environment: &Environment, _: &str, _: Option<Saved>) -> Result<Upstream> {
    let like = match environment.get(COPILOT_TYPE) {
        Some("anthropic") => &ANTHROPIC,
        Some("azure") => &AZURE,
        _ => provider,
    };
    let key = environment.get(provider.keys[0].0).map(|key| like.keys[0].1(key.to_owned()));
    let endpoint = environment.first(provider.endpoints).unwrap_or_default();
    Upstream::new(&with_path(endpoint, like.api_path), key.unwrap_or(Auth::None))
}
