//! What the user has chosen for every request to the model, whatever the agent asks for.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::format::Dialect;
use super::policy::{Admitted, admit};
use crate::support::digest::canonical_json;

/// They are the agent's, or the meter depends on them.
const RESERVED: [&str; 9] =
    ["model", "messages", "input", "instructions", "system", "tools", "toolConfig", "stream", "stream_options"];

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sampling {
    pub(crate) temperature: Option<f64>,
    pub(crate) top_p: Option<f64>,
    /// A JSON merge patch, in which null removes a field.
    pub(crate) request_extra: Option<Map<String, Value>>,
}

impl Sampling {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The same, however it was typed.
    pub(crate) fn extra_as_text(&self) -> Option<String> {
        self.request_extra.as_ref().map(|extra| String::from_utf8_lossy(&canonical_json(extra)).into_owned())
    }

    pub(crate) fn parse_extra(text: &str) -> Result<Map<String, Value>, String> {
        let extra: Map<String, Value> = serde_json::from_str(text)
            .map_err(|error| format!("{error}; write a JSON object, such as '{{\"seed\": 1}}'"))?;
        match extra.keys().find(|name| RESERVED.iter().any(|reserved| name.eq_ignore_ascii_case(reserved))) {
            Some(name) => Err(format!("{name:?} is the agent's to set; leave it out")),
            None => Ok(extra),
        }
    }

    /// What an agent may not ask for, the user may not add.
    pub(crate) fn check(&self, dialect: Dialect) -> Result<(), String> {
        let mut body = json!({"model": ""});
        self.apply(&mut body, dialect);
        admit(&format!("/v1/{}", dialect.path()), body.to_string().as_bytes(), Some("")).map(drop)
    }

    pub(super) fn apply(&self, body: &mut Value, dialect: Dialect) {
        for (name, converse_name, value) in
            [("temperature", "temperature", self.temperature), ("top_p", "topP", self.top_p)]
        {
            let patch = match (value, dialect) {
                (None, _) => continue,
                (_, Dialect::Converse) => json!({"inferenceConfig": {converse_name: value}}),
                _ => json!({name: value}),
            };
            json_patch::merge(body, &patch);
        }
        if let Some(extra) = &self.request_extra {
            json_patch::merge(body, &json!(extra));
        }
    }
}

pub struct Effort {
    pub(crate) level: String,
    /// The agent has been told, and puts it in its provider's words itself.
    pub(crate) is_known_to_the_agent: bool,
}

impl Effort {
    /// A CLI leaves it out for a model that it does not know, which Anthropic's and Bedrock's never are.
    pub(super) fn is_due(&self, request: &Admitted) -> bool {
        let is_open_to_any_model = matches!(request.dialect, Dialect::Responses | Dialect::Chat);
        !self.is_known_to_the_agent || (is_open_to_any_model && request.effort().is_none() && self.level != "off")
    }
}

pub(crate) fn ask_for_effort(body: &mut Value, dialect: Dialect, level: &str) {
    let adaptive = json!({"thinking": {"type": "adaptive", "budget_tokens": null}, "output_config": {"effort": level}});
    let patch = match dialect {
        Dialect::Responses => json!({"reasoning": {"effort": level}}),
        Dialect::Chat => json!({"reasoning_effort": level}),
        Dialect::Messages => adaptive,
        Dialect::Converse => json!({"additionalModelRequestFields": adaptive}),
    };
    json_patch::merge(body, &patch);
}
