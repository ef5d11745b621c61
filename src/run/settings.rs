//! What a run is: `run.json`. It holds no path, key or user name.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::shard::Shard;
use crate::agent::{Backend, Release};
use crate::gateway::prices::Price;
use crate::refuse;
use crate::sandbox::Isolation;
use crate::suite::Mode;
use crate::support::digest::Digest;
use crate::toolchain::Identity;

/// Of run folders and bundles. Every release reads all earlier ones.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedTask {
    pub id: String,
    pub spec_id: String,
    pub input: Digest,
    pub reference_proof_steps: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    pub format: u32,
    pub rules: u32,
    pub version: String,
    pub started: jiff::Timestamp,
    pub mode: Mode,
    pub backend: Backend,
    pub model: Option<String>,
    pub reasoning_effort: Option<String>,
    pub max_output_tokens: Option<u64>,
    pub agent: Option<Release>,
    pub skills: Vec<String>,
    pub allowed_hosts: Vec<String>,
    pub price: Option<Price>,
    pub replayed: bool,
    pub toolchain: Identity,
    /// The weakest under which any part of the run was made.
    pub isolation: Isolation,
    /// Zero means none, here and in the next.
    pub timeout_secs: u64,
    pub check_timeout_secs: u64,
    pub attempts: u32,
    pub max_continuations: u32,
    pub from_task_list: bool,
    pub shard: Option<Shard>,
    /// The whole selection, other shards' tasks included.
    pub tasks: Vec<PlannedTask>,
}

pub fn limit(seconds: u64) -> Option<Duration> {
    (seconds > 0).then(|| Duration::from_secs(seconds.min(u32::MAX.into())))
}

impl Settings {
    pub fn own_tasks(&self) -> Vec<&PlannedTask> {
        self.shard.map_or_else(|| self.tasks.iter().collect(), |shard| shard.pick(&self.tasks))
    }

    /// The first thing that keeps two sets of results from being one run.
    pub fn conflict(&self, other: &Self) -> Option<String> {
        let describe = |settings: &Self| {
            let or_none = |value: Option<String>| value.unwrap_or("none".into());
            [
                ("--mode", settings.mode.to_string()),
                ("--backend", settings.backend.to_string()),
                ("--model", or_none(settings.model.clone())),
                ("--reasoning-effort", or_none(settings.reasoning_effort.clone())),
                ("--max-output-tokens", or_none(settings.max_output_tokens.map(|tokens| tokens.to_string()))),
                ("--attempts", settings.attempts.to_string()),
                ("--skills", format!("{:?}", settings.skills)),
                ("--check-timeout", settings.check_timeout_secs.to_string()),
                ("the toolchain", settings.toolchain.digest.to_string()),
                ("the version of the grading rules", settings.rules.to_string()),
            ]
        };
        if let Some(((name, ours), (_, theirs))) =
            describe(self).into_iter().zip(describe(other)).find(|(ours, theirs)| ours != theirs)
        {
            return Some(format!("{name} was {ours} and is now {theirs}"));
        }
        let inputs: HashMap<&str, Digest> = self.tasks.iter().map(|task| (task.id.as_str(), task.input)).collect();
        let changed =
            other.tasks.iter().find(|task| inputs.get(task.id.as_str()).is_some_and(|input| *input != task.input));
        changed.map(|task| format!("the suite has changed: {} or its context is not what it was", task.id))
    }

    pub fn sorted_ids(&self) -> Vec<&str> {
        let mut ids: Vec<&str> = self.tasks.iter().map(|task| task.id.as_str()).collect();
        ids.sort_unstable();
        ids
    }

    /// Takes on what `other` adds to the account of how the results were made.
    pub fn absorb(&mut self, other: &Self) {
        self.isolation = self.isolation.max(other.isolation);
        self.replayed |= other.replayed;
        self.price = self.price.or(other.price);

        // A CLI that has updated itself must not make paid work impossible to finish.
        if let (Some(ours), Some(theirs)) = (&mut self.agent, &other.agent)
            && !ours.version.split("; ").any(|known| known == theirs.version)
        {
            ours.version = format!("{}; {}", ours.version, theirs.version);
        }
        self.max_continuations = self.max_continuations.max(other.max_continuations);
        self.allowed_hosts.extend(other.allowed_hosts.iter().cloned());
        self.allowed_hosts.sort();
        self.allowed_hosts.dedup();
    }

    /// These settings, resumed with `wanted`. Tasks that are no longer selected stay.
    pub fn extended(mut self, mut wanted: Self) -> Result<Self> {
        let remedy = "Resume with the earlier settings, or start afresh in another --output-dir";
        // A run under earlier rules keeps their number until all that it holds has been graded again.
        wanted.rules = wanted.rules.min(self.rules);
        if let Some(conflict) = self.conflict(&wanted) {
            refuse!("cannot resume: {conflict}. {remedy}");
        }
        if self.price.zip(wanted.price).is_some_and(|(ours, theirs)| ours != theirs) {
            refuse!("cannot resume: --price is not the one in run.json. Leave it out, and that one is used");
        }
        let is_fixed = self.from_task_list || self.shard.is_some();
        if self.from_task_list != wanted.from_task_list
            || self.shard != wanted.shard
            || (is_fixed && self.sorted_ids() != wanted.sorted_ids())
        {
            refuse!("cannot resume: the task list or the shard is not the one that the run began with. {remedy}");
        }
        self.absorb(&wanted);
        self.timeout_secs = wanted.timeout_secs;
        let known: std::collections::HashSet<String> = self.tasks.iter().map(|task| task.id.clone()).collect();
        self.tasks.extend(wanted.tasks.into_iter().filter(|task| !known.contains(&task.id)));
        Ok(self)
    }
}
