//! From the options and the environment to all that the gateway and the agent must be told.

use anyhow::{Context, Result, bail};

use super::backend::{Backend, Description, Kind};
use super::environment::Environment;
use super::install::{self, Installed};
use super::options::Options;
use super::provider::{Offer, Provider, Route, Saved, table};
use crate::gateway::prices::{Listing, Price};
use crate::gateway::{Auth, Dialect, Effort, Secrets, Settings};
use crate::support::UsageError;

/// The credentials and the program of a backend. They are the likeliest to be missing, so they come first.
pub(crate) struct Credentials {
    pub(super) route: Option<Route>,
    pub(super) settings: Settings,
    pub(super) program: Option<Installed>,
}

impl Credentials {
    pub(crate) fn find(options: &Options) -> Result<Self> {
        Self::look_up(options, &Environment::of_process(), true)
    }

    /// Whether [`Self::find`] would succeed. Fetches nothing.
    pub(crate) fn check(options: &Options) -> Result<()> {
        Self::look_up(options, &Environment::of_process(), false).map(drop)
    }

    fn look_up(options: &Options, environment: &Environment, may_fetch: bool) -> Result<Self> {
        let mut settings = Settings {
            max_cost: options.max_cost,
            max_output_tokens: options.max_output_tokens,
            allowed_hosts: options.allow_host.clone(),
            ..Default::default()
        };
        // A mount or an agent's command may bring in a key that the run itself does not use.
        table::add_keys_to(&settings.secrets, environment);
        let route = options.model().map(|name| connect(options, environment, name, &mut settings)).transpose()?;
        Ok(Self { route, settings, program: install::find(options.backend, environment, may_fetch)? })
    }

    /// What a run would be charged by. Needs no key.
    pub(crate) fn price_for(options: &Options) -> Option<Price> {
        let (environment, description) = (Environment::of_process(), options.backend.description());
        let Offer { provider, model } = (description.provider)(&environment, options.model()?).ok()?;
        let listed = || listing(provider, false, &environment, without_suffix(model)).price;
        options.price.clone().or_else(listed).filter(|_| !description.is_opaque())
    }

    /// Every key and login that a run of `backend` could be given here.
    pub(crate) fn secrets_at_hand(backend: Backend) -> Secrets {
        let (secrets, environment, description) =
            (Secrets::default(), Environment::of_process(), backend.description());
        table::add_keys_to(&secrets, &environment);
        for provider in [&table::OPENAI, &table::ANTHROPIC] {
            match (description.saved)(&environment, provider) {
                Some(Saved::Key(key)) => secrets.add(&key),
                Some(Saved::Login(login)) => login.add_secrets_to(&secrets),
                None => {}
            }
        }
        secrets
    }
}

/// Fills in the gateway's side of `settings`.
fn connect(options: &Options, environment: &Environment, name: &str, settings: &mut Settings) -> Result<Route> {
    let description = options.backend.description();
    let Offer { provider, model } = (description.provider)(environment, name)?;
    let asked_for = without_suffix(model);
    if options.replay.is_none() {
        let upstream = (provider.connect)(provider, environment, model, (description.saved)(environment, provider))
            .with_context(|| format!("--backend {} has no credentials for its model", options.backend))?;
        upstream.add_secrets_to(&settings.secrets);
        settings.upstream = Some(upstream);
    }
    let auth = settings.upstream.as_ref().map(|upstream| &upstream.auth);
    let is_subscription = matches!(auth, Some(Auth::Login(_) | Auth::ClaudeToken(_)));
    let route = Route {
        provider,
        model: model.to_owned(),
        dialect: description.dialect.unwrap_or_else(|| (provider.dialect)(environment, model)),
        is_subscription,
        listing: listing(provider, is_subscription, environment, asked_for),
    };
    settings.is_cursor = description.is_opaque();
    if !description.is_opaque() {
        settings.model = Some(asked_for.to_owned());
        settings.price = price(options, &route)?;
        settings.context_window = options.context_window.or(route.listing.window);
        settings.marks_cache = marks_cache(&description, &route);
        let is_known_to_the_agent = description.kind != Kind::Command;
        settings.effort = options.reasoning_effort.clone().map(|level| Effort { level, is_known_to_the_agent });
        settings.sampling = options.experiment.sampling.clone();
        settings.sampling.check(route.dialect).map_err(|why| UsageError(format!("--request-extra: {why}")))?;
    }
    Ok(route)
}

/// Claude Code takes a suffix such as `[1m]`, and leaves it out of its requests.
fn without_suffix(model: &str) -> &str {
    model.split('[').next().unwrap_or(model)
}

