//! A task's sandbox, with the user in the agent's place.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use nix::sys::signal::Signal;

use super::backend::Backend;
use super::credentials::Credentials;
use super::grader::Grader;
use super::job::Job;
use super::options::Options;
use super::ready::Agent;
use crate::check::Checker;
use crate::sandbox::Limits;
use crate::suite::{Entry, Suite};

/// Runs `command`, or else a shell, on the user's own terminal. Gives its exit status.
pub(crate) fn open_shell(
    suite: &Suite,
    entry: &Entry,
    command: Option<String>,
    mounts: Vec<PathBuf>,
    checker: Checker,
) -> Result<i32> {
    let options =
        Options { backend: Backend::Command, agent_command: command, agent_mount: mounts, ..Options::default() };
    // Ctrl-C is for the shell. This comes before the gateway starts its threads.
    (Signal::SIGINT | Signal::SIGTTOU).thread_block()?;
    let credentials = Credentials::find(&options)?;
    let agent = Agent::new(options, credentials, Arc::new(checker), suite.private_folders())?;
    let (task, folder) = (Arc::new(suite.load(entry)?), tempfile::tempdir()?);
    let job = Job {
        suite,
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
    status
}
