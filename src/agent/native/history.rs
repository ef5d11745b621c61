//! The conversation in the provider's own format, with nothing in it that a provider would refuse.
//!
//! Answers go back in as they came, so reasoning and its signatures survive. The roles always take turns.

use serde_json::{Value, json};

use super::orders::Orders;
use super::tools;
use crate::gateway::format::{Message, Said, ToolCall, messages_in};
use crate::gateway::{Dialect, ask_for_effort};
use crate::support::digest::Digest;

/// Anthropic requires a limit. `--max-output-tokens` replaces it at the gateway.
const ANTHROPIC_MAX_TOKENS: u64 = 64_000;
const REASONING: &str = "reasoning_content";
const NOTHING_SAID: &str = "(no usable answer)";

#[derive(Clone)]
pub(crate) struct History<'a> {
    orders: &'a Orders,
    items: Vec<Value>,
}

impl<'a> History<'a> {
    pub(crate) fn new(orders: &'a Orders, opening: &str) -> Self {
        let mut history = Self { orders, items: Vec::new() };
        history.add_user_text(opening);
        history
    }

    pub(crate) fn has_steps(&self) -> bool {
        self.items.len() > 1
    }

    /// All after the opening.
    pub(crate) fn steps(&self) -> Vec<Message> {
        messages_in(&self.items[1..])
    }

    pub(crate) fn request(&self) -> Value {
        let Orders { dialect, model, max_output, .. } = self.orders;
        let max_tokens = max_output.unwrap_or(u64::MAX).min(ANTHROPIC_MAX_TOKENS);
        let mut body = match dialect {
            Dialect::Responses => json!({"model": model, "store": false, "include": ["reasoning.encrypted_content"],
                "prompt_cache_key": Digest::of(&self.orders.token).short()}),
            Dialect::Chat => json!({"model": model}),
            Dialect::Messages => json!({"model": model, "max_tokens": max_tokens}),
            // Left to itself, Bedrock cuts Claude off at 4,096 tokens.
            Dialect::Converse if model.contains("anthropic.") => json!({"inferenceConfig": {"maxTokens": max_tokens}}),
            Dialect::Converse => json!({}),
        };
        body[dialect.history_field()] = self.items.clone().into();
        body["stream"] = true.into();
        if let Some(effort) = &self.orders.effort {
            ask_for_summaries(&mut body, *dialect);
            ask_for_effort(&mut body, *dialect, effort);
        }
        if self.orders.answer_file.is_none() {
            declare_tools(&mut body, *dialect);
        }
        body
    }

    fn add_text(&mut self, role: &str, text: &str) {
        let content = if self.orders.dialect == Dialect::Converse { json!([{"text": text}]) } else { json!(text) };
        self.items.push(json!({"role": role, "content": content}));
    }

    /// After results it joins the last of them, as some servers let no user speak there.
    pub(crate) fn add_user_text(&mut self, text: &str) {
        let is_result_or_users = |item: &&mut Value| item["role"] != "assistant";
        let Some(last) = self.items.last_mut().filter(is_result_or_users) else { return self.add_text("user", text) };
        let field =
            if self.orders.dialect == Dialect::Responses && last["role"].is_null() { "output" } else { "content" };
        match (last.get_mut(field), self.orders.dialect) {
            (Some(Value::String(earlier)), _) => *earlier += &format!("\n\n{text}"),
            (Some(Value::Array(blocks)), Dialect::Converse) => blocks.push(json!({"text": text})),
            (Some(Value::Array(blocks)), _) => blocks.push(json!({"type": "text", "text": text})),
            _ => self.add_text("user", text),
        }
    }

