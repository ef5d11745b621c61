//! The shape of a model API's requests and answers.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Dialect {
    Responses,
    Chat,
    Messages,
    Converse,
}

impl Dialect {
    /// Below `/v1/` at the gateway, and below the base URL at the provider.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Responses => "responses",
            Self::Chat => "chat/completions",
            Self::Messages => "messages",
            Self::Converse => "converse",
        }
    }

    pub(crate) fn at(path: &str) -> Option<Self> {
        [Self::Responses, Self::Chat, Self::Messages, Self::Converse].into_iter().find(|known| known.path() == path)
    }

    /// The field of a request that holds the conversation.
    pub(crate) fn history_field(self) -> &'static str {
        if self == Self::Responses { "input" } else { "messages" }
    }
}
