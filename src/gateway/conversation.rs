//! The conversations in a recording, in no provider's format.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::format::sse::Decoder;
use super::format::{Dialect, Message, Said, Tool, Turn, faults, messages_in, text_of, tools_in};
use super::recording::{self, Answer, Recorded};
use crate::support::files::last_line;

/// A history that only ever grew. A compaction starts another, and so does a subagent.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Conversation {
    /// All that the agent's program says before the first message.
    pub system: Arc<str>,
    pub tools: Arc<[Tool]>,
    /// Each answer is as the model gave it, whatever the agent kept of it.
    pub messages: Vec<Arc<Message>>,
    /// How many of them came with the first request. The model wrote the turns after those.
    pub given: usize,
    /// Why the recording's last request has no answer.
    pub error: Option<String>,
}

/// Those of the launch whose `agent` folder is `folder`, in the order in which they began.
pub(crate) fn conversations(folder: &Path) -> Result<Vec<Conversation>> {
    let mut reader = Reader::default();
    recording::read(folder, |request, answer, is_last| reader.add(&request, &answer, is_last))?;
    Ok(reader.conversations)
}

/// The latest answer in a recording that may still be growing, or why its latest request has none.
pub(crate) fn last_turn(folder: &Path) -> Option<Result<Turn, String>> {
    let answer: Answer = serde_json::from_slice(&last_line(&folder.join(recording::FILE))?).ok()?;
    Some(turn_in(Dialect::at(&answer.path)?, &answer))
}

/// A request, by its number of messages and the last of them. Agents rewrite older ones, and move marks among them.
#[derive(PartialEq, Eq, Hash)]
struct Place(usize, Option<Message>);

impl Place {
    fn after(messages: &[Message]) -> Self {
        let last = messages.last().map(|message| match message {
            Message::ToolResult { call_id, .. } => {
                Message::ToolResult { call_id: call_id.clone(), text: String::new() }
            }
            other => other.clone(),
        });
        Self(messages.len(), last)
    }
}

#[derive(Default)]
struct Reader {
    conversations: Vec<Conversation>,
    /// The conversation that each request is the latest of.
    open: HashMap<Place, usize>,
    /// An agent that slides a window over its history begins a conversation with every request.
    shared: HashSet<Arc<Message>>,
}

impl Reader {
    fn add(&mut self, request: &Recorded, answer: &Answer, is_last: bool) {
        let Some(dialect) = Dialect::at(&answer.path) else { return };
        let turn = turn_in(dialect, answer);
        // Any other request that failed was sent again.
        if turn.is_err() && !is_last {
            return;
        }
        let mut messages = messages_in(request.field(dialect.history_field()));
        let preamble = messages.iter().take_while(|message| matches!(message, Message::System(_))).count();
        let preamble: Vec<Message> = messages.drain(..preamble).collect();
        let last_turn = messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
        let earlier = last_turn.and_then(|at| Some((self.open.remove(&Place::after(&messages[..at]))?, at + 1)));
        let (number, known) = earlier.unwrap_or_else(|| (self.begin(request, dialect, preamble, messages.len()), 0));
        self.open.insert(Place::after(&messages), number);
        self.conversations[number].error = turn.as_ref().err().cloned();
        for message in messages.into_iter().skip(known).chain(turn.map(Message::Assistant)) {
            let message = self.shared.get(&message).cloned().unwrap_or_else(|| Arc::new(message));
            self.shared.insert(message.clone());
            self.conversations[number].messages.push(message);
        }
    }

    fn begin(&mut self, request: &Recorded, dialect: Dialect, preamble: Vec<Message>, given: usize) -> usize {
        let apart = ["instructions", "system"].into_iter().flat_map(|name| request.field(name)).map(text_of);
        let leading = preamble.into_iter().filter_map(|message| match message {
            Message::System(text) => Some(text),
            _ => None,
        });
        let system = apart.chain(leading).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
        let in_history = request.field(dialect.history_field()).into_iter().filter(|item| item["tools"].is_array());
        let declared = ["tools", "toolConfig"].into_iter().flat_map(|name| request.field(name)).chain(in_history);
        let tools: Vec<Tool> = declared.flat_map(tools_in).collect();
        let previous = self.conversations.last();
        self.conversations.push(Conversation {
            system: previous.map(|one| one.system.clone()).filter(|same| **same == system).unwrap_or(system.into()),
            tools: previous.map(|one| one.tools.clone()).filter(|same| **same == tools).unwrap_or(tools.into()),
            messages: Vec::new(),
            given,
            error: None,
        });
        self.conversations.len() - 1
    }
}

