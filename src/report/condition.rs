//! The conditions of a run, in a few words each.

use crate::run::Record;
use crate::run::settings::{DEFAULT_TIMEOUT_SECS, Settings};
use crate::support::digest::Digest;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub name: &'static str,
    pub value: String,
}

fn present(conditions: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<Condition> {
    conditions.into_iter().filter_map(|(name, value)| Some(Condition { name, value: value? })).collect()
}

fn shown(value: Option<impl ToString>) -> Option<String> {
    value.map(|value| value.to_string())
}

fn brief(digest: Digest) -> String {
    digest.hex()[..6].to_owned()
}

impl Condition {
    /// Leaves out what is as by default.
    pub fn of_run(run: &Settings) -> Vec<Self> {
        let setup = run.setup.as_ref();
        let own_skills = setup.filter(|setup| setup.has_own_skills);
        let skills = if run.skills.is_empty() { "none".into() } else { run.skills.join("+") };
        present([
            ("backend", shown(Some(run.backend))),
            ("model", run.model.clone()),
            ("effort", run.reasoning_effort.clone()),
            ("mode", shown(Some(run.mode))),
            ("prompt", run.prompt.as_ref().map(|prompt| prompt.name.clone())),
            ("variant", shown(run.variant)),
            ("temperature", shown(run.sampling.temperature)),
            ("top-p", shown(run.sampling.top_p)),
            ("request-extra", run.sampling.extra_as_text()),
            ("max-output-tokens", shown(run.max_output_tokens)),
            ("context-window", shown(setup.and_then(|setup| setup.context_window))),
            ("task-cost", shown(run.budget.cost_usd)),
            ("task-tokens", shown(run.budget.tokens)),
            ("task-turns", shown(run.budget.turns)),
            ("timeout", shown(Some(run.timeout_secs).filter(|seconds| *seconds != DEFAULT_TIMEOUT_SECS))),
            ("attempts", shown(Some(run.attempts).filter(|attempts| *attempts > 1))),
            ("continuations", shown(Some(run.max_continuations).filter(|rounds| *rounds > 0))),
            ("skills", own_skills.map(|_| skills)),
            ("hosts", Some(run.allowed_hosts.join("+")).filter(|hosts| !hosts.is_empty())),
            ("shard", run.shard.map(|shard| format!("{}/{}", shard.index, shard.count))),
            ("command", setup.and_then(|setup| setup.agent_command.clone())),
            ("prompt digest", run.prompt.as_ref().map(|prompt| brief(prompt.digest()))),
            ("skills digest", own_skills.map(|setup| brief(setup.skills_digest))),
            ("agent version", run.agent.as_ref().map(|release| release.version.clone())),
            ("toolchain", Some(brief(run.toolchain.digest))),
        ])
    }

    pub fn of_record(record: &Record) -> Vec<Self> {
        present([
            ("backend", record.backend.clone()),
            ("model", record.model.clone()),
            ("effort", record.reasoning_effort.clone()),
            ("mode", shown(Some(record.mode))),
            ("continuations", shown(record.max_continuations.filter(|rounds| *rounds > 0))),
        ])
    }
}
