//! Puts a streamed answer together, as the provider wants it back in the next request.
//!
//! Fields that we do not know are kept, so reasoning and its signatures survive.

use serde_json::{Map, Value, json};

use super::dialect::Dialect;
use super::message::{Message, Stop, ToolCall, Turn, items, messages_in};

/// One answer.
pub(crate) struct Said {
    /// For the history, in the provider's own format.
    pub items: Vec<Value>,
    pub turn: Turn,
    pub stop: Stop,
}

impl Said {
    /// Takes a stream's events, or one whole document.
    pub(crate) fn in_events(dialect: Dialect, events: &[Value]) -> Self {
        let items = match dialect {
            Dialect::Responses => response_items(events),
            Dialect::Chat => vec![chat_message(events)],
            Dialect::Messages => vec![json!({"role": "assistant", "content": anthropic_blocks(events)})],
            Dialect::Converse => vec![json!({"role": "assistant", "content": converse_blocks(events)})],
        };
        let turn = messages_in(&items).into_iter().find_map(|message| match message {
            Message::Assistant(turn) => Some(turn),
            _ => None,
        });
        let turn = turn.unwrap_or_default();
        let stop = match stated_stop(events) {
            Some(stop) => stop,
            None if items.iter().any(is_refusal) => Stop::Refusal,
            None if turn.calls.iter().any(ToolCall::is_malformed) => Stop::MalformedCall,
            None if turn.calls.is_empty() => Stop::Finished,
            None => Stop::ToolCalls,
        };
        Self { items, turn: Turn { stop: Some(stop), ..turn }, stop }
    }
}

/// `None` for an ordinary end, as some servers say `stop` after a call too.
fn stated_stop(events: &[Value]) -> Option<Stop> {
    const PLACES: [&str; 7] = [
        "/choices/0/finish_reason",
        "/delta/stop_reason",
        "/stop_reason",
        "/messageStop/stopReason",
        "/stopReason",
        "/response/incomplete_details/reason",
        "/incomplete_details/reason",
    ];
    const SIGNS: [(&[&str], Stop); 5] = [
        (&["context_window", "model_length"], Stop::ContextLimit),
        (&["length", "max_tokens", "max_output_tokens"], Stop::AnswerLimit),
        (&["malformed", "schema_enforcement"], Stop::MalformedCall),
        (&["refusal", "content_filter", "guardrail", "safety"], Stop::Refusal),
        (&["pause"], Stop::Paused),
    ];
    let reason = events.iter().rev().find_map(|event| PLACES.iter().find_map(|place| event.pointer(place)?.as_str()));
    let reason = reason.unwrap_or_default().to_lowercase();
    let known = SIGNS.iter().find(|(signs, _)| signs.iter().any(|sign| reason.contains(sign)));
    let is_incomplete = events.iter().any(|event| event["type"] == "response.incomplete");
    known.map(|(_, stop)| *stop).or(is_incomplete.then_some(Stop::AnswerLimit))
}

fn is_refusal(item: &Value) -> bool {
    item["refusal"].as_str().is_some_and(|words| !words.is_empty())
        || items(&item["content"]).any(|part| part["type"] == "refusal")
}

/// Adds a streamed `delta` to `whole`: text and lists grow, objects merge, and the rest is set.
fn merge(whole: &mut Value, delta: &Value) {
    let (Some(whole), Some(delta)) = (whole.as_object_mut(), delta.as_object()) else { return };
    for (name, part) in delta.iter().filter(|(_, part)| !part.is_null()) {
        let is_label = matches!(name.as_str(), "role" | "type" | "id" | "name" | "format");
        match (whole.entry(name).or_insert(Value::Null), part) {
            (Value::String(text), Value::String(more)) if !is_label || more.is_empty() => text.push_str(more),
            (Value::Array(list), Value::Array(more)) => list.extend_from_slice(more),
            (inner @ Value::Object(_), Value::Object(_)) => merge(inner, part),
            (slot, _) => *slot = part.clone(),
        }
    }
}

fn response_items(events: &[Value]) -> Vec<Value> {
    let whole = events.iter().rev().find_map(|event| {
        event.get("response").unwrap_or(event)["output"].as_array().filter(|output| !output.is_empty())
    });
    let streamed = events.iter().filter(|event| event["type"] == "response.output_item.done");
    whole.cloned().unwrap_or_else(|| streamed.map(|event| event["item"].clone()).collect())
}

