//! Turns an agent's event stream into text that a person can read.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::Backend;
use crate::support::excerpt;

const MAX_ENTRY_BYTES: usize = 20_000;
/// output.jsonl has the rest.
const MAX_LINES: usize = 500_000;

pub fn write(backend: Backend, events: &Path, transcript: &Path) -> Result<()> {
    let mut out = BufWriter::new(File::create(transcript)?);
    for line in BufReader::new(File::open(events)?).split(b'\n').take(MAX_LINES) {
        let line = line?;
        let is_event = backend != Backend::Command && line.starts_with(b"{");
        match is_event.then(|| serde_json::from_slice::<Value>(&line).ok()).flatten() {
            Some(event) => {
                for (speaker, text) in entries(&event).into_iter().filter(|(_, text)| !text.trim().is_empty()) {
                    writeln!(out, "[{speaker}]\n{}\n", excerpt(text.trim_end(), MAX_ENTRY_BYTES))?;
                }
            }
            None => writeln!(out, "{}", excerpt(&String::from_utf8_lossy(&line), MAX_ENTRY_BYTES))?,
        }
    }
    Ok(out.flush()?)
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(parts) => {
            parts.iter().map(|part| text(part.get("text").unwrap_or(part))).collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}

fn call(name: &Value, arguments: &Value) -> (&'static str, String) {
    ("tool call", format!("{} {}", text(name), text(arguments)))
}

/// The CLIs' event types do not clash, so one table serves them all.
fn entries(event: &Value) -> Vec<(&'static str, String)> {
    let (item, data) = (&event["item"], &event["data"]);
    match event["type"].as_str().unwrap_or_default() {
        // Codex
        "item.completed" => match item["type"].as_str().unwrap_or_default() {
            "agent_message" => vec![("assistant", text(&item["text"]))],
            "reasoning" => vec![("thinking", text(&item["text"]))],
            "command_execution" => {
                vec![("tool call", text(&item["command"])), ("tool result", text(&item["aggregated_output"]))]
            }
            "error" => vec![("error", text(&item["message"]))],
            _ => vec![("tool call", item.to_string())],
        },
        "error" => vec![("error", text(&event["message"]))],
        // Claude Code, Cursor, pi and our own loop
        "assistant" | "user" | "message_end" if event["message"]["role"] == "toolResult" => {
            vec![("tool result", text(&event["message"]["content"]))]
        }
        "assistant" | "user" | "message_end" => {
            let blocks = event["message"]["content"].as_array().into_iter().flatten();
            let speaker =
                if event["type"] == "user" || event["message"]["role"] == "user" { "user" } else { "assistant" };
            let entry = |block: &Value| match block["type"].as_str().unwrap_or_default() {
                "tool_use" => call(&block["name"], &block["input"]),
                "toolCall" => call(&block["name"], &block["arguments"]),
                "tool_result" => ("tool result", text(&block["content"])),
                "thinking" => ("thinking", text(&block["thinking"])),
                _ => (speaker, text(&block["text"])),
            };
            blocks.map(entry).chain([("error", text(&event["message"]["errorMessage"]))]).collect()
        }
        "tool_call" if event["subtype"] == "completed" => vec![("tool call", text(&event["tool_call"]))],
        // Copilot
        "assistant.message" => vec![("assistant", text(&data["content"]))],
        "tool.execution_start" => vec![call(&data["toolName"], &data["arguments"])],
        "tool.execution_complete" => vec![("tool result", text(&data["result"]["content"]))],
        "session.error" => vec![("error", text(&data["message"]))],
        _ => Vec::new(),
    }
}
