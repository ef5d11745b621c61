//! One conversation, in each provider's own format.
//!
//! Answers go back into the history as they came, so reasoning items and their signatures survive.

use serde_json::{Value, json};

use super::{Orders, tools};
use crate::gateway::{Dialect, error_in};

/// Anthropic requires a limit. `--max-output-tokens` replaces it at the gateway.
const ANTHROPIC_MAX_TOKENS: u64 = 64_000;

pub struct Call {
    id: Value,
    pub name: String,
    pub arguments: Value,
}

#[derive(Default)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<Call>,
}

impl Turn {
    fn say(&mut self, text: &Value) {
        self.text += text.as_str().unwrap_or_default();
    }

    fn call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let arguments =
            arguments.as_str().map_or(arguments.clone(), |text| serde_json::from_str(text).unwrap_or_default());
        self.calls.push(Call { id: id.clone(), name: name.as_str().unwrap_or_default().to_owned(), arguments });
    }
}

pub struct Conversation<'a> {
    orders: &'a Orders,
    history: Vec<Value>,
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

impl<'a> Conversation<'a> {
    pub fn new(orders: &'a Orders, prompt: &str) -> Self {
        let content = if orders.dialect == Dialect::Converse { json!([{"text": prompt}]) } else { json!(prompt) };
        Self { orders, history: vec![json!({"role": "user", "content": content})] }
    }

    pub fn request(&self) -> Value {
        let Orders { dialect, model, effort, answer_file, .. } = self.orders;
        let history = &self.history;
        let mut body = match dialect {
            Dialect::Responses => {
                json!({"model": model, "input": history, "stream": true, "store": false, "include": ["reasoning.encrypted_content"]})
            }
            Dialect::Chat => json!({"model": model, "messages": history, "stream": true}),
            Dialect::Messages => {
                json!({"model": model, "messages": history, "stream": true, "max_tokens": ANTHROPIC_MAX_TOKENS})
            }
            // Left to itself, Bedrock cuts Claude off at 4,096 tokens.
            Dialect::Converse if model.contains("anthropic.") => {
                json!({"messages": history, "inferenceConfig": {"maxTokens": ANTHROPIC_MAX_TOKENS}})
            }
            Dialect::Converse => json!({"messages": history}),
        };
        if let Some(effort) = effort {
            let adaptive = json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}});
            match dialect {
                Dialect::Responses => body["reasoning"] = json!({"effort": effort}),
                Dialect::Chat => body["reasoning_effort"] = json!(effort),
                Dialect::Messages => merge(&mut body, &adaptive),
                Dialect::Converse => body["additionalModelRequestFields"] = adaptive,
            }
        }
        if answer_file.is_none() {
            let tools = tools::declarations().map(|(name, description, schema)| match dialect {
                Dialect::Responses => json!({"type": "function", "name": name, "description": description, "parameters": schema}),
                Dialect::Chat => json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}}),
                Dialect::Messages => json!({"name": name, "description": description, "input_schema": schema}),
                Dialect::Converse => json!({"toolSpec": {"name": name, "description": description, "inputSchema": {"json": schema}}}),
            });
            match dialect {
                Dialect::Converse => body["toolConfig"] = json!({"tools": tools}),
                Dialect::Messages => merge(&mut body, &json!({"tools": tools, "cache_control": {"type": "ephemeral"}})),
                _ => body["tools"] = json!(tools),
            }
        }
        body
    }

    /// Takes a stream's events, or one whole document. `None` if they hold no finished answer.
    pub fn add_answer(&mut self, events: &[Value]) -> Option<Turn> {
        if events.is_empty() || events.iter().any(|event| error_in(event).is_some()) {
            return None;
        }
        let mut turn = Turn::default();
        match self.orders.dialect {
            Dialect::Responses => {
                let last = events.last()?;
                let response = last.get("response").unwrap_or(last);
                let streamed = events
                    .iter()
                    .filter(|event| event["type"] == "response.output_item.done")
                    .map(|event| &event["item"]);
                let output: Vec<&Value> = if items(&response["output"]).count() > 0 {
                    items(&response["output"]).collect()
                } else {
                    streamed.collect()
                };
                for item in output {
                    items(&item["content"])
                        .filter(|_| item["type"] == "message")
                        .for_each(|part| turn.say(&part["text"]));
                    if item["type"] == "function_call" {
                        turn.call(&item["call_id"], &item["name"], &item["arguments"]);
                    }
                    self.history.push(item.clone());
                }
            }
            Dialect::Chat => {
                let message = chat_message(events);
                turn.say(&message["content"]);
                items(&message["tool_calls"])
                    .for_each(|call| turn.call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]));
                self.history.push(message);
            }
            Dialect::Messages => {
                let blocks = anthropic_blocks(events);
                for block in &blocks {
                    turn.say(&block["text"]);
                    if block["type"] == "tool_use" {
                        turn.call(&block["id"], &block["name"], &block["input"]);
                    }
                }
                self.history.push(json!({"role": "assistant", "content": blocks}));
            }
            Dialect::Converse => {
                let message = events.first()?.pointer("/output/message")?;
                for block in items(&message["content"]) {
                    turn.say(&block["text"]);
                    block
                        .get("toolUse")
                        .into_iter()
                        .for_each(|call| turn.call(&call["toolUseId"], &call["name"], &call["input"]));
                }
                self.history.push(message.clone());
            }
        }
        Some(turn)
    }

    pub fn add_results(&mut self, calls: &[Call], results: &[String]) {
        let parts = calls.iter().zip(results).map(|(Call { id, .. }, result)| match self.orders.dialect {
            Dialect::Responses => json!({"type": "function_call_output", "call_id": id, "output": result}),
            Dialect::Chat => json!({"role": "tool", "tool_call_id": id, "content": result}),
            Dialect::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": result}),
            Dialect::Converse => json!({"toolResult": {"toolUseId": id, "content": [{"text": result}]}}),
        });
        match self.orders.dialect {
            Dialect::Responses | Dialect::Chat => self.history.extend(parts),
            Dialect::Messages | Dialect::Converse => {
                self.history.push(json!({"role": "user", "content": parts.collect::<Vec<_>>()}))
            }
        }
    }
}