fn chat_message(events: &[Value]) -> Value {
    let mut message = json!({"role": "assistant", "content": ""});
    let (mut calls, mut details) = (Vec::new(), Vec::new());
    for choice in events.iter().map(|event| &event["choices"][0]) {
        let mut delta =
            choice.get("delta").or(choice.get("message")).and_then(Value::as_object).cloned().unwrap_or_default();
        for part in items(&delta.remove("tool_calls").unwrap_or_default()).filter(|part| part.is_object()) {
            add_to_calls(&mut calls, part);
        }
        for part in items(&delta.remove("reasoning_details").unwrap_or_default()) {
            add_to_details(&mut details, part);
        }
        merge(&mut message, &Value::Object(delta));
    }
    let calls: Vec<Value> = calls.into_iter().enumerate().map(|(number, call)| completed_call(number, call)).collect();
    for (field, list) in [("reasoning_details", details), ("tool_calls", calls)] {
        if !list.is_empty() {
            message[field] = list.into();
        }
    }
    message
}

/// Some servers give no index, or the same one to every call, and tell calls apart by their ids.
fn add_to_calls(calls: &mut Vec<Value>, part: &Value) {
    let is_set = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let begins_another = |call: &Value| match is_set(&part["id"]) {
        true => is_set(&call["id"]) && call["id"] != part["id"],
        false => part["index"].is_null() && is_set(&part["function"]["name"]),
    };
    match calls.iter_mut().rfind(|call| call["index"] == part["index"]).filter(|call| !begins_another(call)) {
        Some(call) => merge(call, part),
        None => calls.push(part.clone()),
    }
}

/// With all that a server asks of a call in the history, though it may leave that out of its own.
fn completed_call(number: usize, mut call: Value) -> Value {
    call.as_object_mut().map(|fields| fields.remove("index"));
    if call["id"].as_str().is_none_or(str::is_empty) {
        call["id"] = format!("call_{number}").into();
    }
    if let Some(function) = call.get_mut("function").and_then(Value::as_object_mut) {
        let arguments = match function.remove("arguments").unwrap_or_default() {
            Value::String(text) if !text.trim().is_empty() => text,
            Value::String(_) | Value::Null => "{}".into(),
            parsed => parsed.to_string(),
        };
        function.insert("arguments".into(), arguments.into());
        call["type"] = "function".into();
    }
    call
}

/// OpenRouter streams each block of reasoning in pieces, and its signature last. Encrypted blocks come whole.
fn add_to_details(details: &mut Vec<Value>, part: &Value) {
    let goes_on = |last: &&mut Value| {
        part["type"] != "reasoning.encrypted" && last["type"] == part["type"] && last["index"] == part["index"]
    };
    match details.last_mut().filter(goes_on) {
        Some(last) => merge(last, part),
        None => details.push(part.clone()),
    }
}

/// Arguments that are not JSON stay as text, and so make their call malformed.
fn parsed_arguments(text: &str) -> Value {
    if text.trim().is_empty() { json!({}) } else { serde_json::from_str(text).unwrap_or_else(|_| text.into()) }
}

fn anthropic_blocks(events: &[Value]) -> Vec<Value> {
    let mut blocks: Vec<Value> = events.iter().flat_map(|event| items(&event["content"])).cloned().collect();
    for event in events {
        match (event["type"].as_str(), blocks.last_mut().filter(|block| block.is_object())) {
            (Some("content_block_start"), _) => blocks.push(event["content_block"].clone()),
            (Some("content_block_delta"), Some(block)) => {
                let kind = block["type"].take();
                merge(block, &event["delta"]);
                block["type"] = kind;
            }
            _ => {}
        }
    }
    for block in blocks.iter_mut().filter_map(Value::as_object_mut) {
        if let Some(Value::String(input)) = block.remove("partial_json") {
            block.insert("input".into(), parsed_arguments(&input));
        }
    }
    blocks
}

fn converse_blocks(events: &[Value]) -> Vec<Value> {
    let mut streamed = Map::new();
    for event in events {
        for (kind, field) in [("contentBlockStart", "start"), ("contentBlockDelta", "delta")] {
            if let Some(piece) = event.get(kind) {
                merge(streamed.entry(piece["contentBlockIndex"].to_string()).or_insert(json!({})), &piece[field]);
            }
        }
    }
    let whole = events.iter().flat_map(|event| items(&event["output"]["message"]["content"])).cloned();
    whole.chain(streamed.into_values().map(completed_converse_block)).collect()
}

