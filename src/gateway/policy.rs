//! Which model requests may leave: the run's model, on an inference path, with nothing that makes
//! the provider search, fetch or run code. The human proofs are public.

use serde_json::Value;

use super::format::Dialect;
use crate::support::excerpt;

/// Options that switch on search, remote tools, other models or stored prompts at some provider.
const REMOTE_OPTIONS: &[&str] = &[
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
    "prompt",
    "conversation",
    "background",
    "promptVariables",
    // A LiteLLM proxy takes these from the request.
    "api_base",
    "base_url",
    "custom_llm_provider",
    "extra_headers",
    "headers",
    "model_list",
    "router_settings_override",
    "user_config",
    "vector_store_ids",
];
/// All that a tool may have. A proxy may take any other key for a tool of the provider's, such as `googleSearch`.
const TOOL_KEYS: &[&str] = &[
    "allowed_callers",
    "async",
    "cachePoint",
    "cache_control",
    "copilot_cache_control",
    "custom",
    "defer_loading",
    "description",
    "eager_input_streaming",
    "execution",
    "format",
    "function",
    "inputSchema",
    "input_examples",
    "input_schema",
    "max_characters",
    "name",
    "output_schema",
    "parameters",
    "strict",
    "toolSpec",
    "tools",
    "type",
];

pub(crate) struct Admitted {
    pub dialect: Dialect,
    /// Below the provider's base URL.
    pub path: &'static str,
    /// Counting tokens is free, and is no answer from the model.
    pub is_inference: bool,
    /// Converse is asked for a stream by its URL, not in its body.
    pub wants_converse_stream: bool,
    /// Sent as parsed, so that the provider cannot read a repeated key differently than we did.
    pub body: Value,
}

impl Admitted {
    /// How hard the request asks the model to think.
    pub(crate) fn effort(&self) -> Option<String> {
        let options = self.body.get("additionalModelRequestFields").unwrap_or(&self.body);
        let places = ["/reasoning/effort", "/reasoning_effort", "/output_config/effort"];
        let named = places.iter().find_map(|place| options.pointer(place)?.as_str());
        let budget = || Some(format!("{} tokens", options.pointer("/thinking/budget_tokens")?.as_u64()?));
        named.map(|effort| excerpt(effort, 40)).or_else(budget)
    }
}

pub(crate) fn admit(path: &str, body: &[u8], model: Option<&str>) -> Result<Admitted, String> {
    const COMPACT: &str = "responses/compact";
    const COUNT: &str = "messages/count_tokens";
    let model = model.ok_or("this run has no model; give it one with --model")?;
    let (path, dialect) = match path.strip_prefix("/v1/").unwrap_or_default() {
        COMPACT => (COMPACT, Dialect::Responses),
        COUNT => (COUNT, Dialect::Messages),
        other => {
            Dialect::at(other).map(|dialect| (dialect.path(), dialect)).ok_or("only inference paths are allowed")?
        }
    };
    let body: Value =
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
    let wants_converse_stream = dialect == Dialect::Converse && body["stream"] == true;
    Ok(Admitted { dialect, path, is_inference: path != COUNT, wants_converse_stream, body })
}

/// Tools can be declared at any depth: in a namespace, or by an item of the conversation.
fn inspect(value: &Value) -> Result<(), String> {
    match value {
        Value::Array(items) => items.iter().try_for_each(inspect),
        Value::Object(fields) => fields.iter().try_for_each(|(name, value)| match (name.as_str(), value) {
            // Schemas and the arguments of a call are the agent's own data.
            ("parameters" | "input_schema" | "inputSchema" | "output_schema" | "input_examples" | "schema", _) => {
                Ok(())
            }
            ("input", Value::Object(_)) if fields.contains_key("name") && !fields.contains_key("model") => Ok(()),
            ("tools" | "additional_tools", Value::Array(tools)) => tools.iter().try_for_each(inspect_tool),
            ("tools" | "definition", Value::Object(_)) => inspect_tool(value),
            // The agent cannot have stored a file, and a proxy takes a URL here.
            ("file_id", id) if !id.is_null() => Err("the provider may not be asked to read a file by its id".into()),
            (name, Value::String(address)) if names_an_address(name) && address.contains("://") => {
                Err("the provider may not be asked to fetch a URL".into())
            }
            _ => inspect(value),
        }),
        _ => Ok(()),
    }
}

fn names_an_address(field: &str) -> bool {
    let field = field.to_lowercase();
    ["url", "uri", "file_data"].iter().any(|ending| field.ends_with(ending))
}

fn inspect_tool(tool: &Value) -> Result<(), String> {
    if !runs_in_the_sandbox(tool) {
        return Err(format!("the tool {} runs at the provider, and is not allowed", tool.get("type").unwrap_or(tool)));
    }
    let mut keys = [tool, &tool["function"]].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
    match keys.find(|key| !TOOL_KEYS.contains(&key.as_str())) {
        Some(key) => Err(format!("a tool may not have the key {key}")),
        None => inspect(tool),
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(path: &str, body: &str) -> Result<Value, String> {
        admit(path, body.as_bytes(), Some("m")).map(|admitted| admitted.body)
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
            r#"{"model":"m","tools":{"googleSearch":{}}}"#,
            r#"{"model":"m","tools":[{"type":"function","googleSearch":{}}]}"#,
            r#"{"model":"m","tools":[{"input_schema":{},"urlContext":{}}]}"#,
            r#"{"model":"m","tools":[{"type":"function","function":{"name":"f","codeExecution":{}}}]}"#,
            r#"{"model":"m","api_base":"https://example.org"}"#,
            r#"{"model":"m","messages":[{"content":[{"type":"file","file":{"file_id":"gs://bucket/a.tla"}}]}]}"#,
            r#"{"model":"m","messages":[{"content":[{"video_url":"data:,https://example.org/a"}]}]}"#,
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
    fn an_agents_own_tools_and_their_arguments_pass() {
        let body = r#"{"model":"m","tools":[{"name":"get","input_schema":{"tools":[1]}}],"messages":[{"content":[{"name":"get","input":{"url":"http://x"}}]}]}"#;
        assert_eq!(verdict("/v1/messages", body).unwrap().to_string(), body);
    }
}