    /// Keeps `calls` and no other. An answer with none is one that goes no further, and only its words are kept.
    pub(crate) fn add_answer(&mut self, said: &Said, calls: &[ToolCall]) {
        if calls.is_empty() {
            return self.add_words_of(said);
        }
        let mut items = said.items.clone();
        if self.orders.dialect == Dialect::Responses {
            items.retain(|item| is_fit(item.clone(), calls));
            // Reasoning is refused without the item that it led to.
            while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        }
        for message in items.iter_mut().filter(|_| self.orders.dialect != Dialect::Responses) {
            if let Some(blocks) = message.get_mut("content").and_then(Value::as_array_mut) {
                blocks.retain(|block| {
                    is_fit(json!({"role": "assistant", "content": [block]}), calls) && !is_blank(block)
                });
            }
            if let Some(made) = message.get_mut("tool_calls").and_then(Value::as_array_mut) {
                made.retain(|call| is_fit(json!({"role": "assistant", "tool_calls": [call]}), calls));
            }
        }
        self.items.extend(items);
    }

    /// Reasoning that was cut off has no signature, and so can go back only as words.
    fn add_words_of(&mut self, said: &Said) {
        let (text, reasoning) = (said.turn.text.trim(), said.turn.reasoning.trim());
        self.add_text(
            "assistant",
            [text, reasoning].into_iter().find(|words| !words.is_empty()).unwrap_or(NOTHING_SAID),
        );
        // A server that gives this field may ask for it in every turn.
        if let Some(last) = self.items.last_mut().filter(|_| said.items.iter().any(|item| item[REASONING].is_string()))
        {
            last[REASONING] = if text.is_empty() { "" } else { reasoning }.into();
        }
    }

    pub(crate) fn add_results(&mut self, calls: &[ToolCall], results: &[String]) {
        let parts = calls.iter().zip(results).map(|(ToolCall { id, .. }, result)| match self.orders.dialect {
            Dialect::Responses => json!({"type": "function_call_output", "call_id": id, "output": result}),
            Dialect::Chat => json!({"role": "tool", "tool_call_id": id, "content": result}),
            Dialect::Messages => json!({"type": "tool_result", "tool_use_id": id, "content": result}),
            Dialect::Converse => json!({"toolResult": {"toolUseId": id, "content": [{"text": result}]}}),
        });
        match self.orders.dialect {
            Dialect::Responses | Dialect::Chat => self.items.extend(parts),
            Dialect::Messages | Dialect::Converse => {
                self.items.push(json!({"role": "user", "content": parts.collect::<Vec<_>>()}))
            }
        }
    }
}

/// Whether `item` makes no call but those in `calls`.
fn is_fit(item: Value, calls: &[ToolCall]) -> bool {
    messages_in([&item]).iter().all(|message| match message {
        Message::Assistant(turn) => turn.calls.iter().all(|call| calls.contains(call)),
        _ => true,
    })
}

/// Anthropic and Bedrock write such blocks, and refuse them when they come back.
fn is_blank(block: &Value) -> bool {
    block["text"].as_str().is_some_and(|text| text.trim().is_empty())
}

/// A summary is all of its reasoning that a closed model shows.
fn ask_for_summaries(body: &mut Value, dialect: Dialect) {
    match dialect {
        Dialect::Responses => body["reasoning"]["summary"] = "auto".into(),
        Dialect::Chat => {}
        Dialect::Messages => body["thinking"]["display"] = "summarized".into(),
        Dialect::Converse => body["additionalModelRequestFields"]["thinking"]["display"] = "summarized".into(),
    }
}

fn declare_tools(body: &mut Value, dialect: Dialect) {
    let tools = tools::declarations().map(|tool| {
        let (name, description, schema) = (tool.name, tool.description, tool.parameters);
        match dialect {
            // A strict tool can have no optional argument.
            Dialect::Responses => {
                json!({"type": "function", "name": name, "description": description, "parameters": schema, "strict": false})
            }
            Dialect::Chat => {
                json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}})
            }
            Dialect::Messages => json!({"name": name, "description": description, "input_schema": schema}),
            Dialect::Converse => {
                json!({"toolSpec": {"name": name, "description": description, "inputSchema": {"json": schema}}})
            }
        }
    });
    match dialect {
        Dialect::Converse => body["toolConfig"] = json!({"tools": tools}),
        _ => body["tools"] = json!(tools),
    }
}
