//! `--task-list`, `--filter` and `--sample`, each of which narrows what those before it have chosen.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::catalogue::Suite;
use super::entry::{Entry, stem_of};
use super::problem_sets;
use super::task::Task;
use crate::refuse;
use crate::support::digest::Digest;
use crate::support::files::read_text;

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Comma-separated texts, of which an id must contain one.
    pub filter: Option<String>,
    /// `core`, the name of a problem set, or a file with one id a line.
    pub task_list: Option<String>,
    /// How many tasks to draw.
    pub sample: Option<u64>,
    pub seed: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    pub size: u64,
    pub seed: u64,
}

impl Selection {
    pub fn apply<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Entry>> {
        let mut chosen = match &self.task_list {
            Some(list) => listed(suite, list)?,
            None if suite.entries.is_empty() => refuse!("{} lists no tasks", suite.folder.display()),
            None => suite.entries.iter().collect(),
        };
        if let Some(filter) = &self.filter {
            chosen = self.filtered(suite, &chosen, filter)?;
        }
        match self.sample() {
            Some(sample) => sample.draw(chosen),
            None => Ok(chosen),
        }
    }

    pub fn sample(&self) -> Option<Sample> {
        self.sample.map(|size| Sample { size, seed: self.seed.unwrap_or(0) })
    }

    /// No flag narrows the suite.
    pub fn is_everything(&self) -> bool {
        self.filter.is_none() && self.task_list.is_none() && self.sample.is_none()
    }

    fn filtered<'a>(&self, suite: &Suite, among: &[&'a Entry], filter: &str) -> Result<Vec<&'a Entry>> {
        let parts: Vec<&str> = filter.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
        let chosen: Vec<_> =
            among.iter().copied().filter(|entry| parts.iter().any(|part| entry.id.contains(part))).collect();
        if chosen.is_empty() {
            let hint = parts.iter().find_map(|part| near_miss(among.iter().copied(), part)).unwrap_or_default();
            let list = self.task_list.as_ref().map(|list| format!(" in --task-list {list}")).unwrap_or_default();
            refuse!(
                "--filter {filter:?} matches none of the {} {} tasks{list}; {hint}`tlaps-bench list` shows their ids",
                among.len(),
                suite.mode
            );
        }
        Ok(chosen)
    }
}

impl Suite {
    /// The task with the id that a user has typed.
    pub fn task(&self, id: &str) -> Result<Task> {
        let Some(entry) = self.entry(id) else {
            let hint = near_miss(&self.entries, id).unwrap_or_default();
            refuse!("no {} task has the id {id:?}; {hint}`tlaps-bench list` shows the ids", self.mode);
        };
        self.load(entry)
    }

    /// The task with this id or file name, or else the only one whose id contains it.
    pub fn only_match(&self, typed: &str) -> Result<&Entry> {
        let matching = Selection { filter: Some(typed.to_owned()), ..Selection::default() }.apply(self)?;
        let exact = matching.iter().find(|entry| entry.id == typed || stem_of(&entry.id) == typed);
        let Some(entry) = exact.or(matching.first().filter(|_| matching.len() == 1)) else {
            let (count, first, second) = (matching.len(), &matching[0].id, &matching[1].id);
            refuse!("{typed:?} matches {count} tasks, such as {first} and {second}; give a whole id");
        };
        Ok(entry)
    }
}

impl Sample {
    /// Ranks the tasks by a hash, so that a seed picks the same in any order and any release, and a larger sample
    /// holds each smaller one.
    fn draw(self, mut among: Vec<&Entry>) -> Result<Vec<&Entry>> {
        let rank = |entry: &Entry| Digest::of(format!("{} {}", self.seed, entry.id));
        let mut ranks: Vec<Digest> = among.iter().map(|entry| rank(entry)).collect();
        ranks.sort_unstable();
        let Some(last) = ranks.get(self.size as usize - 1) else {
            refuse!(
                "--sample {} is more than the {} tasks to draw from; lower it or leave it out",
                self.size,
                among.len()
            );
        };
        among.retain(|entry| rank(entry) <= *last);
        Ok(among)
    }
}

fn listed<'a>(suite: &'a Suite, list: &str) -> Result<Vec<&'a Entry>> {
    if problem_sets::NAMES.contains(&list) {
        return problem_sets::members(suite, list);
    }
    let path = if list == "core" { suite.folder.join("core.txt") } else { PathBuf::from(list) };
    let text = match read_text(&path) {
        Ok(text) => text,
        Err(_) if list == "core" => {
            refuse!("this suite has no core list for {}; give --task-list a file of task ids", suite.mode)
        }
        Err(error) => refuse!("{error:#}; --task-list takes `core` or a file of task ids"),
    };
    let mut seen = HashSet::new();
    let mut chosen = Vec::new();
    for (index, id) in text.lines().map(str::trim).enumerate().filter(|(_, id)| !id.is_empty()) {
        let place = || format!("{} line {}", path.display(), index + 1);
        let Some(entry) = suite.entry(id) else {
            let hint = near_miss(&suite.entries, id).unwrap_or_default();
            refuse!("{}: no {} task has the id {id:?}; {hint}`tlaps-bench list` shows the ids", place(), suite.mode);
        };
        if !seen.insert(id) {
            refuse!("{}: {id} is listed twice; remove one", place());
        }
        chosen.push(entry);
    }
    if chosen.is_empty() {
        refuse!("{} lists no tasks; put one id on each line", path.display());
    }
    Ok(chosen)
}

fn near_miss<'a>(among: impl IntoIterator<Item = &'a Entry>, typed: &str) -> Option<String> {
    let typed = typed.to_lowercase().replace('\\', "/");
    let entry = among.into_iter().find(|entry| entry.id.to_lowercase().contains(&typed))?;
    Some(format!("did you mean {}? ", entry.id))
}
