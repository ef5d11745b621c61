//! Messages and tools in no provider's format, read from any. The formats' field names do not clash.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ending::Cause;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Message {
    /// From the agent's program, not its user.
    System(String),
    User(String),
    Assistant(Turn),
    ToolResult {
        call_id: String,
        text: String,
    },
}

/// One answer of the model.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Turn {
    /// As much of it as the provider shows.
    pub reasoning: String,
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Absent in a turn that is known only from the history in a request.
    pub stop: Option<Stop>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them.
    pub arguments: String,
    /// The tool takes plain text, not JSON.
    pub is_freeform: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON schema. Null for a tool that takes plain text.
    pub parameters: Value,
}

/// Why the model stopped. The names are stable: recordings hold them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Finished,
    ToolCalls,
    /// The provider wants to be asked again.
    Paused,
    AnswerLimit,
    ContextLimit,
    MalformedCall,
    Refusal,
}

impl Stop {
    /// A server of the user's own says `length` of a full context too.
    pub(crate) fn in_window(self, tokens: Option<u64>, window: Option<u64>) -> Self {
        const SLACK: u64 = 8;
        let is_full = tokens.zip(window).is_some_and(|(tokens, window)| tokens + SLACK >= window);
        if self == Self::AnswerLimit && is_full { Self::ContextLimit } else { self }
    }

    /// The ending of an agent whose last answer stopped so, if that is not simply its own choice.
    pub(crate) fn cause(self) -> Option<Cause> {
        match self {
            Self::Finished | Self::ToolCalls | Self::Paused => None,
            Self::AnswerLimit => Some(Cause::AnswerLimit),
            Self::ContextLimit => Some(Cause::ContextLimit),
            Self::MalformedCall => Some(Cause::MalformedCall),
            Self::Refusal => Some(Cause::Moderation),
        }
    }
}

impl ToolCall {
    /// Providers refuse a conversation that holds such a call.
    pub(crate) fn is_malformed(&self) -> bool {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        let is_object = || serde_json::from_str::<Value>(&self.arguments).is_ok_and(|value| value.is_object());
        self.name.is_empty() || !self.name.chars().all(is_name) || !(self.is_freeform || is_object())
    }
}

impl Turn {
    fn add_call(&mut self, id: &Value, name: &Value, arguments: &Value, is_freeform: bool) {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        self.calls.push(ToolCall { id: text_of(id), name: text_of(name), arguments, is_freeform });
    }

    /// Takes a block of a message, or an item of the Responses API.
    fn add_part(&mut self, part: &Value) {
        match part["type"].as_str().unwrap_or_default() {
            "thinking" => add_line(&mut self.reasoning, &text_of(&part["thinking"])),
            "reasoning" => {
                ["summary", "content"].iter().for_each(|field| add_line(&mut self.reasoning, &text_of(&part[field])))
            }
            "tool_use" => self.add_call(&part["id"], &part["name"], &part["input"], false),
            "function_call" => self.add_call(&part["call_id"], &part["name"], &part["arguments"], false),
            "custom_tool_call" => self.add_call(&part["call_id"], &part["name"], &part["input"], true),
            kind if kind.ends_with("_call") => {
                let details = ["action", "operation", "arguments"].iter().find_map(|field| part.get(field));
                self.add_call(&part["call_id"], &kind.trim_end_matches("_call").into(), details.unwrap_or(part), true)
            }
            _ => {
                add_line(&mut self.reasoning, &text_of(&part["reasoningContent"]["reasoningText"]));
                add_line(&mut self.text, &text_of(part));
                if let Some(call) = part.get("toolUse") {
                    self.add_call(&call["toolUseId"], &call["name"], &call["input"], false);
                }
            }
        }
    }

    fn add_message(&mut self, message: &Value) {
        // A server may give the same reasoning in several of these.
        let reasoning = ["reasoning_content", "reasoning", "reasoning_text", "reasoning_details"];
        let reasoning = reasoning.iter().map(|field| text_of(&message[field])).find(|text| !text.is_empty());
        add_line(&mut self.reasoning, &reasoning.unwrap_or_default());
        parts(&message["content"]).for_each(|part| self.add_part(part));
        add_line(&mut self.text, &text_of(&message["refusal"]));
        for call in items(&message["tool_calls"]) {
            match call.get("custom") {
                Some(custom) => self.add_call(&call["id"], &custom["name"], &custom["input"], true),
                None => self.add_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"], false),
            }
        }
    }
}

