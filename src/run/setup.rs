//! What an agent is given to work with, beyond its model.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::condition::Condition;
use crate::agent::Agent;
use crate::sandbox::Limits;
use crate::support::digest::Digest;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    /// With keys blanked, as it is published. The digest is of the real text.
    pub agent_command: Option<String>,
    pub agent_command_digest: Option<Digest>,
    pub agent_mounts: Vec<String>,
    pub skills_digest: Digest,
    pub has_own_skills: bool,
    /// Where it was not chosen, the least that any machine of the run gave.
    pub task_memory_bytes: u64,
    pub task_memory_was_chosen: bool,
    pub task_disk_bytes: u64,
    pub task_processes: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context_window: Option<u64>,
    /// The run began in format 1, so its first launches may have had another set-up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

impl Setup {
    pub(crate) fn of(agent: &Agent, limits: &Limits, task_memory_was_chosen: bool) -> Result<Self> {
        let command = agent.options.agent_command.as_deref();
        let secrets = &agent.gateway.settings().secrets;
        // With the slash, a bundle knows the home folder itself for a private path.
        let name = |mount: &PathBuf| Ok(std::path::absolute(mount)?.join("").to_string_lossy().into_owned());
        let mut agent_mounts = agent.options.agent_mount.iter().map(name).collect::<Result<Vec<_>>>()?;
        agent_mounts.sort();
        Ok(Self {
            agent_command: command.map(|command| without_keys(&secrets.scrub_text(command))),
            agent_command_digest: command.map(Digest::of),
            agent_mounts,
            skills_digest: agent.skills.digest(),
            has_own_skills: agent.options.skills.is_some(),
            task_memory_bytes: limits.memory,
            task_memory_was_chosen,
            task_disk_bytes: limits.disk,
            task_processes: limits.processes,
            context_window: agent.options.context_window,
            is_partial: false,
        })
    }

    /// Defaults go by that name: an upgrade or another node must not make paid work impossible to finish.
    pub(super) fn conditions(&self) -> Vec<Condition> {
        let chosen = |is_chosen: bool, value: String| if is_chosen { value } else { "the default".into() };
        let size = |bytes| format!("{} ({bytes} bytes)", ByteSize(bytes));
        vec![
            Condition::new(
                "--agent-command",
                self.agent_command_digest.map_or("none".into(), |digest| digest.to_string()),
            ),
            Condition::new("--agent-mount", format!("{:?}", self.agent_mounts)),
            Condition::new("the content of --skills", chosen(self.has_own_skills, self.skills_digest.to_string())),
            Condition::new("--task-memory", chosen(self.task_memory_was_chosen, size(self.task_memory_bytes))),
            Condition::new("--task-disk", size(self.task_disk_bytes)),
            Condition::new("--task-processes", self.task_processes.to_string()),
            Condition::new(
                "--context-window",
                self.context_window.map_or("the default".into(), |tokens| tokens.to_string()),
            ),
        ]
    }
}

/// Blanks the value of each variable or flag whose name tells of a secret.
fn without_keys(command: &str) -> String {
    let tells_of_a_secret = |name: &str| {
        let name = name.trim_end_matches(':').to_lowercase();
        ["key", "token", "secret", "password", "bearer"].iter().any(|sign| name.ends_with(sign))
    };
    let (mut shown, mut is_value) = (String::new(), false);
    for piece in command.split_inclusive(|c: char| c == '=' || c.is_whitespace()) {
        let word = piece.trim_end_matches(|c: char| c == '=' || c.is_whitespace());
        shown += if is_value && !word.is_empty() { "***" } else { word };
        shown += &piece[word.len()..];
        is_value = tells_of_a_secret(word) || (is_value && word.is_empty());
    }
    shown
}

#[test]
fn keys_in_a_command_are_not_published() {
    let command = "MY_TOKEN=abc ./agent --api-key  def --max-tokens=9";
    assert_eq!(without_keys(command), "MY_TOKEN=*** ./agent --api-key  *** --max-tokens=9");
}