/// Adds a streamed `delta` to `whole`: text grows, objects merge, and the rest is set.
fn merge(whole: &mut Value, delta: &Value) {
    for (name, part) in delta.as_object().into_iter().flatten().filter(|(_, part)| !part.is_null()) {
        let is_label = matches!(name.as_str(), "role" | "type" | "id" | "name");
        match (&mut whole[name], part) {
            (Value::String(text), Value::String(more)) if !is_label || more.is_empty() => text.push_str(more),
            (inner @ Value::Object(_), Value::Object(_)) => merge(inner, part),
            (slot, _) => *slot = part.clone(),
        }
    }
}

fn chat_message(events: &[Value]) -> Value {
    let mut message = json!({"role": "assistant", "content": ""});
    let mut calls: Vec<Value> = Vec::new();
    for choice in events.iter().map(|event| &event["choices"][0]) {
        let mut delta =
            choice.get("delta").or(choice.get("message")).and_then(Value::as_object).cloned().unwrap_or_default();
        for mut part in items(&delta.remove("tool_calls").unwrap_or_default()).filter_map(Value::as_object).cloned() {
            // Some servers give no index, or the same one to every call, and send each call whole.
            let id = part.get("id").filter(|id| id.as_str().is_some_and(|id| !id.is_empty())).cloned();
            let is_another = |call: &Value| id.as_ref().zip(call.get("id")).is_some_and(|(new, old)| new != old);
            let index = part.remove("index").and_then(|index| index.as_u64()).map(|index| index as usize);
            let index = index.filter(|index| calls.get(*index).is_some_and(|call| !is_another(call)));
            let index = index.unwrap_or(calls.len());
            calls.resize(calls.len().max(index + 1), json!({}));
            merge(&mut calls[index], &Value::Object(part));
        }
        merge(&mut message, &Value::Object(delta));
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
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
            (Some("content_block_stop"), Some(block)) => {
                if let Some(Value::String(input)) = block.as_object_mut().and_then(|block| block.remove("partial_json"))
                {
                    block["input"] = serde_json::from_str(&input).unwrap_or(json!({}));
                }
            }
            _ => {}
        }
    }
    // The API refuses an empty text block when it comes back.
    blocks.retain(|block| block["text"] != "");
    blocks
}

#[test]
fn streamed_calls_are_joined_by_index_unless_their_ids_differ() {
    let event = |call: Value| json!({"choices": [{"delta": {"tool_calls": [call]}}]});
    let parts = [
        json!({"index": 0, "id": "a", "function": {"arguments": "{"}}),
        json!({"index": 0, "function": {"arguments": "}"}}),
        json!({"index": 0, "id": "b", "function": {"arguments": "{}"}}),
    ];
    let call = |id: &str| json!({"id": id, "function": {"arguments": "{}"}});
    assert_eq!(chat_message(&parts.map(event))["tool_calls"], json!([call("a"), call("b")]));
}
