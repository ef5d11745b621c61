//! How a launch of an agent ended, and whose doing that was.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::support::json_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// The work is graded as it stands.
    Model,
    Provider,
    /// The machine, the user or this program.
    Machine,
    Unknown,
}

/// The names are stable: results and journals hold them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Finished,
    Crashed,
    /// The agent dropped its last request, and the provider had not kept it waiting long.
    HungUp,
    Timeout,
    MemoryLimit,
    ProcessLimit,
    DiskLimit,
    OutputLimit,
    CostLimit,
    TokenLimit,
    TurnLimit,
    ContextLimit,
    /// The model's last answer was cut off at the most tokens that one may have.
    AnswerLimit,
    MalformedCall,
    Moderation,

    Outage,
    RateLimit,
    Quota,
    BadKey,
    /// An unknown model or option, which every other task would run into too.
    Rejected,

    Interrupted,
    RunnerKilled,
    AgentKilled,
    MaxCost,
    /// It has had its share of `--max-cost`, and goes on once the other tasks have had theirs.
    SetAside,
    MachineFault,

    Unknown,
}

impl Cause {
    pub(crate) fn owner(self) -> Owner {
        use Cause::*;
        match self {
            Finished | Crashed | HungUp | Timeout | MemoryLimit | ProcessLimit | DiskLimit | OutputLimit
            | ContextLimit | AnswerLimit | MalformedCall | Moderation => Owner::Model,
            CostLimit | TokenLimit | TurnLimit => Owner::Model,
            Outage | RateLimit | Quota | BadKey | Rejected => Owner::Provider,
            Interrupted | RunnerKilled | AgentKilled | MaxCost | SetAside | MachineFault => Owner::Machine,
            Unknown => Owner::Unknown,
        }
    }

    /// The agent was ended at one of the run's limits.
    pub(crate) fn is_limit(self) -> bool {
        matches!(self, Self::Timeout | Self::MemoryLimit | Self::ProcessLimit | Self::DiskLimit | Self::OutputLimit)
            || matches!(self, Self::CostLimit | Self::TokenLimit | Self::TurnLimit)
    }

    /// The provider would not answer, or not in full, for something that is in the conversation.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(self, Self::ContextLimit | Self::AnswerLimit | Self::MalformedCall | Self::Moderation)
    }

    /// Whether the same thing may well work a little later.
    pub(crate) fn may_pass(self) -> bool {
        matches!(self, Self::Outage | Self::RateLimit | Self::AgentKilled | Self::Unknown)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub(crate) cause: Cause,
    /// What the provider or the tool said.
    pub(crate) detail: Option<String>,
    /// The time until a quota is renewed, where the provider says.
    pub(crate) renewal_secs: Option<u64>,
}

impl Ending {
    pub(crate) fn new(cause: Cause, detail: impl AsRef<str>) -> Self {
        // It is shown on terminals, and comes from outside.
        Self { detail: Some(detail.as_ref().replace(char::is_control, " ")), ..cause.into() }
    }

    /// Names the URL that was tried.
    pub(crate) fn at(self, url: &str) -> Self {
        Self { detail: self.detail.map(|detail| format!("{url}: {detail}")), ..self }
    }

    pub(crate) fn is_the_models(&self) -> bool {
        self.cause.owner() == Owner::Model
    }

    pub(crate) fn renewal(&self) -> Option<Duration> {
        self.renewal_secs.map(Duration::from_secs)
    }
}

impl From<Cause> for Ending {
    fn from(cause: Cause) -> Self {
        Self { cause, detail: None, renewal_secs: None }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::Outage => out.write_str("the provider is out of service"),
            Cause::RateLimit => out.write_str("the provider's rate limit holds"),
            Cause::Quota => out.write_str("the quota is used up"),
            Cause::BadKey => out.write_str("the provider refuses the key or login"),
            Cause::Rejected => out.write_str("the provider rejects the request"),
            Cause::Interrupted => out.write_str("the run was interrupted"),
            Cause::RunnerKilled => out.write_str("the runner was killed"),
            Cause::AgentKilled => out.write_str("the agent was killed from outside"),
            Cause::MaxCost => out.write_str("the run has reached --max-cost"),
            Cause::SetAside => out.write_str("the task has had its share of --max-cost"),
            Cause::MachineFault => out.write_str("this machine cannot go on"),
            Cause::Unknown => out.write_str("an error of unknown cause"),
            models => write!(out, "agent stopped: {}", json_name(&models)),
        }?;
        self.detail.iter().try_for_each(|detail| write!(out, ": {detail}"))
    }
}

impl std::error::Error for Ending {}