fn listing(provider: &Provider, is_subscription: bool, environment: &Environment, model: &str) -> Listing {
    let subscription = provider.subscription.as_ref().filter(|_| is_subscription).map(|plan| plan.listed_as);
    let region = (*provider == table::BEDROCK).then(|| table::aws_region(environment)).flatten();
    let in_region = region.map(|region| format!("bedrock/{region}"));
    let names: Vec<&str> =
        [subscription, in_region.as_deref(), Some(provider.names[0])].into_iter().flatten().collect();
    Listing::of(&names, model)
}

fn price(options: &Options, route: &Route) -> Result<Option<Price>> {
    let price = options.price.clone().or_else(|| route.listing.price.clone());
    let is_capped = options.max_cost.is_some() || options.experiment.has_budget_in_dollars;
    if price.is_none() && (is_capped || !(options.allow_unpriced_model || options.replay.is_some())) {
        let leave_blank = if is_capped { "" } else { ", or pass --allow-unpriced-model to leave its cost blank" };
        bail!("no price is known for the model {}. Give one with --price INPUT,OUTPUT{leave_blank}", route.model);
    }
    Ok(price)
}

/// Other models cache unasked, and may refuse a mark.
fn marks_cache(description: &Description, route: &Route) -> bool {
    let is_claude = route.model.contains("claude");
    description.needs_cache_marks
        && match route.dialect {
            Dialect::Messages => true,
            Dialect::Chat => is_claude,
            Dialect::Converse if route.listing.price.is_none() => is_claude,
            Dialect::Converse => route.listing.caches && (is_claude || route.model.contains("nova")),
            Dialect::Responses => false,
        }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::files::write_json;

    /// The endpoint, the kind of credential and the dialect, or the error. `variables` are `NAME=value` words.
    fn looked_up(backend: Backend, model: Option<&str>, variables: &str) -> String {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let environment = pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        let options =
            Options { backend, model: model.map(str::to_owned), allow_unpriced_model: true, ..Default::default() };
        let mut settings = Settings::default();
        let route = match connect(&options, &environment, options.model().unwrap(), &mut settings) {
            Ok(route) => route,
            Err(error) => return format!("{error:#}"),
        };
        let upstream = settings.upstream.unwrap();
        let auth = match upstream.auth {
            Auth::None => "none".to_owned(),
            Auth::Bearer(key) => format!("bearer:{key}"),
            Auth::Header(name, key) => format!("{name}:{key}"),
            Auth::GitHubToken(key) => format!("github:{key}"),
            Auth::ClaudeToken(_) | Auth::Login(_) => "login".into(),
            Auth::Aws(_) => "aws".into(),
            Auth::Cursor(_) => "cursor".into(),
        };
        let retired = if route.listing.is_retired() { " retired" } else { "" };
        format!("{} {auth} {:?}{retired}", upstream.base, route.dialect)
    }

    #[test]
    fn a_models_name_chooses_its_provider() {
        let table = [
            ("m", "OPENAI_API_KEY=k", "https://api.openai.com/v1 bearer:k Responses"),
            (
                "m",
                "OPENAI_API_KEY=k OPENAI_BASE_URL=https://api.openai.com/v1/",
                "https://api.openai.com/v1 bearer:k Responses",
            ),
            ("hosted_vllm/a/b", "OPENAI_API_BASE=http://node:1/v1 OPENAI_API_KEY=", "http://node:1/v1 none Chat"),
            ("claude-x", "ANTHROPIC_API_KEY=k", "https://api.anthropic.com/v1 x-api-key:k Messages"),
            ("anthropic/m", "ANTHROPIC_AUTH_TOKEN=k ANTHROPIC_BASE_URL=http://p/v1/", "http://p/v1 bearer:k Messages"),
            ("gemini-x", "GOOGLE_API_KEY=k", "https://generativelanguage.googleapis.com/v1beta/openai bearer:k Chat"),
            ("deepseek/m", "DEEPSEEK_API_KEY=k", "https://api.deepseek.com/ bearer:k Chat"),
            ("azure/m", "AZURE_API_KEY=k AZURE_OPENAI_HOST=h", "https://h/openai/v1 api-key:k Responses"),
            (
                "azure/m",
                "AZURE_AD_TOKEN=k AZURE_API_BASE=http://h/openai/?v=1",
                "http://h/openai/v1?v=1 bearer:k Responses",
            ),
            (
                "bedrock/converse/m",
                "AWS_REGION=r AWS_ACCESS_KEY_ID=i AWS_SECRET_ACCESS_KEY=k",
                "https://bedrock-runtime.r.amazonaws.com/ aws Converse",
            ),
        ];
        for (model, variables, expected) in table {
            assert_eq!(looked_up(Backend::Litellm, Some(model), variables), expected);
        }
        for (model, remedy) in [("m", "OPENAI_API_KEY"), ("azure/m", "AZURE_API_BASE"), ("groq/m", "openai/<model>")] {
            assert!(looked_up(Backend::Litellm, Some(model), "").contains(remedy), "{model}");
        }
    }

    #[test]
    fn each_cli_has_its_own_providers() {
        let own_key = "COPILOT_PROVIDER_BASE_URL=http://p COPILOT_PROVIDER_API_KEY=k GH_TOKEN=t";
        let table = [
            (Backend::Codex, "OPENAI_BASE_URL=http://p", "http://p/ none Responses"),
            (Backend::Codex, "AZURE_API_KEY=k AZURE_OPENAI_HOST=h", "https://h/openai/v1 api-key:k Responses"),
            (Backend::Copilot, "GH_TOKEN=t", "https://api.githubcopilot.com/v1 github:t Messages"),
            (Backend::Copilot, own_key, "http://p/ bearer:k Chat"),
            (
                Backend::Copilot,
                &format!("{own_key} COPILOT_PROVIDER_TYPE=anthropic"),
                "http://p/v1 x-api-key:k Messages",
            ),
            (Backend::Cursor, "CURSOR_API_KEY=k", "https://api2.cursor.sh/ cursor Chat"),
        ];
        for (backend, variables, expected) in table {
            assert_eq!(looked_up(backend, None, variables), expected);
        }
    }

    /// A home folder with a login for each CLI, as the variable that names it.
    fn logged_in(home: &std::path::Path, codex_mode: Option<&str>) -> String {
        let pi = json!({"access": "a", "refresh": "r"});
        let files = [
            (
                ".codex/auth.json",
                json!({"auth_mode": codex_mode, "OPENAI_API_KEY": "k", "tokens": {"access_token": "a"}}),
            ),
            (".claude/.credentials.json", json!({"claudeAiOauth": {"accessToken": "a"}})),
            (".pi/agent/auth.json", json!({"anthropic": pi, "openai-codex": pi})),
            (".config/cursor/auth.json", json!({"accessToken": "a"})),
        ];
        files.iter().for_each(|(name, content)| write_json(&home.join(name), content).unwrap());
        format!("HOME={}", home.display())
    }

    #[test]
    fn codex_goes_by_the_mode_that_it_saved() {
        let home = tempfile::tempdir().unwrap();
        for (mode, auth) in [(Some("chatgpt"), "codex login"), (Some("apikey"), "v1 bearer:k"), (None, "v1 bearer:k")] {
            assert!(looked_up(Backend::Codex, None, &logged_in(home.path(), mode)).contains(auth), "{mode:?}");
        }
    }

    #[test]
    fn a_login_goes_only_to_its_own_provider() {
        let home = tempfile::tempdir().unwrap();
        let home = logged_in(home.path(), Some("chatgpt"));
        let elsewhere = "OPENAI_BASE_URL=http://p ANTHROPIC_BASE_URL=http://p CURSOR_API_ENDPOINT=http://p";
        let table = [
            (Backend::ClaudeCode, None, "", "a login goes only to https://api.anthropic.com"),
            (Backend::ClaudeCode, None, "CLAUDE_CODE_OAUTH_TOKEN=t", "a login goes only to"),
            (Backend::Pi, Some("claude-x"), "", "a login goes only to"),
            (Backend::Cursor, None, "", "a login goes only to https://api2.cursor.sh"),
            (Backend::Codex, None, "", "http://p/ none"),
            (Backend::Pi, None, "", "http://p/ none"),
        ];
        for (backend, model, more, expected) in table {
            assert!(looked_up(backend, model, &format!("{home} {more}")).contains(" login "), "{backend}");
            let found = looked_up(backend, model, &format!("{home} {more} {elsewhere}"));
            assert!(found.contains(expected), "{backend}: {found}");
        }
        assert!(looked_up(Backend::Litellm, None, &home).contains("no credentials"));
    }

    #[test]
    fn no_default_model_is_retired_by_key_or_by_login() {
        let home = tempfile::tempdir().unwrap();
        let home = logged_in(home.path(), Some("chatgpt"));
        assert!(looked_up(Backend::Codex, Some("gpt-5.5"), &home).ends_with("retired"));
        assert!(looked_up(Backend::Copilot, Some("claude-opus-4.8"), "GH_TOKEN=t").ends_with("retired"));
        for backend in Backend::ALL.into_iter().filter(|backend| backend.default_model().is_some()) {
            for variables in [home.as_str(), "OPENAI_API_KEY=k ANTHROPIC_API_KEY=k GH_TOKEN=t"] {
                assert!(!looked_up(backend, None, variables).ends_with("retired"), "{backend}");
            }
        }
    }
}
