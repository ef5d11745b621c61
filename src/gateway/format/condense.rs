//! What a stream said, without the wrapping that it repeats around every token.
//!
//! The result is still a stream in the provider's format, so it can be replayed as it is.

use serde_json::Value;

/// Fields whose pieces a client joins.
const TEXTS: &[&str] = &[
    "content",
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "summary",
    "refusal",
    "arguments",
    "input",
    "text",
    "thinking",
    "partial_json",
    "delta",
];
/// Fields that differ from piece to piece, and of which the last will do.
const PASSING: [&str; 6] = ["created", "obfuscation", "sequence_number", "logprobs", "usage", "timings"];

#[derive(Default)]
pub(crate) struct Condenser {
    events: Vec<Value>,
}

impl Condenser {
    pub(crate) fn add(&mut self, mut event: Value) {
        // These repeat the request.
        if let Some(response) = event.get_mut("response").and_then(Value::as_object_mut) {
            response.retain(|name, _| !matches!(name.as_str(), "instructions" | "tools"));
        }
        // A chat stream may give each piece an id of its own, which no client reads.
        if let Some(id) = self.events.last().filter(|_| event["choices"].is_array()).and_then(|last| last.get("id")) {
            event["id"] = id.clone();
        }
        match self.events.last_mut() {
            Some(last) if is_piece(&event) && continues(last, &event) => join(last, event),
            _ => self.events.push(event),
        }
    }

    pub(crate) fn events(&self) -> &[Value] {
        &self.events
    }

    /// `None` if there was no event.
    pub(crate) fn stream(&self, saw_done: bool) -> Option<String> {
        let show = |event: &Value| match event["type"].as_str() {
            Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let ending = saw_done.then(|| "data: [DONE]\n\n".to_owned());
        (!self.events.is_empty()).then(|| self.events.iter().map(show).chain(ending).collect())
    }
}

/// Visits the texts in `event` that a client joins.
pub(crate) fn for_each_text(event: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match event {
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_text(item, visit)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| match value {
            Value::String(text) if TEXTS.contains(&name.as_str()) => visit(text),
            inner => for_each_text(inner, visit),
        }),
        _ => {}
    }
}

pub(crate) fn is_piece(event: &Value) -> bool {
    let choice = &event["choices"][0];
    event["type"].as_str().is_some_and(|kind| kind.ends_with(".delta") || kind == "content_block_delta")
        || event["contentBlockDelta"].is_object()
        || (choice["delta"].is_object() && choice["finish_reason"].is_null())
}

/// Whether the two differ in nothing but their texts and passing fields.
fn continues(earlier: &Value, later: &Value) -> bool {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            let field_continues = |(name, new): (&String, &Value)| match earlier.get(name) {
                Some(Value::String(_)) if new.is_string() && TEXTS.contains(&name.as_str()) => true,
                Some(old) => PASSING.contains(&name.as_str()) || continues(old, new),
                None => false,
            };
            earlier.len() == later.len() && later.iter().all(field_continues)
        }
        (Value::Array(earlier), Value::Array(later)) => {
            earlier.len() == later.len() && earlier.iter().zip(later).all(|(old, new)| continues(old, new))
        }
        _ => earlier == later,
    }
}

fn join(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (name, new) in later {
                match (&mut earlier[&name], new) {
                    (Value::String(text), Value::String(more)) if TEXTS.contains(&name.as_str()) => *text += &more,
                    (old, new) if PASSING.contains(&name.as_str()) => *old = new,
                    (old, new) => join(old, new),
                }
            }
        }
        (Value::Array(earlier), Value::Array(later)) => {
            earlier.iter_mut().zip(later).for_each(|(old, new)| join(old, new))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::gateway::format::sse::Decoder;

    const PLACES: [&str; 4] =
        ["/choices/0/delta/content", "/choices/0/delta/tool_calls/0/function/arguments", "/delta/text", "/delta"];

    fn piece(kind: usize, text: &str, number: usize) -> Value {
        let call = json!({"tool_calls": [{"index": 0, "function": {"arguments": text}}]});
        match kind {
            0 => json!({"id": "c", "created": number, "choices": [{"delta": {"content": text}}]}),
            1 => json!({"id": "c", "choices": [{"delta": call, "finish_reason": null}]}),
            2 => json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
            _ => json!({"type": "response.output_text.delta", "sequence_number": number, "delta": text}),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn each_run_of_pieces_becomes_one_event_with_the_same_text(pieces in prop::collection::vec((0..4usize, ".{0,5}"), 1..40)) {
            let mut condenser = Condenser::default();
            pieces.iter().enumerate().for_each(|(number, (kind, text))| condenser.add(piece(*kind, text, number)));
            let events = Decoder::default().feed(condenser.stream(true).unwrap().as_bytes());
            let runs: Vec<_> = pieces.chunk_by(|a, b| a.0 == b.0).collect();
            prop_assert_eq!(events.len(), runs.len());
            for (event, run) in events.iter().zip(runs) {
                let said: String = run.iter().map(|(_, text)| text.as_str()).collect();
                prop_assert_eq!(event.pointer(PLACES[run[0].0]), Some(&json!(said)));
            }
        }
    }
}
