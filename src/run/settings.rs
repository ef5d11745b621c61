//! What a run is: `run.json`. It holds no key.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::condition::Condition;
pub(crate) use super::planned::PlannedTask;
use super::setup::Setup;
use super::shard::Shard;
use super::spend::Spend;
use crate::agent::{Backend, PromptTemplate, Release};
use crate::check::Limits;
use crate::gateway::Sampling;
use crate::gateway::prices::Price;
use crate::refuse;
use crate::sandbox::Isolation;
use crate::suite::{Mode, Sample};
use crate::support::digest::Digest;
use crate::toolchain::Identity;

/// Of run folders and bundles. Every release reads all earlier ones.
pub(crate) const FORMAT_VERSION: u32 = 3;
pub(crate) const DEFAULT_TIMEOUT_SECS: u64 = 28_800;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub(crate) format: u32,
    pub(crate) rules: u32,
    pub(crate) version: String,
    pub(crate) started: jiff::Timestamp,
    pub(crate) mode: Mode,
    pub(crate) backend: Backend,
    pub(crate) model: Option<String>,
    pub(crate) reasoning_effort: Option<String>,
    pub(crate) max_output_tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Sampling::is_empty")]
    pub(crate) sampling: Sampling,
    /// Absent for the built-in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) prompt: Option<PromptTemplate>,
    /// For each attempt, with its continuations. Time has `timeout_secs`.
    #[serde(default, skip_serializing_if = "Spend::is_empty")]
    pub(crate) budget: Spend,
    pub(crate) agent: Option<Release>,
    pub(crate) skills: Vec<String>,
    pub(crate) allowed_hosts: Vec<String>,
    /// Absent in format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) setup: Option<Setup>,
    pub(crate) price: Option<Price>,
    pub(crate) replayed: bool,
    pub(crate) toolchain: Identity,
    /// The weakest under which any part of the run was made.
    pub(crate) isolation: Isolation,
    /// Zero means none, here and in the next.
    pub(crate) timeout_secs: u64,
    pub(crate) check_timeout_secs: u64,
    /// Absent where it is the default, here and in the next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) check_cpus: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) check_memory_bytes: Option<u64>,
    /// The seed of `--variant`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<u64>,
    pub(crate) attempts: u32,
    pub(crate) max_continuations: u32,
    pub(crate) from_task_list: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sample: Option<Sample>,
    pub(crate) shard: Option<Shard>,
    /// The whole selection, other shards' tasks included.
    pub(crate) tasks: Vec<PlannedTask>,
}

pub(crate) fn limit(seconds: u64) -> Option<Duration> {
    (seconds > 0).then(|| Duration::from_secs(seconds.min(u32::MAX.into())))
}

impl Settings {
    pub(crate) fn check_limits(&self) -> Limits {
        let default = Limits::default();
        Limits {
            seconds: self.check_timeout_secs,
            cpus: self.check_cpus.unwrap_or(default.cpus),
            memory_bytes: self.check_memory_bytes.unwrap_or(default.memory_bytes),
        }
    }

    pub(crate) fn own_tasks(&self) -> Vec<&PlannedTask> {
        self.shard.map_or_else(|| self.tasks.iter().collect(), |shard| shard.pick(&self.tasks))
    }

    /// All that could change a result. Those that format 1 lacks come last.
    fn conditions(&self) -> Vec<Condition> {
        fn or_none(value: Option<impl ToString>) -> String {
            value.map_or("none".into(), |value| value.to_string())
        }
        let mut conditions = vec![
            Condition::new("--mode", self.mode.to_string()),
            Condition::new("--backend", self.backend.to_string()),
            Condition::new("--model", or_none(self.model.as_deref())),
            Condition::new("--reasoning-effort", or_none(self.backend.effort(self.reasoning_effort.as_deref()))),
            Condition::new("--max-output-tokens", or_none(self.max_output_tokens)),
            Condition::new("--temperature", or_none(self.sampling.temperature)),
            Condition::new("--top-p", or_none(self.sampling.top_p)),
            Condition::new("--request-extra", or_none(self.sampling.extra_as_text())),
            Condition::new("the content of --prompt", or_none(self.prompt.as_ref().map(PromptTemplate::digest))),
            Condition::new("--task-cost", or_none(self.budget.cost_usd)),
            Condition::new("--task-tokens", or_none(self.budget.tokens)),
            Condition::new("--task-turns", or_none(self.budget.turns)),
            Condition::new("--variant", or_none(self.variant)),
            Condition::new("--attempts", self.attempts.to_string()),
            Condition::new("--max-continuations", self.max_continuations.to_string()),
            Condition::new("--skills", format!("{:?}", self.skills)),
            Condition::new("--allow-host", format!("{:?}", BTreeSet::from_iter(&self.allowed_hosts))),
            Condition::new("--timeout", self.timeout_secs.to_string()),
            Condition::new("--check-timeout", self.describe_check_limits()),
            Condition::new("the toolchain", self.toolchain.digest.to_string()),
            Condition::new("the version of the grading rules", self.rules.to_string()),
        ];
        conditions.extend(self.setup.iter().flat_map(Setup::conditions));
        conditions
    }

