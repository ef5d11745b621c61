//! What is scored, and how it is counted.

use std::collections::BTreeMap;

use serde::Serialize;

use super::statistics::percent;
use crate::check::Verdict;
use crate::run::{Graded, Record, headline};
use crate::suite::{Mode, index};

/// What is scored: a task or, in a task with several theorems, one of those.
pub struct Item<'a> {
    pub record: &'a Record,
    pub id: &'a str,
    pub theorem: Option<usize>,
    pub passed: bool,
}

impl<'a> Item<'a> {
    pub(super) fn all_of(record: &'a Record) -> Vec<Self> {
        match headline(&record.attempts).filter(|best| !best.theorems.is_empty()) {
            Some(best) => best
                .theorems
                .iter()
                .enumerate()
                .map(|(index, one)| Self {
                    record,
                    id: &one.id,
                    theorem: Some(index),
                    passed: one.verdict == Verdict::Pass,
                })
                .collect(),
            None => vec![Self {
                record,
                id: &record.benchmark,
                theorem: None,
                passed: record.check_verdict == Verdict::Pass,
            }],
        }
    }

    /// `None` unless it is a module task that has been graded.
    pub(super) fn theorems_of(record: &Record) -> Option<Tally> {
        let theorems = &headline(&record.attempts)?.theorems;
        theorems.first().map(|_| Tally::of(theorems.iter().map(|theorem| theorem.verdict == Verdict::Pass)))
    }

    pub fn verdict(&self) -> Verdict {
        let own = self.theorem.and_then(|index| headline(&self.record.attempts)?.theorems.get(index));
        own.map_or(self.record.check_verdict, |theorem| theorem.verdict)
    }

    /// Older results, and the original's, do not say so themselves.
    pub(super) fn is_free_pass(&self) -> bool {
        let record = self.record;
        let is_on_record = record.free_passes.iter().flatten().any(|id| id == self.id);
        self.passed && (is_on_record || index::is_free_pass(record.mode, self.id, record.input_hash))
    }

    fn passes_in(&self, graded: &Graded) -> bool {
        self.theorem.map_or(Some(graded.verdict), |index| graded.theorems.get(index).map(|one| one.verdict))
            == Some(Verdict::Pass)
    }

    pub(super) fn passed_first(&self) -> bool {
        self.record.attempts.first().map_or(self.passed, |first| self.passes_in(first))
    }

    /// `None` if the provider cut the continuations short.
    pub(super) fn passed_with_continuations(&self) -> Option<bool> {
        let rounds = self.record.continuations.as_deref().unwrap_or_default();
        let passed = self.passed
            || rounds.iter().any(|round| round.check_verdict == Verdict::Pass)
            || self.record.attempts.iter().any(|graded| self.passes_in(graded));
        (passed || rounds.last().is_none_or(|last| last.termination_reason.unwrap_or_default().is_the_models_own()))
            .then_some(passed)
    }

    /// Retries by `--resume` are made only after failures, so they would bias the estimate.
    pub(super) fn planned_attempts(&self) -> Vec<bool> {
        let firsts = self
            .record
            .attempts
            .iter()
            .filter(|graded| graded.round == 0)
            .take(self.record.planned_attempts.unwrap_or(1) as usize);
        firsts.map(|graded| self.passes_in(graded)).collect()
    }

    pub(super) fn group(&self) -> (Mode, &'a str) {
        (self.record.mode, self.record.spec_id.as_deref().unwrap_or(self.id))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Tally {
    pub passed: usize,
    pub tasks: usize,
}

impl Tally {
    pub(super) fn of(passes: impl IntoIterator<Item = bool>) -> Self {
        passes.into_iter().fold(Self::default(), |tally, passed| Self {
            passed: tally.passed + usize::from(passed),
            tasks: tally.tasks + 1,
        })
    }

    pub fn percent(&self) -> f64 {
        percent(self.passed as f64, self.tasks as f64)
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}/{} ({:.1}%)", self.passed, self.tasks, self.percent())
    }
}

pub fn tally_by<'a, K: Ord>(items: &[Item<'a>], key: impl Fn(&Item<'a>) -> K) -> BTreeMap<K, Tally> {
    let mut groups: BTreeMap<K, Tally> = BTreeMap::new();
    for item in items {
        let tally = groups.entry(key(item)).or_default();
        (tally.passed, tally.tasks) = (tally.passed + usize::from(item.passed), tally.tasks + 1);
    }
    groups
}

/// The bands of the benchmark's website, by the steps in a task's human proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Length(usize);

impl Length {
    const LEAST_STEPS: [u64; 7] = [0, 1, 5, 13, 31, 51, 101];
    pub const UNKNOWN: Self = Self(Self::LEAST_STEPS.len());

    pub fn of(steps: Option<u64>) -> Self {
        let band = steps.and_then(|steps| Self::LEAST_STEPS.iter().rposition(|least| steps >= *least));
        band.map_or(Self::UNKNOWN, Self)
    }
}

impl std::fmt::Display for Length {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match Self::LEAST_STEPS[self.0..] {
            [] => out.write_str("unknown"),
            [0, ..] => out.write_str("0"),
            [least] => write!(out, "{least}+"),
            [least, next, ..] => write!(out, "{least}-{}", next - 1),
        }
    }
}

impl Serialize for Length {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