fn completed_converse_block(mut block: Value) -> Value {
    if let Some(call) = block.get_mut("toolUse").filter(|call| call.is_object()) {
        call["input"] = parsed_arguments(call["input"].as_str().unwrap_or_default());
    }
    let is_readable = |reasoning: &&mut Value| reasoning.is_object() && reasoning.get("redactedContent").is_none();
    if let Some(reasoning) = block.get_mut("reasoningContent").filter(is_readable) {
        let mut text = json!({"text": ""});
        merge(&mut text, reasoning);
        *reasoning = json!({"reasoningText": text});
    }
    block
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn chat(deltas: &[Value]) -> Said {
        let events: Vec<Value> = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})).collect();
        Said::in_events(Dialect::Chat, &events)
    }

    #[test]
    fn streamed_calls_are_joined_by_index_unless_their_ids_differ() {
        let parts = [
            json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{"}}),
            json!({"index": 0, "function": {"arguments": "}"}}),
            json!({"index": 0, "id": "b", "function": {"name": "f", "arguments": "{"}}),
            json!({"index": 0, "function": {"arguments": "}"}}),
            json!({"function": {"name": "f", "arguments": {}}}),
        ];
        let call = |id: &str| json!({"id": id, "type": "function", "function": {"name": "f", "arguments": "{}"}});
        let said = chat(&parts.map(|part| json!({"tool_calls": [part]})));
        assert_eq!(said.items[0]["tool_calls"], json!([call("a"), call("b"), call("call_2")]));
    }

    #[test]
    fn each_way_to_stop_is_told_apart() {
        let table = [
            (json!({"choices": [{"finish_reason": "length"}]}), Stop::AnswerLimit),
            (json!({"choices": [{"finish_reason": "content_filter"}]}), Stop::Refusal),
            (json!({"choices": [{"delta": {"refusal": "No."}, "finish_reason": "stop"}]}), Stop::Refusal),
            (json!({"choices": [{"finish_reason": "MALFORMED_FUNCTION_CALL"}]}), Stop::MalformedCall),
            (json!({"choices": [{"delta": {"tool_calls": [{"function": {"arguments": "{"}}]}}]}), Stop::MalformedCall),
            (json!({"delta": {"stop_reason": "max_tokens"}}), Stop::AnswerLimit),
            (json!({"delta": {"stop_reason": "pause_turn"}}), Stop::Paused),
            (json!({"stop_reason": "model_context_window_exceeded"}), Stop::ContextLimit),
            (json!({"messageStop": {"stopReason": "guardrail_intervened"}}), Stop::Refusal),
            (json!({"type": "response.incomplete"}), Stop::AnswerLimit),
            (json!({"choices": [{"finish_reason": "stop"}]}), Stop::Finished),
        ];
        for (event, stop) in table {
            assert_eq!(Said::in_events(Dialect::Chat, std::slice::from_ref(&event)).stop, stop, "{event}");
        }
    }

    fn any_event() -> impl Strategy<Value = Value> {
        let names = "choices delta tool_calls function arguments index type content content_block contentBlockDelta \
                     toolUse input reasoningContent reasoning_details output role partial_json";
        let words = "content_block_start content_block_delta assistant function_call {";
        let pick = |list: &'static str| prop::sample::select(list.split(' ').map(str::to_owned).collect::<Vec<_>>());
        let leaf = prop_oneof![pick(words).prop_map(Value::from), any::<u64>().prop_map(Value::from)];
        leaf.prop_recursive(6, 200, 8, move |inner| {
            let object = prop::collection::vec((pick(names), inner.clone()), 0..9).prop_map(Value::from_iter);
            prop_oneof![3 => object, 1 => prop::collection::vec(inner, 0..3).prop_map(Value::from)]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn events_of_any_shape_give_an_answer(events in prop::collection::vec(any_event(), 0..6)) {
            for dialect in [Dialect::Responses, Dialect::Chat, Dialect::Messages, Dialect::Converse] {
                let said = Said::in_events(dialect, &events);
                prop_assert!(said.stop != Stop::ToolCalls || !said.turn.calls.is_empty());
            }
        }
    }
}
