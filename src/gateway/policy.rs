//! Which model requests may leave: the run's model, on an inference path, with nothing that makes
//! the provider search, fetch or run code. The human proofs are public.

use serde_json::{Value, json};

use super::{Dialect, Settings};
use crate::support::excerpt;

/// Options that switch on search, remote tools, other models or stored prompts at some provider.
const REMOTE_OPTIONS: [&str; 15] = [
    "web_search_options",
    "search_parameters",
    "enable_search",
    "plugins",
    "mcp_servers",
    "container",
    "data_sources",
    "extra_body",
    "google",
    "models",
    "fallbacks",
    "prompt",
    "conversation",
    "background",
    "promptVariables",
];

pub struct Admitted {
    pub dialect: Dialect,
    /// Below the provider's base URL.
    pub path: &'static str,
    /// Counting tokens is free, and is no answer from the model.
    pub is_inference: bool,
    /// Sent as parsed, so that the provider cannot read a repeated key differently than we did.
    pub body: Value,
}

impl Admitted {
    /// How hard the request asks the model to think.
    pub fn effort(&self) -> Option<String> {
        let options = self.body.get("additionalModelRequestFields").unwrap_or(&self.body);
        let places = ["/reasoning/effort", "/reasoning_effort", "/output_config/effort"];
        let named = places.iter().find_map(|place| options.pointer(place)?.as_str());
        let budget = || Some(format!("{} tokens", options.pointer("/thinking/budget_tokens")?.as_u64()?));
        named.map(|effort| excerpt(effort, 40)).or_else(budget)
    }
}

pub fn admit(path: &str, body: &[u8], settings: &Settings) -> Result<Admitted, String> {
    let model = settings.model.as_deref().ok_or("this run has no model; give it one with --model")?;
    let dialects = [Dialect::Responses, Dialect::Chat, Dialect::Messages, Dialect::Converse]
        .map(|dialect| (dialect.path(), dialect));
    let mut paths = dialects
        .into_iter()
        .chain([("responses/compact", Dialect::Responses), ("messages/count_tokens", Dialect::Messages)]);
    let (path, dialect) =
        paths.find(|(known, _)| path.strip_prefix("/v1/") == Some(known)).ok_or("only inference paths are allowed")?;
    let mut body: Value =
        serde_json::from_slice(body).map_err(|error| format!("the body must be uncompressed JSON: {error}"))?;
    let options = body.as_object().ok_or("the body must be a JSON object")?;
    // Converse names the model in its URL, which is ours to write.
    if dialect != Dialect::Converse && body["model"] != model {
        return Err(format!("only the model {model} is allowed, not {}", body["model"]));
    }
    // Some servers match names in any letter case.
    let is_disguised = |name: &str| dialect != Dialect::Converse && name != name.to_lowercase();
    if let Some((name, _)) = options.iter().find(|(name, value)| {
        is_disguised(name)
            || (REMOTE_OPTIONS.contains(&name.as_str()) && !matches!(value, Value::Null | Value::Bool(false)))
    }) {
        return Err(format!("the option {name} is not allowed"));
    }
    inspect(&body)?;
    // These buy speed at a price that the meter does not know.
    body.as_object_mut().expect("checked above").retain(|name, _| !matches!(name.as_str(), "service_tier" | "speed"));
    let is_inference = path != "messages/count_tokens";
    if dialect == Dialect::Chat && body["stream"] == true {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(limit) = settings.max_output_tokens.filter(|_| path == dialect.path()) {
        limit_output(&mut body, dialect, limit);
    }
    Ok(Admitted { dialect, path, is_inference, body })
}

/// Tools can be declared at any depth: in a namespace, or by an item of the conversation.
fn inspect(value: &Value) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter().try_for_each(inspect),
        Value::Object(fields) => fields.iter().try_for_each(|(name, value)| match (name.as_str(), value) {
            // Schemas and the arguments of a call are the agent's own data.
            ("parameters" | "input_schema" | "inputSchema" | "schema", _) => Ok(()),
            ("input", Value::Object(_)) if fields.contains_key("name") && !fields.contains_key("model") => Ok(()),
            ("tools" | "additional_tools", Value::Array(tools)) => tools.iter().try_for_each(inspect_tool),
            ("definition", Value::Object(_)) => inspect_tool(value),
            ("url" | "file_url" | "image_url" | "uri" | "file_uri" | "file_data", Value::String(address))
                if !address.starts_with("data:") && address.contains("://") =>
            {
                Err("the provider may not be asked to fetch a URL".into())
            }
            _ => inspect(value),
        }),
        _ => Ok(()),
    }
}

