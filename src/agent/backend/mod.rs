//! The backends. Each is described in a file of its own, and nothing else tells them apart.

mod description;
mod launcher;

mod built_in;
mod claude_code;
mod codex;
mod command;
mod copilot;
mod cursor;
mod pi;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use self::description::{Description, Entry, Kind, Program, Source};
pub(crate) use self::launcher::{ANSWER, Launcher};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Backend {
    #[default]
    Codex,
    CodexSingleTurn,
    ClaudeCode,
    Cursor,
    Copilot,
    CopilotOneshot,
    Litellm,
    LitellmOneshot,
    Pi,
    Reference,
    Command,
    Baseline,
}

impl fmt::Display for Backend {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Backend {
    pub(crate) const ALL: [Self; 12] = [
        Self::Codex,
        Self::CodexSingleTurn,
        Self::ClaudeCode,
        Self::Cursor,
        Self::Copilot,
        Self::CopilotOneshot,
        Self::Litellm,
        Self::LitellmOneshot,
        Self::Pi,
        Self::Reference,
        Self::Command,
        Self::Baseline,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::CodexSingleTurn => "codex_single_turn",
            Self::ClaudeCode => "claude_code",
            Self::Cursor => "cursor",
            Self::Copilot => "copilot",
            Self::CopilotOneshot => "copilot_oneshot",
            Self::Litellm => "litellm",
            Self::LitellmOneshot => "litellm_oneshot",
            Self::Pi => "pi",
            Self::Reference => "reference",
            Self::Command => "command",
            Self::Baseline => "baseline",
        }
    }

    pub(super) fn description(self) -> Description {
        match self {
            Self::Codex => codex::AGENT,
            Self::CodexSingleTurn => codex::SINGLE_TURN,
            Self::ClaudeCode => claude_code::AGENT,
            Self::Cursor => cursor::AGENT,
            Self::Copilot => copilot::AGENT,
            Self::CopilotOneshot => copilot::ONE_SHOT,
            Self::Litellm => built_in::AGENT,
            Self::LitellmOneshot => built_in::ONE_SHOT,
            Self::Pi => pi::AGENT,
            Self::Command => command::AGENT,
            Self::Reference => Description { kind: Kind::Reference, ..Description::USUAL },
            Self::Baseline => Description { kind: Kind::Search, ..Description::USUAL },
        }
    }

    /// The effort that it is started with, when `chosen` was asked for.
    pub(crate) fn effort(self, chosen: Option<&str>) -> Option<&str> {
        chosen.or(self.description().default_effort)
    }

    pub(crate) fn default_model(self) -> Option<&'static str> {
        self.description().default_model
    }

    pub(crate) fn five_hour_quota(self) -> f64 {
        self.description().five_hour_quota
    }

    /// Answers once, with the whole module, and has no tools.
    pub(crate) fn is_one_shot(self) -> bool {
        self.description().kind == Kind::OneShot
    }

    /// Works in a sandbox, and could do better on a second try.
    pub(crate) fn is_launched(self) -> bool {
        !matches!(self.description().kind, Kind::Reference | Kind::Search)
    }

    /// Can take up the file that an earlier launch left.
    pub(crate) fn can_go_on(self) -> bool {
        self.is_launched() && !self.is_one_shot()
    }

    /// The gateway cannot read its traffic.
    pub(crate) fn is_opaque(self) -> bool {
        self.description().is_opaque()
    }
}