/// The elements of an array, and none of anything else.
pub(crate) fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content is a list of parts, or one text.
fn parts(content: &Value) -> impl Iterator<Item = &Value> {
    items(content).chain(content.is_string().then_some(content))
}

fn add_line(text: &mut String, more: &str) {
    if !text.is_empty() && !more.is_empty() {
        text.push('\n');
    }
    text.push_str(more);
}

/// The words in a text, a part or a list of parts. Pictures and the like are left out.
pub(crate) fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            let mut text = String::new();
            parts.iter().for_each(|part| add_line(&mut text, &text_of(part)));
            text
        }
        Value::Object(part) => match ["text", "refusal", "summary"].iter().find_map(|field| part.get(*field)) {
            Some(text) => text_of(text),
            None => part.get("json").map(Value::to_string).unwrap_or_default(),
        },
        _ => String::new(),
    }
}

fn tool_result(call_id: &Value, content: &Value) -> Message {
    Message::ToolResult { call_id: text_of(call_id), text: text_of(content) }
}

/// A user's message may carry results as well as words.
fn add_user_message(messages: &mut Vec<Message>, content: &Value) {
    let mut words = String::new();
    for part in parts(content) {
        match part.get("toolResult") {
            Some(result) => messages.push(tool_result(&result["toolUseId"], &result["content"])),
            None if part["type"] == "tool_result" => messages.push(tool_result(&part["tool_use_id"], &part["content"])),
            None => add_line(&mut words, &text_of(part)),
        }
    }
    messages.extend((!words.is_empty()).then_some(Message::User(words)));
}

/// The Responses API gives one turn as several items.
fn open_turn(messages: &mut Vec<Message>) -> &mut Turn {
    if !matches!(messages.last(), Some(Message::Assistant(_))) {
        messages.push(Message::Assistant(Turn::default()));
    }
    match messages.last_mut() {
        Some(Message::Assistant(turn)) => turn,
        _ => unreachable!("a turn was added"),
    }
}

/// Reads the items of a history.
pub(crate) fn messages_in<'a>(history: impl IntoIterator<Item = &'a Value>) -> Vec<Message> {
    let mut messages = Vec::new();
    for item in history {
        match (item["role"].as_str(), item["type"].as_str().unwrap_or_default()) {
            (Some("assistant"), _) => open_turn(&mut messages).add_message(item),
            (Some("tool"), _) => messages.push(tool_result(&item["tool_call_id"], &item["content"])),
            (Some("system" | "developer"), _) => {
                messages.extend(Some(text_of(&item["content"])).filter(|text| !text.is_empty()).map(Message::System))
            }
            (Some(_), _) => add_user_message(&mut messages, &item["content"]),
            (None, kind) if kind.ends_with("_output") => messages.push(tool_result(&item["call_id"], &item["output"])),
            (None, kind) if kind == "reasoning" || kind.ends_with("_call") => open_turn(&mut messages).add_part(item),
            (None, _) => add_user_message(&mut messages, item),
        }
    }
    messages
}

/// Reads a tool's declaration, or those in anything that has a list of `tools`.
pub(crate) fn tools_in(declared: &Value) -> Vec<Tool> {
    if let Some(list) = declared["tools"].as_array() {
        return list.iter().flat_map(tools_in).collect();
    }
    let tool = ["function", "custom", "toolSpec"].iter().find_map(|field| declared.get(field)).unwrap_or(declared);
    let schema = ["/parameters", "/input_schema", "/inputSchema/json"].iter().find_map(|place| tool.pointer(place));
    let named = |name: &str| Tool {
        name: name.to_owned(),
        description: text_of(&tool["description"]),
        parameters: schema.cloned().unwrap_or_default(),
    };
    tool["name"].as_str().or(tool["type"].as_str()).map(named).into_iter().collect()
}
