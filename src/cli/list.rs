//! `list`.

use std::io::IsTerminal;

use anyhow::Result;

use super::common::{TaskArgs, print};
use crate::run::settings::PlannedTask;
use crate::run::shard::Shard;

/// Reads no task's files.
pub fn selected(tasks: &TaskArgs, shard: Option<Shard>) -> Result<Vec<PlannedTask>> {
    let suite = tasks.suite.open(tasks.mode)?;
    let unread = crate::support::digest::Digest::of("");
    let entries = tasks.selection.apply(&suite)?.into_iter();
    let planned: Vec<_> = entries
        .map(|entry| PlannedTask {
            id: entry.id.clone(),
            spec_id: String::new(),
            input: unread,
            reference_proof_steps: entry.reference_proof_steps,
        })
        .collect();
    Ok(shard.unwrap_or(Shard { index: 1, count: 1 }).pick(&planned).into_iter().cloned().collect())
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only part I of N, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    tasks: TaskArgs,
}

pub fn list(ListArgs { shard, tasks }: ListArgs) -> Result<u8> {
    let ids: Vec<String> = selected(&tasks, shard)?.into_iter().map(|task| task.id).collect();
    let count = if std::io::stdout().is_terminal() { format!("\n\n{} tasks", ids.len()) } else { String::new() };
    print(ids.join("\n") + &count)
}
