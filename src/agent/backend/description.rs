//! All that there is to say about one backend.

use anyhow::Result;
use serde_json::Value;

use super::launcher::Launcher;
use crate::agent::environment::Environment;
use crate::agent::provider::{Offer, Provider, Route, Saved, table};
use crate::gateway::Dialect;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// Works on the task file, with tools.
    Agent,
    /// Answers once, with the whole module, and has no tools.
    OneShot,
    /// The user's own program, which may or may not use a model.
    Command,
    /// Hands in proofs that exist already.
    Reference,
    Search,
}

pub(crate) struct Program {
    pub command: &'static str,
    pub source: Source,
}

pub(crate) enum Source {
    /// At the version that was tested.
    Npm { package: &'static str, version: &'static str },
    /// A shell command that installs a folder with an `index.js`.
    Installer(&'static str),
}

/// In a transcript.
pub(crate) struct Entry {
    pub heading: &'static str,
    pub text: String,
}

impl Entry {
    pub(crate) fn new(heading: &'static str, text: String) -> Self {
        Self { heading, text }
    }
}

pub(crate) struct Description {
    pub kind: Kind,
    pub default_model: Option<&'static str>,
    pub default_effort: Option<&'static str>,
    pub program: Option<Program>,
    /// In the workspace.
    pub skills_folder: &'static str,
    /// The share of a subscription's five hours, in percent, at which a run waits.
    pub five_hour_quota: f64,
    pub provider: for<'a> fn(&Environment, &'a str) -> Result<Offer<'a>>,
    /// Set if it speaks no other.
    pub dialect: Option<Dialect>,
    pub saved: fn(&Environment, &Provider) -> Option<Saved>,
    /// It does not always ask for its prompts to be cached, so the gateway does.
    pub needs_cache_marks: bool,
    /// It is told the size of the context, and keeps within it.
    pub takes_context_window: bool,
    /// Set if the gateway cannot read its traffic. Gives the transcript of each event that it prints.
    pub own_transcript: Option<fn(&Value) -> Vec<Entry>>,
    /// Adds its arguments, variables and settings files. It gets the prompt on its standard input.
    pub start: fn(&mut Launcher, &Route) -> Result<()>,
}

impl Description {
    /// For the fields that most have in common.
    pub(super) const USUAL: Self = Self {
        kind: Kind::Agent,
        default_model: None,
        default_effort: None,
        program: None,
        skills_folder: ".agents/skills",
        five_hour_quota: 95.0,
        provider: table::by_name,
        dialect: None,
        saved: |_, _| None,
        needs_cache_marks: false,
        takes_context_window: false,
        own_transcript: None,
        start: |_, _| Ok(()),
    };

    /// The gateway passes its traffic on unread.
    pub(crate) fn is_opaque(&self) -> bool {
        self.own_transcript.is_some()
    }
}
