//! What is known of a provider, and how that and the environment give its endpoint and key.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::agent::environment::Environment;
use crate::gateway::account::login::{Layout, Login};
use crate::gateway::prices::Listing;
use crate::gateway::{Auth, Dialect, Upstream};
use crate::support::files::read_json;

/// How a key is sent.
type Scheme = fn(String) -> Auth;

pub(crate) struct Provider {
    /// Its name in the table of prices, and then the other prefixes that choose it.
    pub names: &'static [&'static str],
    /// How the names of its models begin, for those that need no prefix.
    pub family: Option<&'static str>,
    /// The variables that may hold a key, each with how it is sent.
    pub keys: &'static [(&'static str, Scheme)],
    /// The variables that may name another endpoint.
    pub endpoints: &'static [&'static str],
    pub usual_endpoint: Option<&'static str>,
    /// What its API has after the endpoint, whether or not the user writes it.
    pub api_path: &'static str,
    pub subscription: Option<Subscription>,
    pub dialect: fn(&Environment, &str) -> Dialect,
    pub connect: fn(&Self, &Environment, &str, Option<Saved>) -> Result<Upstream>,
    /// What to do when there is no key.
    pub remedy: &'static str,
}

/// The one place that a login may be sent to.
pub(crate) struct Subscription {
    pub endpoint: &'static str,
    /// Replaces that, for a test.
    pub variable: &'static str,
    /// Its name in the table of prices.
    pub listed_as: &'static str,
}

/// What an agent CLI has saved, or takes from a variable of its own.
pub(crate) enum Saved {
    Key(String),
    Login(Auth),
}

/// A model at its provider.
pub(crate) struct Offer<'a> {
    pub provider: &'static Provider,
    /// As the provider names it.
    pub model: &'a str,
}

/// What an agent is told about its model.
#[derive(Clone)]
pub(crate) struct Route {
    pub provider: &'static Provider,
    /// As the provider names it.
    pub model: String,
    pub dialect: Dialect,
    pub is_subscription: bool,
    pub listing: Listing,
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Provider {
    /// For the fields that most have in common.
    pub(super) const USUAL: Self = Self {
        names: &[],
        family: None,
        keys: &[],
        endpoints: &[],
        usual_endpoint: None,
        api_path: "",
        subscription: None,
        dialect: |_, _| Dialect::Chat,
        connect: Self::by_key_or_login,
        remedy: "",
    };

    pub(super) fn key(&self, environment: &Environment) -> Option<Auth> {
        self.keys.iter().find_map(|(variable, send)| Some(send(environment.get(variable)?.to_owned())))
    }

    fn with_api_path(&self, endpoint: &str) -> String {
        with_path(endpoint, self.api_path)
    }

    /// The endpoint that the user has named, unless it is the usual one.
    pub(super) fn other_endpoint(&self, environment: &Environment) -> Option<String> {
        let usual = self.usual_endpoint.map(|endpoint| self.with_api_path(endpoint));
        let named = environment.first(self.endpoints).map(|endpoint| self.with_api_path(endpoint));
        named.filter(|named| Some(named) != usual.as_ref())
    }

    pub(super) fn by_key_or_login(&self, environment: &Environment, _: &str, saved: Option<Saved>) -> Result<Upstream> {
        let other = self.other_endpoint(environment);
        let key = match (self.key(environment), saved, &self.subscription) {
            (Some(key), ..) => key,
            (None, Some(Saved::Key(key)), _) => self.keys[0].1(key),
            (None, Some(Saved::Login(login)), Some(subscription)) => {
                ensure!(
                    other.is_none(),
                    "a login goes only to {}. Set {} for the other endpoint, or unset {}",
                    subscription.endpoint,
                    self.keys[0].0,
                    self.endpoints.join(" and ")
                );
                let endpoint = environment.get(subscription.variable).unwrap_or(subscription.endpoint);
                return Upstream::new(&self.with_api_path(endpoint), login);
            }
            (None, ..) => anyhow::bail!(self.remedy),
        };
        let usual = self.usual_endpoint.map(|endpoint| self.with_api_path(endpoint));
        Upstream::new(&other.or(usual).context(self.remedy)?, key)
    }
}

/// Adds as much of `path` as `endpoint` does not end in.
pub(super) fn with_path(endpoint: &str, path: &str) -> String {
    let (address, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
    let address = address.trim_end_matches('/');
    let borders = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
    let written = borders.filter(|at| address.ends_with(&path[..*at])).max().unwrap_or(0);
    format!("{address}{}{query}", &path[written..])
}

pub(crate) fn saved_text(file: &Path, pointer: &str) -> Option<String> {
    Some(read_json::<Value>(file).ok()?.pointer(pointer)?.as_str()?.to_owned()).filter(|text| !text.is_empty())
}

pub(crate) fn saved_login(environment: &Environment, file: &Path, layout: Layout) -> Option<Saved> {
    let login = Login::saved(file, layout, environment.get("TLAPS_BENCH_LOGIN_URL"))?;
    Some(Saved::Login(Auth::Login(login)))
}
