//! The conditions of a run in a few words each, and names for runs from those that differ.

use std::collections::{BTreeSet, HashMap};

use super::Run;
use crate::run::Record;
use crate::run::settings::{DEFAULT_TIMEOUT_SECS, Settings};
use crate::support::digest::Digest;
use crate::support::excerpt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub name: &'static str,
    pub value: String,
}

/// Their values speak for themselves.
const SELF_EVIDENT: [&str; 4] = ["backend", "model", "effort", "mode"];
/// Too long or too dull for a name, unless nothing else tells two runs apart.
const LAST_RESORTS: [&str; 5] = ["command", "prompt digest", "skills digest", "agent version", "toolchain"];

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

impl Run {
    fn notable_conditions(&self) -> impl Iterator<Item = String> {
        let is_notable = |one: &&Condition| !SELF_EVIDENT.contains(&one.name) && !LAST_RESORTS.contains(&one.name);
        self.conditions.iter().filter(is_notable).map(|one| worded(one.name, &one.value))
    }

    /// The agent, and what else it was given.
    pub fn description(&self) -> String {
        [self.agent()].into_iter().chain(self.notable_conditions()).collect::<Vec<_>>().join(", ")
    }

    /// The parts of its description that its name does not have.
    pub fn circumstances(&self) -> Vec<String> {
        let agent = self.agent_words().map(str::to_owned);
        let is_in_name = |words: &String| self.name.split(", ").any(|part| part == words);
        agent.chain(self.notable_conditions()).filter(|words| !is_in_name(words)).collect()
    }
}

fn worded(name: &str, value: &str) -> String {
    let value = excerpt(value, 60);
    if SELF_EVIDENT.contains(&name) { value } else { format!("{name} {value}") }
}

/// Names `runs` by what differs between them. Runs that are alike in everything go by their paths as well.
pub fn name_by_differences(runs: &mut [&mut Run]) {
    let mut names: Vec<&'static str> = Vec::new();
    for one in runs.iter().flat_map(|run| &run.conditions).filter(|one| !LAST_RESORTS.contains(&one.name)) {
        if !names.contains(&one.name) && runs.iter().any(|run| run.condition(one.name) != Some(&one.value)) {
            names.push(one.name);
        }
    }
    let labels_by = |names: &[&str]| runs.iter().map(|run| label(run, names)).collect::<Vec<_>>();
    let distinct = |labels: &[String]| BTreeSet::from_iter(labels).len();
    let mut labels = labels_by(&names);
    for resort in LAST_RESORTS {
        let longer = labels_by(&[&names[..], &[resort]].concat());
        if distinct(&longer) > distinct(&labels) {
            names.push(resort);
            labels = longer;
        }
    }
    runs.iter_mut().zip(labels).for_each(|(run, label)| run.name = label);
    for run in namesakes(runs.iter_mut().map(|run| &mut **run)).into_iter().flatten() {
        run.name = format!("{} ({})", run.name, run.path.as_deref().unwrap_or("".as_ref()).display());
    }
}

fn label(run: &Run, names: &[&str]) -> String {
    let is_said_already =
        |one: &Condition| one.name == "model" && names.contains(&"backend") && run.backend_names_model();
    let own = run.conditions.iter().filter(|one| names.contains(&one.name) && !is_said_already(one));
    let words: Vec<String> = own.map(|one| worded(one.name, &one.value)).collect();
    if words.is_empty() { run.agent() } else { words.join(", ") }
}

/// Each set of runs that share a name.
pub fn namesakes<'a>(runs: impl Iterator<Item = &'a mut Run>) -> Vec<Vec<&'a mut Run>> {
    let mut by_name: HashMap<String, Vec<&mut Run>> = HashMap::new();
    runs.for_each(|run| by_name.entry(run.name.clone()).or_default().push(run));
    by_name.into_values().filter(|runs| runs.len() > 1).collect()
}
