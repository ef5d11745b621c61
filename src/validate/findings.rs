//! What is wrong with the tasks of a suite.

use std::collections::HashSet;

use anyhow::Result;
use serde::Serialize;

use super::explain::explain;
use super::gate::{Gated, Worth, gate};
use super::givens::attempts_at_false;
use super::verdicts::{Effort, Verdicts};
use crate::check::{Checker, Code, Verdict};
use crate::suite::reference::{Obstacle, Reference};
use crate::suite::{Entry, Selection, Suite, Task};
use crate::support::files::{files_under, read_text};
use crate::support::{excerpt, parallel};
use crate::tla::template::BEGIN_PROOF;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    /// The manifest and the files disagree, or the judges cannot read the task.
    Broken,
    /// It is a free pass.
    Trivial,
    Fail,
    /// The human proof rests on a lemma that has none.
    Omitted,
    NoProof,
    Error,
    Pass,
}

pub struct Finding {
    pub subject: String,
    pub status: Status,
    pub cause: Option<Code>,
    pub detail: String,
    pub ran_tools: bool,
}

impl Finding {
    fn new(subject: &str, status: Status, detail: impl Into<String>) -> Self {
        Self { subject: subject.to_owned(), status, cause: None, detail: detail.into(), ran_tools: false }
    }

    fn of_obstacle(subject: &str, obstacle: &Obstacle) -> Self {
        let status = if matches!(obstacle, Obstacle::UnprovedLemma { .. }) { Status::Omitted } else { Status::NoProof };
        Self::new(subject, status, obstacle.to_string())
    }

    /// Whether more time, or another tlapm, could change it.
    pub fn is_worth_a_rerun(&self) -> bool {
        matches!(self.status, Status::Fail | Status::Error)
    }
}

pub struct Validator<'a> {
    pub suite: &'a Suite,
    pub verdicts: &'a Verdicts,
    pub seeks_free_passes: bool,
    pub jobs: usize,
}

impl Validator<'_> {
    /// One finding for each of `entries`. `tell` hears of each as it is made.
    pub fn examine(&self, mut entries: Vec<&Entry>, tell: impl Fn(&Finding) + Sync) -> Vec<Finding> {
        // A long proof that started last would leave the other cores idle.
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.reference_proof_steps));
        parallel::map(&entries, self.jobs, |entry| {
            let finding = self.first_fault(entry);
            tell(&finding);
            finding
        })
    }

    fn first_fault(&self, entry: &Entry) -> Finding {
        let is_library = |name: &str| Checker::is_library(&self.verdicts.checker.toolchain, name);
        let task = match self.suite.inspect(&[entry], &is_library).and_then(|_| self.suite.load(entry)) {
            Ok(task) => task,
            Err(error) => return Finding::new(&entry.id, Status::Broken, format!("{error:#}")),
        };
        let Gated { worth, ran_tools } = self.worth(&task);
        let finding = match worth {
            Worth::FreePass(why) => Finding::new(&entry.id, Status::Trivial, why),
            Worth::Invalid(why) => Finding::new(&entry.id, Status::Broken, why),
            Worth::Unknown(why) => Finding::new(&entry.id, Status::Error, why),
            Worth::Open => self.human_proof(entry, &task),
        };
        Finding { ran_tools: ran_tools || finding.ran_tools, ..finding }
    }

    fn worth(&self, task: &Task) -> Gated {
        if !self.seeks_free_passes {
            return Gated { worth: Worth::Open, ran_tools: false };
        }
        let mut gated = gate(task, self.verdicts);
        if matches!(gated.worth, Worth::Open) {
            let attempts = attempts_at_false(task, self.verdicts);
            gated.ran_tools |= attempts.iter().any(|judged| !judged.was_known);
            if attempts.iter().any(|judged| judged.verdict == Verdict::Pass) {
                gated.worth = Worth::FreePass("its assumptions and givens prove FALSE, and so any theorem".to_owned());
            }
        }
        gated
    }

    fn human_proof(&self, entry: &Entry, task: &Task) -> Finding {
        let reference = match Reference::of(self.suite, entry, task, &|name| self.verdicts.checker.library(name)) {
            Ok(reference) => reference,
            Err(error) => return Finding::new(&entry.id, Status::Error, format!("{error:#}")),
        };
        let Some(text) = &reference.text else {
            return Finding::of_obstacle(&entry.id, &reference.obstacle.expect("something has kept the proof out"));
        };
        let judged = self.verdicts.check(task, text, Effort::Full);
        let finding = match (judged.verdict, judged.code(), &reference.obstacle) {
            (Verdict::Pass, ..) => Finding::new(&entry.id, Status::Pass, ""),
            (Verdict::Error, ..) => Finding::new(&entry.id, Status::Error, explain(&judged, task, text)),
            (_, Some(Code::MissingProof), Some(obstacle)) => Finding::of_obstacle(&entry.id, obstacle),
            _ => Finding::new(&entry.id, Status::Fail, explain(&judged, task, text) + &note_on(&reference.copies)),
        };
        Finding { cause: judged.code(), ran_tools: !judged.was_known, ..finding }
    }
}

fn note_on(copies: &[String]) -> String {
    if copies.is_empty() {
        return String::new();
    }
    let names = excerpt(&copies.join(", "), 120);
    format!(" (the task leaves out {names} of instanced modules, so the proof had to use copies)")
}

/// What is wrong with the suite as a whole.
pub fn suite_faults(suite: &Suite) -> Result<Vec<Finding>> {
    Ok(unlisted_tasks(suite)?.into_iter().chain(broken_core_list(suite)).collect())
}

fn unlisted_tasks(suite: &Suite) -> Result<Vec<Finding>> {
    let listed: HashSet<&String> = suite.entries.iter().flat_map(Entry::paths).collect();
    let paths = files_under(&suite.folder)?.into_iter().map(|path| path.to_string_lossy().into_owned());
    let is_task = |path: &String| read_text(&suite.folder.join(path)).is_ok_and(|text| text.contains(BEGIN_PROOF));
    let unlisted = paths.filter(|path| path.ends_with(".tla") && !listed.contains(path) && is_task(path));
    Ok(unlisted.map(|path| Finding::new(&path, Status::Broken, "it has markers, but is not in the manifest")).collect())
}

fn broken_core_list(suite: &Suite) -> Option<Finding> {
    let core = Selection { task_list: Some("core".to_owned()), ..Selection::default() };
    let error = suite.folder.join("core.txt").exists().then(|| core.apply(suite).err())??;
    Some(Finding::new("core.txt", Status::Broken, format!("{error:#}")))
}
