//! `list`.

use std::io::IsTerminal;

use anyhow::Result;
use serde_json::{Value, json};

use super::common::{TaskArgs, print};
use crate::agent::one_shot_prompt;
use crate::run::shard::Shard;
use crate::suite::Suite;

#[derive(clap::Args)]
pub(super) struct ListArgs {
    /// Only part I of N, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// One JSON object a line, with each task's prompt and files
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    tasks: TaskArgs,
}

pub(super) fn list(ListArgs { shard, json, tasks }: ListArgs) -> Result<u8> {
    let suite = tasks.suite.open(tasks.mode)?;
    let listed = shard.unwrap_or(Shard::WHOLE).preview(&tasks.selection().apply(&suite)?);
    let ids: Vec<String> = listed.into_iter().map(|task| task.id).collect();
    if json {
        return ids.iter().try_fold(0, |_, id| print(description(&suite, id)?.to_string()));
    }
    let count = if std::io::stdout().is_terminal() { format!("\n\n{} tasks", ids.len()) } else { String::new() };
    print(ids.join("\n") + &count)
}

fn description(suite: &Suite, id: &str) -> Result<Value> {
    let task = suite.task(id)?;
    let files: Vec<Value> = task.files().map(|file| json!({"name": file.name(), "text": file.shown()})).collect();
    let spec_id = suite.entry(id).map(|entry| &entry.spec_id);
    Ok(json!({"task": id, "spec_id": spec_id, "mode": task.mode, "prompt": one_shot_prompt(&task), "files": files}))
}