    /// The defaults go unsaid, so that a run from before they could be chosen keeps its digest.
    fn describe_check_limits(&self) -> String {
        let cpus = self.check_cpus.map(|cpus| format!(" with --check-cpus {cpus}"));
        let memory = self.check_memory_bytes.map(|bytes| format!(" with --check-memory {bytes}"));
        format!("{}{}{}", self.check_timeout_secs, cpus.unwrap_or_default(), memory.unwrap_or_default())
    }

    pub(crate) fn conditions_digest(&self) -> Digest {
        Digest::of_json(&self.conditions())
    }

    /// The first thing that keeps two sets of results from being one run.
    pub(crate) fn conflict(&self, other: &Self) -> Option<String> {
        if let Some((ours, theirs)) =
            self.conditions().into_iter().zip(other.conditions()).find(|(ours, theirs)| ours != theirs)
        {
            return Some(format!("{} was {} and is now {}", ours.name, ours.value, theirs.value));
        }
        let inputs: HashMap<&str, Digest> = self.tasks.iter().map(|task| (task.id.as_str(), task.input)).collect();
        let changed =
            other.tasks.iter().find(|task| inputs.get(task.id.as_str()).is_some_and(|input| *input != task.input));
        changed.map(|task| format!("the suite has changed: {} or its context is not what it was", task.id))
    }

    pub(crate) fn sorted_ids(&self) -> Vec<&str> {
        let mut ids: Vec<&str> = self.tasks.iter().map(|task| task.id.as_str()).collect();
        ids.sort_unstable();
        ids
    }

    /// Takes on what `other` adds to the account of how the results were made.
    pub(crate) fn absorb(&mut self, other: &Self) {
        self.isolation = self.isolation.max(other.isolation);
        self.replayed |= other.replayed;
        self.price = self.price.take().or(other.price.clone());

        // A CLI that has updated itself must not make paid work impossible to finish.
        if let (Some(ours), Some(theirs)) = (&mut self.agent, &other.agent)
            && !ours.version.split("; ").any(|known| known == theirs.version)
        {
            ours.version = format!("{}; {}", ours.version, theirs.version);
        }
        self.format = self.format.max(other.format);
        self.setup = match (self.setup.take(), other.setup.clone()) {
            (Some(ours), Some(theirs)) => Some(Setup {
                task_memory_bytes: ours.task_memory_bytes.min(theirs.task_memory_bytes),
                is_partial: ours.is_partial || theirs.is_partial,
                ..ours
            }),
            (ours, theirs) => ours.or(theirs).map(|known| Setup { is_partial: true, ..known }),
        };
    }

    /// These settings, resumed with `wanted`. Tasks that are no longer selected stay.
    pub(crate) fn extended(mut self, mut wanted: Self) -> Result<Self> {
        let remedy = "Leave the flag out, and the run's own is used; or start afresh in another --output-dir";
        // A run under earlier rules keeps their number until all that it holds has been graded again.
        wanted.rules = wanted.rules.min(self.rules);
        if let Some(conflict) = self.conflict(&wanted) {
            refuse!("cannot resume: {conflict}. {remedy}");
        }
        if self.price.as_ref().zip(wanted.price.as_ref()).is_some_and(|(ours, theirs)| ours != theirs) {
            refuse!("cannot resume: --price is not the one in run.json. Leave it out, and that one is used");
        }
        let is_fixed = self.from_task_list || self.sample.is_some() || self.shard.is_some();
        if self.from_task_list != wanted.from_task_list
            || self.shard != wanted.shard
            || (is_fixed && self.sorted_ids() != wanted.sorted_ids())
        {
            refuse!(
                "cannot resume: the task list, the sample or the shard is not the one that the run began with. {remedy}"
            );
        }
        self.absorb(&wanted);
        let known: std::collections::HashSet<String> = self.tasks.iter().map(|task| task.id.clone()).collect();
        self.tasks.extend(wanted.tasks.into_iter().filter(|task| !known.contains(&task.id)));
        Ok(self)
    }
}
