//! `--filter` and `--task-list`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::{Entry, Suite, problem_sets};
use crate::refuse;
use crate::support::files::read_text;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// Only tasks whose id contains one of these comma-separated texts
    #[arg(long, value_name = "TEXT", conflicts_with = "task_list")]
    pub filter: Option<String>,
    /// Only these tasks, in this order: `core`, a problem set (`current`, `retired` or `next`), or a file with one id a line
    #[arg(long, value_name = "FILE")]
    pub task_list: Option<String>,
}

impl Selection {
    pub fn apply<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Entry>> {
        match (&self.filter, &self.task_list) {
            (_, Some(list)) => listed(suite, list),
            (Some(filter), _) => filtered(suite, filter),
            _ if suite.entries.is_empty() => refuse!("{} lists no tasks", suite.folder.display()),
            _ => Ok(suite.entries.iter().collect()),
        }
    }
}

fn filtered<'a>(suite: &'a Suite, filter: &str) -> Result<Vec<&'a Entry>> {
    let parts: Vec<&str> = filter.split(',').map(str::trim).filter(|part| !part.is_empty()).collect();
    let chosen: Vec<_> =
        suite.entries.iter().filter(|entry| parts.iter().any(|part| entry.id.contains(part))).collect();
    if chosen.is_empty() {
        let hint = parts.iter().find_map(|part| near_miss(suite, part)).unwrap_or_default();
        refuse!(
            "--filter {filter:?} matches none of the {} {} tasks; {hint}`tlaps-bench list` shows their ids",
            suite.entries.len(),
            suite.mode
        );
    }
    Ok(chosen)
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
            let hint = near_miss(suite, id).unwrap_or_default();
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

fn near_miss(suite: &Suite, typed: &str) -> Option<String> {
    let typed = typed.to_lowercase().replace('\\', "/");
    let entry = suite.entries.iter().find(|entry| entry.id.to_lowercase().contains(&typed))?;
    Some(format!("did you mean {}? ", entry.id))
}

pub(super) fn known<'a>(suite: &'a Suite, id: &str) -> Result<&'a Entry> {
    let Some(entry) = suite.entry(id) else {
        let hint = near_miss(suite, id).unwrap_or_default();
        refuse!("no {} task has the id {id:?}; {hint}`tlaps-bench list` shows the ids", suite.mode);
    };
    Ok(entry)
}