fn inspect_tool(tool: &Value) -> Result<(), String> {
    if !runs_in_the_sandbox(tool) {
        return Err(format!("the tool {} runs at the provider, and is not allowed", tool.get("type").unwrap_or(tool)));
    }
    inspect(tool)
}

fn runs_in_the_sandbox(tool: &Value) -> bool {
    match tool["type"].as_str() {
        Some("function" | "custom" | "namespace" | "local_shell" | "apply_patch") => true,
        Some("tool_search") => tool["execution"] == "client",
        Some(kind) => kind.starts_with("bash_") || kind.starts_with("text_editor_"),
        None => {
            tool.get("input_schema").is_some()
                || tool.as_object().is_some_and(|tool| tool.keys().all(|key| key == "toolSpec" || key == "cachePoint"))
        }
    }
}

fn limit_output(body: &mut Value, dialect: Dialect, limit: u64) {
    match dialect {
        Dialect::Responses => body["max_output_tokens"] = limit.into(),
        Dialect::Chat if body.get("max_completion_tokens").is_some() => body["max_completion_tokens"] = limit.into(),
        Dialect::Chat | Dialect::Messages => body["max_tokens"] = limit.into(),
        Dialect::Converse => body["inferenceConfig"] = json!({"maxTokens": limit}),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(path: &str, body: &str) -> Result<Value, String> {
        admit(path, body.as_bytes(), &Settings { model: Some("m".into()), ..Settings::default() })
            .map(|admitted| admitted.body)
    }

    #[test]
    fn whatever_reaches_beyond_the_model_is_refused() {
        let bodies = [
            r#"{"model":"other"}"#,
            r#"{"model":"m","model":"other"}"#,
            r#"{"model":"m","Model":"other"}"#,
            r#"{"model":"m","web_search_options":{}}"#,
            r#"{"model":"m","mcp_servers":[]}"#,
            r#"{"model":"m","tools":[{"type":"web_search"}]}"#,
            r#"{"model":"m","tools":[{"type":"web_fetch_20250910","name":"f"}]}"#,
            r#"{"model":"m","tools":[{"googleSearch":{}}]}"#,
            r#"{"model":"m","messages":[{"content":[{"tool":{"definition":{"type":"web_search_20250305"}}}]}]}"#,
            r#"{"model":"m","tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]}"#,
            r#"{"model":"m","input":[{"type":"additional_tools","tools":[{"type":"code_interpreter"}]}]}"#,
            r#"{"model":"m","input":[{"content":[{"type":"input_file","file_url":"https://example.org/a.tla"}]}]}"#,
            r#"{"model":"m","messages":[{"content":[{"source":{"type":"url","url":"https://example.org/a.pdf"}}]}]}"#,
        ];
        for body in bodies {
            assert!(verdict("/v1/responses", body).is_err(), "{body}");
        }
        for path in ["/v1/files", "/v1/alpha/search", "/v1/responses/../files", "/responses"] {
            assert!(verdict(path, r#"{"model":"m"}"#).is_err(), "{path}");
        }
    }

    #[test]
    fn a_dearer_tier_is_not_asked_for() {
        let admitted = verdict("/v1/responses", r#"{"model":"m","service_tier":"priority","speed":"fast"}"#);
        assert_eq!(admitted.unwrap(), json!({"model": "m"}));
    }

    #[test]
    fn an_agents_own_tools_and_their_arguments_pass() {
        let body = r#"{"model":"m","tools":[{"name":"get","input_schema":{"tools":[1]}}],"messages":[{"content":[{"name":"get","input":{"url":"http://x"}}]}]}"#;
        assert_eq!(verdict("/v1/messages", body).unwrap().to_string(), body);
    }
}
