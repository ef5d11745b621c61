//! Each attempt of a run as one conversation in OpenAI's chat format, whatever the backend and the provider.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::load::{Evidence, Run};
use crate::bundle::{self, EVIDENCE};
use crate::check::{Report, Verdict};
use crate::gateway::format::{Message, Tool, ToolCall};
use crate::gateway::{Conversation, RECORDING, conversations};
use crate::run::Record;
use crate::run::folder::round_folder;
use crate::support::files::{parent, read_json, stays_inside};

const GRADING: &str = "grading/check.json";

#[derive(Default)]
pub struct Count {
    pub written: usize,
    pub unrecorded: usize,
}

pub fn write(runs: &[Run], only_passed: bool, out: &mut dyn Write) -> Result<Count> {
    let mut count = Count::default();
    for run in runs {
        let unpacked = tempfile::tempdir()?;
        let root = match &run.evidence {
            Evidence::Folder(root) => root.clone(),
            Evidence::Bundle(path) => unpack(path, unpacked.path())?,
            Evidence::None => unpacked.path().to_owned(),
        };
        for record in run.records.iter().filter(|record| stays_inside(Path::new(&record.benchmark))) {
            for attempt in (1..).map_while(|number| Attempt::read(&root, record, number)) {
                let is_wanted =
                    |report: &&Report| report.reward().is_some() && (!only_passed || report.verdict == Verdict::Pass);
                let Some(report) = attempt.report.as_ref().filter(is_wanted) else { continue };
                match attempt
                    .line(run, record, report)
                    .with_context(|| format!("cannot read the recording of {}", record.benchmark))?
                {
                    Some(line) => count.written += writeln!(out, "{line}").map(|()| 1)?,
                    None => count.unrecorded += 1,
                }
            }
        }
    }
    Ok(count)
}

/// Gives the folder that then holds the recordings and the verdicts, laid out as in a run.
fn unpack(bundle: &Path, target: &Path) -> Result<PathBuf> {
    let visit = |name: &str, content: &mut dyn std::io::Read| {
        let whole = name.rsplit_once(".part-").map_or(name, |(whole, _)| whole);
        if whole.ends_with(RECORDING) || whole.ends_with(GRADING) {
            fs::create_dir_all(parent(&target.join(whole)))?;
            std::io::copy(content, &mut File::options().create(true).append(true).open(target.join(whole))?)?;
        }
        Ok(())
    };
    bundle::verify(bundle, visit).map(|_| target.join(EVIDENCE))
}

struct Attempt {
    number: usize,
    /// The folder of each launch of each round, in order.
    launches: Vec<PathBuf>,
    /// Of its last round that has one.
    report: Option<Report>,
}

impl Attempt {
    fn read(root: &Path, record: &Record, number: usize) -> Option<Self> {
        let rounds = (0..).map(|round| root.join(round_folder(&record.benchmark, number, round)));
        let rounds: Vec<PathBuf> = rounds.take_while(|folder| folder.is_dir()).collect();
        let graded = |(index, folder): (usize, &PathBuf)| {
            Some((index, read_json::<Report>(&folder.join(GRADING)).ok().filter(|report| report.reward().is_some())?))
        };
        let (last, report) = rounds.iter().enumerate().rev().find_map(graded).unzip();
        let launches_of = |round: &PathBuf| {
            let earlier = (1..).map(|launch| round.join(format!("agent/attempts/attempt-{launch}")));
            earlier.take_while(|folder| folder.is_dir()).chain([round.join("agent")]).collect::<Vec<_>>()
        };
        let launches = rounds.get(..=last.unwrap_or(0))?.iter().flat_map(launches_of).collect();
        Some(Self { number, launches, report })
    }

    fn line(&self, run: &Run, record: &Record, report: &Report) -> Result<Option<Value>> {
        let mut all = self.launches.iter().map(|folder| conversations(folder)).collect::<Result<Vec<_>>>()?.concat();
        let turns = |conversation: &Conversation| {
            conversation.messages.len() - conversation.given.min(conversation.messages.len())
        };
        all.retain(|conversation| turns(conversation) > 0);
        // An agent's program also asks for titles and summaries, with other tools or none.
        let Some(tools) =
            all.iter().max_by_key(|one| (!one.tools.is_empty(), turns(one))).map(|main| main.tools.clone())
        else {
            return Ok(None);
        };
        let (own, aside): (Vec<_>, Vec<_>) = all.iter().partition(|one| one.tools.first() == tools.first());
        let mut seen = HashSet::new();
        let tools = own.iter().flat_map(|one| one.tools.iter()).filter(|tool| seen.insert(&tool.name));
        Ok(Some(json!({
            "task": record.benchmark,
            "messages": messages(&own),
            "tools": tools.map(tool).collect::<Vec<_>>(),
            "verdict": report.verdict,
            "reward": report.reward(),
            "run": run.name,
            "model": record.model.as_deref().unwrap_or_default(),
            "mode": record.mode,
            "attempt": self.number,
            "contexts": own.len(),
            "side_conversations": aside.len(),
        })))
    }
}

/// After a compaction or a new launch, what the model is given again is not repeated.
fn messages(conversations: &[&Conversation]) -> Vec<Value> {
    let system = Some(&conversations[0].system).filter(|text| !text.is_empty());
    let mut messages = Vec::from_iter(system.map(|text| json!({"role": "system", "content": &**text})));
    let (mut shown, mut calls) = (HashSet::new(), HashSet::new());
    for (number, conversation) in conversations.iter().enumerate() {
        for (place, message) in conversation.messages.iter().enumerate() {
            let is_new = match &**message {
                Message::ToolResult { call_id, .. } => calls.insert(call_id),
                other => shown.insert(other) && !matches!(other, Message::Assistant(_)),
            };
            if number == 0 || place >= conversation.given || is_new {
                messages.push(chat_message(message));
            }
        }
    }
    messages
}

fn chat_message(message: &Message) -> Value {
    match message {
        Message::System(text) => json!({"role": "system", "content": text}),
        Message::User(text) => json!({"role": "user", "content": text}),
        Message::ToolResult { call_id, text } => json!({"role": "tool", "content": text, "tool_call_id": call_id}),
        Message::Assistant(turn) => {
            let mut message = json!({"role": "assistant", "content": turn.text});
            if !turn.reasoning.is_empty() {
                message["reasoning_content"] = json!(turn.reasoning);
            }
            if !turn.calls.is_empty() {
                message["tool_calls"] = turn.calls.iter().map(call).collect();
            }
            message
        }
    }
}

/// The chat format has no tools that take plain text, so such a tool gets one argument, `input`.
fn call(call: &ToolCall) -> Value {
    let arguments =
        if call.is_freeform { json!({"input": call.arguments}).to_string() } else { call.arguments.clone() };
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}

fn tool(tool: &Tool) -> Value {
    let plain_text = || json!({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]});
    let parameters = if tool.parameters.is_null() { plain_text() } else { tool.parameters.clone() };
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": parameters}})
}
