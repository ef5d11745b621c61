//! A launch as text that a person can read.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::backend::{Description, Entry};
use crate::gateway::format::{Message, Stop, Turn};
use crate::gateway::{self, Conversation, Secrets};
use crate::support::files::{last_line, write_atomic_with};
use crate::support::{excerpt, json_name};

/// In a launch's folder: what the agent printed.
pub(crate) const OUTPUT: &str = "output.jsonl";
const MAX_ENTRY_BYTES: usize = 20_000;
/// output.jsonl has the rest.
const MAX_LINES: usize = 500_000;

/// From the gateway's recording in `folder`. Where there is none, from what the agent printed to `output`.
pub(super) fn write(
    backend: &Description,
    folder: &Path,
    output: &Path,
    transcript: &Path,
    secrets: &Secrets,
) -> Result<()> {
    let conversations = gateway::conversations(folder)?;
    write_atomic_with(transcript, |out| {
        let mut writer = Writer { out, secrets };
        match conversations.is_empty() {
            true => writer.printed(backend, output),
            false => writer.conversations(&conversations),
        }
    })
}

/// What is in the recording was blanked when it was written.
fn text_of(write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<String> {
    let mut text = Vec::new();
    write(&mut Writer { out: &mut text, secrets: &Secrets::default() })?;
    Ok(String::from_utf8(text)?)
}

/// Of a launch that may still be running, from its recording.
pub(crate) fn so_far(folder: &Path) -> Result<String> {
    text_of(|writer| writer.conversations(&gateway::conversations(folder)?))
}

/// The model's latest answer or, with no recording, the last line of words that the agent printed.
pub(crate) fn latest(folder: &Path) -> Option<String> {
    let entries = match gateway::last_turn(folder) {
        Some(Ok(turn)) => entries_of(&Message::Assistant(turn)),
        Some(Err(error)) => vec![Entry::new("error", error)],
        None => {
            let line = last_line(&folder.join(OUTPUT)).filter(|line| !line.starts_with(b"{"))?;
            return Some(String::from_utf8_lossy(&line).into_owned());
        }
    };
    text_of(|writer| writer.entries(entries)).ok()
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    secrets: &'a Secrets,
}

impl Writer<'_> {
    fn entries(&mut self, entries: impl IntoIterator<Item = Entry>) -> Result<()> {
        for Entry { heading, text } in entries.into_iter().filter(|entry| !entry.text.trim().is_empty()) {
            // An entry joins parts that were each blanked alone.
            let text = self.secrets.scrub_text(&excerpt(text.trim_end(), MAX_ENTRY_BYTES));
            writeln!(self.out, "[{heading}]\n{text}\n")?;
        }
        Ok(())
    }

    fn conversations(&mut self, conversations: &[Conversation]) -> Result<()> {
        let mut shown = HashSet::new();
        for (number, conversation) in conversations.iter().enumerate() {
            if number > 0 {
                writeln!(self.out, "[conversation {}, without what is shown above]\n", number + 1)?;
            }
            for (place, message) in conversation.messages.iter().enumerate() {
                let is_new = shown.insert(message);
                let is_old_turn = number > 0 && matches!(**message, Message::Assistant(_));
                if place >= conversation.given || (is_new && !is_old_turn) {
                    self.entries(entries_of(message))?;
                }
            }
            self.entries(conversation.error.clone().map(|error| Entry::new("error", error)))?;
        }
        Ok(())
    }

    fn printed(&mut self, backend: &Description, output: &Path) -> Result<()> {
        for line in BufReader::new(File::open(output)?).split(b'\n').take(MAX_LINES) {
            let line = line?;
            let event = || serde_json::from_slice(&line).ok().filter(Value::is_object);
            match backend.own_transcript.and_then(|read| Some(read(&event()?))) {
                Some(entries) => self.entries(entries)?,
                None => writeln!(self.out, "{}", excerpt(&String::from_utf8_lossy(&line), MAX_ENTRY_BYTES))?,
            }
        }
        Ok(())
    }
}

fn entries_of(message: &Message) -> Vec<Entry> {
    match message {
        Message::System(text) => vec![Entry::new("system", text.clone())],
        Message::User(text) => vec![Entry::new("user", text.clone())],
        Message::ToolResult { text, .. } => vec![Entry::new("tool result", text.clone())],
        Message::Assistant(Turn { reasoning, text, calls, stop }) => {
            let mut entries = vec![Entry::new("thinking", reasoning.clone()), Entry::new("assistant", text.clone())];
            entries
                .extend(calls.iter().map(|call| Entry::new("tool call", format!("{} {}", call.name, call.arguments))));
            let unusual = stop.filter(|stop| !matches!(stop, Stop::Finished | Stop::ToolCalls));
            entries.extend(unusual.map(|stop| Entry::new("stopped", json_name(&stop))));
            entries
        }
    }
}
