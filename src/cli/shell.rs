//! `shell`.

use std::path::PathBuf;

use anyhow::Result;

use super::common::{SuiteArg, ToolArgs};
use crate::agent::open_shell;
use crate::suite::Mode;

#[derive(clap::Args)]
pub(super) struct ShellArgs {
    /// A task's id, or a part of it that only one task has
    task: String,
    /// Run this instead of a shell
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    suite: SuiteArg,
    /// The kind of task
    #[arg(long, default_value = "proof-completion")]
    mode: Mode,
    /// Show this folder too, read-only, at the same path
    #[arg(long, value_name = "DIR")]
    agent_mount: Vec<PathBuf>,
    #[command(flatten)]
    tools: ToolArgs,
}

pub(super) fn shell(arguments: ShellArgs) -> Result<u8> {
    let suite = arguments.suite.open(arguments.mode)?;
    let entry = suite.only_match(&arguments.task)?;
    let command = (!arguments.command.is_empty())
        .then(|| shlex::try_join(arguments.command.iter().map(String::as_str)))
        .transpose()?;
    let status = open_shell(&suite, entry, command, arguments.agent_mount, arguments.tools.checker()?)?;
    Ok(status as u8)
}
