//! Every change that the gateway makes to a request that it has admitted.

use serde_json::{Value, json};

use super::format::{Dialect, items};
use super::policy::Admitted;
use super::sampling::ask_for_effort;
use super::settings::Settings;

/// They buy speed at a higher price.
const DEARER: [&str; 4] = ["service_tier", "speed", "serviceTier", "performanceConfig"];

pub(crate) fn edit(request: &mut Admitted, settings: &Settings) {
    let effort = settings.effort.as_ref().filter(|effort| effort.is_due(request));
    let Admitted { dialect, path, body, .. } = request;
    let dialect = *dialect;
    if let Some(options) = body.as_object_mut() {
        // Another model must not answer in this one's place. pi always offers some.
        options.retain(|name, _| !DEARER.contains(&name.as_str()) && !name.ends_with("fallbacks"));
        options.retain(|name, _| dialect != Dialect::Converse || name != "stream");
    }
    if *path != dialect.path() {
        return;
    }
    if dialect == Dialect::Chat && body["stream"] == true {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(limit) = settings.max_output_tokens {
        limit_output(body, dialect, limit);
    }
    effort.iter().for_each(|effort| ask_for_effort(body, dialect, &effort.level));
    settings.sampling.apply(body, dialect);
    if settings.marks_cache {
        mark_cache(body, dialect);
    }
}

fn limit_output(body: &mut Value, dialect: Dialect, limit: u64) {
    match dialect {
        Dialect::Responses => body["max_output_tokens"] = limit.into(),
        Dialect::Chat if body.get("max_completion_tokens").is_some() => body["max_completion_tokens"] = limit.into(),
        Dialect::Chat | Dialect::Messages => body["max_tokens"] = limit.into(),
        Dialect::Converse if body["inferenceConfig"].is_object() => body["inferenceConfig"]["maxTokens"] = limit.into(),
        Dialect::Converse => body["inferenceConfig"] = json!({"maxTokens": limit}),
    }
}

fn has_cache_mark(value: &Value) -> bool {
    let is_marked = |(name, inner): (&String, &Value)| {
        name.ends_with("cache_control") || name == "cachePoint" || has_cache_mark(inner)
    };
    items(value).any(has_cache_mark) || value.as_object().is_some_and(|fields| fields.iter().any(is_marked))
}

/// Marks the end of a conversation. One with no tools has no next turn, and would only pay for the write.
fn mark_cache(body: &mut Value, dialect: Dialect) {
    let has_tools = body.get("tools").or(body.get("toolConfig")).is_some();
    if !has_tools || has_cache_mark(body) {
        return;
    }
    let last = body.get_mut("messages").and_then(Value::as_array_mut).and_then(|messages| messages.last_mut());
    let Some(content) = last.and_then(|message| message.get_mut("content")) else { return };
    if content.as_str().is_some_and(|text| !text.trim().is_empty()) {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    let Some(blocks) = content.as_array_mut() else { return };
    if dialect == Dialect::Converse {
        blocks.push(json!({"cachePoint": {"type": "default"}}));
    } else if let Some(block) = blocks.last_mut().and_then(Value::as_object_mut) {
        block.insert("cache_control".into(), json!({"type": "ephemeral"}));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gateway::policy::admit;

    fn edited(path: &str, body: &Value) -> Value {
        let mut request = admit(path, body.to_string().as_bytes(), Some("m")).unwrap();
        edit(&mut request, &Settings { marks_cache: true, ..Settings::default() });
        request.body
    }

    #[test]
    fn no_dearer_tier_and_no_other_model_is_asked_for() {
        let body = json!({"model": "m", "service_tier": "priority", "speed": "fast", "fallbacks": [{"model": "n"}]});
        assert_eq!(edited("/v1/messages", &body), json!({"model": "m"}));
        assert_eq!(edited("/v1/converse", &json!({"serviceTier": {"type": "priority"}, "stream": true})), json!({}));
    }

    #[test]
    fn only_a_conversation_with_tools_and_no_marks_of_its_own_is_marked() {
        let mut body = json!({"model": "m", "messages": [{"role": "user", "content": "a"}]});
        assert_eq!(edited("/v1/messages", &body), body);
        body["tools"] = json!([]);
        assert!(edited("/v1/messages", &body)["messages"][0]["content"][0]["cache_control"].is_object());
        body["cache_control"] = json!({"type": "ephemeral"});
        assert_eq!(edited("/v1/messages", &body), body);
    }
}
