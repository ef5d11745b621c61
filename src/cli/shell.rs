//! `shell`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use nix::sys::signal::Signal;

use super::common::{SuiteArg, ToolArgs};
use crate::agent::{self, Agent, Backend, Credentials, Grader, Job};
use crate::refuse;
use crate::sandbox::Limits;
use crate::suite::{Mode, Selection};

#[derive(clap::Args)]
pub struct ShellArgs {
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

pub fn shell(arguments: ShellArgs) -> Result<u8> {
    let suite = arguments.suite.open(arguments.mode)?;
    let matching = Selection { filter: Some(arguments.task.clone()), ..Selection::default() }.apply(&suite)?;
    let exact =
        matching.iter().find(|entry| entry.id == arguments.task || crate::suite::stem_of(&entry.id) == arguments.task);
    let Some(entry) = exact.or(matching.first().filter(|_| matching.len() == 1)) else {
        refuse!(
            "{:?} matches {} tasks, such as {} and {}; give a whole id",
            arguments.task,
            matching.len(),
            matching[0].id,
            matching[1].id
        );
    };
    let command = (!arguments.command.is_empty())
        .then(|| shlex::try_join(arguments.command.iter().map(String::as_str)))
        .transpose()?;
    let options = agent::Options {
        backend: Backend::Command,
        agent_command: command,
        agent_mount: arguments.agent_mount,
        ..Default::default()
    };
    let checker = Arc::new(arguments.tools.checker()?);
    // Ctrl-C is for the shell. This comes before the gateway starts its threads.
    (Signal::SIGINT | Signal::SIGTTOU).thread_block()?;
    let agent = Agent::new(options.clone(), Credentials::find(&options)?, checker, suite.private_folders())?;
    let (task, folder) = (Arc::new(suite.load(entry)?), tempfile::tempdir()?);
    let job = Job {
        suite: &suite,
        task: &task,
        carried: Vec::new(),
        folder: folder.path(),
        recording: None,
        limits: Limits::default(),
        time_limit: None,
        grader: &Grader::new(agent.checker.clone(), Default::default()),
        allowance: None,
        cancellation: &Arc::default(),
        on_note: &|_| (),
    };
    // A shell that takes the terminal cannot hand it back, as our process group has no number in its namespace.
    let foreground = nix::unistd::tcgetpgrp(std::io::stdin());
    let status = agent.interact(&job);
    let _ = foreground.and_then(|group| nix::unistd::tcsetpgrp(std::io::stdin(), group));
    Ok(status? as u8)
}
