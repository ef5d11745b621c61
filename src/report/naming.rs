//! Names for runs, from the conditions in which they differ.

use std::collections::{BTreeSet, HashMap};

use super::condition::Condition;
use super::load::Run;
use crate::support::excerpt;

/// Their values speak for themselves.
const SELF_EVIDENT: [&str; 4] = ["backend", "model", "effort", "mode"];
/// Too long or too dull for a name, unless nothing else tells two runs apart.
const LAST_RESORTS: [&str; 5] = ["command", "prompt digest", "skills digest", "agent version", "toolchain"];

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
    [words.join(", "), run.agent()].into_iter().find(|label| !label.is_empty()).unwrap_or(run.name.clone())
}

/// Each set of runs that share a name.
pub fn namesakes<'a>(runs: impl Iterator<Item = &'a mut Run>) -> Vec<Vec<&'a mut Run>> {
    let mut by_name: HashMap<String, Vec<&mut Run>> = HashMap::new();
    runs.for_each(|run| by_name.entry(run.name.clone()).or_default().push(run));
    by_name.into_values().filter(|runs| runs.len() > 1).collect()
}