fn turn_in(dialect: Dialect, answer: &Answer) -> Result<Turn, String> {
    let events = Decoder::all_in(answer.body.as_bytes());
    let fault = match answer.status {
        0 | 200..300 => events.iter().find_map(faults::error_in),
        status => Some(faults::of_status(status, None, &answer.body)),
    };
    match fault {
        Some(fault) => Err(fault.detail.unwrap_or_default()),
        None if !answer.whole => Err("no whole answer came".into()),
        None => {
            let turn = Said::in_events(dialect, &events).turn;
            Ok(Turn { stop: answer.stop.or(turn.stop), ..turn })
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::gateway::format::{Stop, ToolCall};
    use crate::gateway::recording::Recorder;
    use crate::gateway::{Secrets, Usage};

    fn read_back(dialect: Dialect, exchanges: &[(Value, Value)]) -> Vec<Conversation> {
        let folder = tempfile::tempdir().unwrap();
        let mut recorder = Recorder::new(folder.path().join(recording::FILE));
        for (request, body) in exchanges {
            let (path, body, usage) = (dialect.path().into(), body.to_string(), Usage::default());
            let answer =
                Answer { path, status: 200, content_type: String::new(), body, whole: true, usage, stop: None };
            recorder.record(request, &answer, &Secrets::default()).unwrap();
        }
        conversations(folder.path()).unwrap()
    }

    /// A first request, its answer, and the result of the call in that.
    fn sample(dialect: Dialect) -> [Value; 3] {
        let user = json!({"role": "user", "content": "Prove."});
        match dialect {
            Dialect::Chat => [
                json!({"messages": [{"role": "system", "content": "Be brief."}, user],
                    "tools": [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}}]}),
                json!({"choices": [{"message": {"content": "So.", "reasoning_content": "Hm.",
                    "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{}"}}]}}]}),
                json!({"role": "tool", "tool_call_id": "1", "content": "ok"}),
            ],
            Dialect::Responses => [
                json!({"instructions": "Be brief.", "input": [{"type": "additional_tools", "role": "developer", "tools": [{"type":
                    "namespace", "name": "n", "tools": [{"type": "function", "name": "f", "description": "d", "parameters": {}}]}]}, user]}),
                json!({"output": [{"type": "reasoning", "summary": [{"text": "Hm."}]}, {"role": "assistant", "content": [{"text": "So."}]},
                    {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"}]}),
                json!({"type": "function_call_output", "call_id": "1", "output": "ok"}),
            ],
            Dialect::Messages => [
                json!({"system": "Be brief.", "messages": [user], "tools": [{"name": "f", "description": "d", "input_schema": {}}]}),
                json!({"content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "So."},
                    {"type": "tool_use", "id": "1", "name": "f", "input": {}}]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]}),
            ],
            Dialect::Converse => [
                json!({"system": [{"text": "Be brief."}], "messages": [{"role": "user", "content": [{"text": "Prove."}]}],
                    "toolConfig": {"tools": [{"toolSpec": {"name": "f", "description": "d", "inputSchema": {"json": {}}}}]}}),
                json!({"output": {"message": {"content": [{"reasoningContent": {"reasoningText": {"text": "Hm."}}}, {"text": "So."},
                    {"toolUse": {"toolUseId": "1", "name": "f", "input": {}}}]}}}),
                json!({"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "ok"}]}}]}),
            ],
        }
    }

    #[test]
    fn every_dialect_gives_the_same_conversation() {
        let call = ToolCall { id: "1".into(), name: "f".into(), arguments: "{}".into(), is_freeform: false };
        let turn = Turn { reasoning: "Hm.".into(), text: "So.".into(), calls: vec![call], stop: Some(Stop::ToolCalls) };
        let (turn, result) = (Message::Assistant(turn), Message::ToolResult { call_id: "1".into(), text: "ok".into() });
        let expected = Conversation {
            system: "Be brief.".into(),
            tools: [Tool { name: "f".into(), description: "d".into(), parameters: json!({}) }].into(),
            messages: [Message::User("Prove.".into()), turn.clone(), result, turn].map(Arc::new).into(),
            given: 1,
            error: None,
        };
        for dialect in [Dialect::Responses, Dialect::Chat, Dialect::Messages, Dialect::Converse] {
            let [first, answer, result] = sample(dialect);
            let mut second = first.clone();
            let history = second[dialect.history_field()].as_array_mut().unwrap();
            history.extend(Said::in_events(dialect, std::slice::from_ref(&answer)).items.into_iter().chain([result]));
            // Another conversation comes between the two requests.
            let aside = json!({dialect.history_field(): [{"role": "user", "content": "Name this."}]});
            let found = read_back(dialect, &[first, aside, second].map(|request| (request, answer.clone())));
            assert_eq!((&found[0], found.len()), (&expected, 2), "{dialect:?}");
        }
    }
}
