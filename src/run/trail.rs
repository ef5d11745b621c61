//! The files that an agent went through, and so the budgets with which its task would have passed. Pure.
//!
//! An agent often writes a proof in one turn and checks it in the next. A run that is stopped in between passes, so a
//! check's verdict is dated back to when its file was written.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::entry::{Check, Grade, Launch};
use super::policy::{Policy, charged};
use super::spend::Spend;
use crate::agent::Spent;
use crate::check::{TheoremVerdict, Verdict};
use crate::gateway::Usage;
use crate::support::digest::Digest;

/// A part of an attempt in which the task file held a proof.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    /// Among those that count, from 1.
    pub(crate) attempt: usize,
    /// In a module task.
    pub(crate) theorem: Option<String>,
    pub(crate) from: Spend,
    /// Where the agent went on to spoil it.
    pub(crate) until: Option<Spend>,
}

#[derive(Debug, Clone)]
pub(super) struct Version {
    pub file: Digest,
    /// Its place among the round's launches.
    pub launch: usize,
    pub so_far: Spent,
    /// It was written while an answer was coming in, whose usage is still to be added.
    pub amid_answer: bool,
}

#[derive(Debug, Clone)]
struct Judgement {
    verdict: Verdict,
    theorems: Vec<TheoremVerdict>,
}

impl Judgement {
    /// `None` where it does not tell.
    fn passes(&self, theorem: Option<&str>) -> Option<bool> {
        let own = self.theorems.iter().find(|one| Some(one.id.as_str()) == theorem);
        let of_the_whole = Some(self.verdict).filter(|verdict| theorem.is_none() || *verdict == Verdict::Pass);
        own.map(|own| own.verdict).or(of_the_whole).map(|verdict| verdict == Verdict::Pass)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Trail {
    versions: Vec<Version>,
    judgements: HashMap<Digest, Judgement>,
}

impl Trail {
    pub(super) fn add_version(&mut self, version: Version) {
        if self.versions.last().is_none_or(|last| last.file != version.file) {
            self.versions.push(version);
        }
    }

    /// Charges the answer that has just been metered to the files that were written while it came.
    pub(super) fn settle(&mut self, launch: usize, usage: Usage) {
        let unsettled = |version: &&mut Version| version.amid_answer && version.launch == launch;
        for version in self.versions.iter_mut().rev().take_while(unsettled) {
            if usage.model_requests > version.so_far.usage.model_requests {
                (version.so_far.usage, version.amid_answer) = (usage, false);
            }
        }
    }

    pub(super) fn add_check(&mut self, check: &Check) {
        if let Some(verdict) = check.verdict.filter(|verdict| *verdict != Verdict::Error) {
            self.judgements.insert(check.proof, Judgement { verdict, theorems: check.theorems.clone() });
        }
    }

    pub(super) fn forget_checks(&mut self) {
        self.judgements.clear();
    }

    /// `grade` is of what the last of `launches` left. A file that was never checked changes nothing.
    pub(super) fn stretches(
        &self,
        attempt: usize,
        launches: &[Launch],
        grade: &Grade,
        policy: &Policy,
    ) -> Vec<Stretch> {
        let Some(last) = launches.last() else { return Vec::new() };
        let graded = Judgement { verdict: grade.verdict, theorems: grade.theorems.clone() };
        let spend = |launch: usize, so_far| Spend::from(charged(launches.iter().take(launch), policy) + so_far);
        let judged = self.versions.iter().filter_map(|version| {
            let is_the_submission = last.submission.as_ref().ok() == Some(&version.file);
            let judgement = if is_the_submission { &graded } else { self.judgements.get(&version.file)? };
            Some(Moment { judgement, at: spend(version.launch, version.so_far) })
        });
        let course: Vec<_> =
            judged.chain([Moment { judgement: &graded, at: spend(launches.len() - 1, last.spent()) }]).collect();
        match grade.theorems.as_slice() {
            [] => stretches_of(attempt, None, &course),
            theorems => theorems.iter().flat_map(|theorem| stretches_of(attempt, Some(&theorem.id), &course)).collect(),
        }
    }
}

/// A file's verdict, and what had been spent when it was written.
struct Moment<'a> {
    judgement: &'a Judgement,
    at: Spend,
}

fn stretches_of(attempt: usize, theorem: Option<&str>, course: &[Moment]) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = Vec::new();
    for Moment { judgement, at } in course {
        let open = stretches.last_mut().filter(|last| last.until.is_none());
        match (judgement.passes(theorem), open) {
            (Some(true), None) => {
                stretches.push(Stretch { attempt, theorem: theorem.map(str::to_owned), from: *at, until: None })
            }
            (Some(false), Some(open)) => open.until = Some(*at),
            _ => {}
        }
    }
    stretches
}

#[test]
fn a_file_written_while_an_answer_comes_in_is_charged_for_that_answer() {
    let after = |model_requests| Spent { usage: Usage { model_requests, ..Usage::default() }, time_secs: 0.0 };
    let mut trail = Trail::default();
    for (text, amid_answer) in [("before", false), ("during", true)] {
        trail.add_version(Version { file: Digest::of(text), launch: 0, so_far: after(1), amid_answer });
    }
    (1..4).for_each(|answers| trail.settle(0, after(answers).usage));
    assert_eq!(Vec::from_iter(trail.versions.iter().map(|version| version.so_far)), [after(1), after(2)]);
}
