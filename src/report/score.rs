//! The numbers of one run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde::Serialize;

use super::failure::Failure;
use super::item::{Item, Length, Tally, tally_by};
use super::load::{Run, source_of};
use super::statistics::{Share, pass_at, percent, rate_interval, wilson};
use crate::check::Verdict;
use crate::ending::Cause;
use crate::run::Record;
use crate::sandbox::Isolation;
use crate::suite::likeness::NEAR_COPY;
use crate::suite::{Mode, module_of};
use crate::support::digest::Digest;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scoring {
    /// Leaves out tasks that belong to no known specification.
    #[default]
    SpecificationEqual,
    /// Counts every task.
    Equal,
}

impl Scoring {
    fn covers(self, record: &Record) -> bool {
        self == Self::Equal || record.spec_id.is_some()
    }
}

fn has_a_pass(record: &Record) -> bool {
    let theorems = record.attempts.iter().flat_map(|graded| &graded.theorems).map(|theorem| theorem.verdict);
    let rounds = record.continuations.iter().flatten().map(|round| round.check_verdict);
    theorems.chain(rounds).chain([record.check_verdict]).any(|verdict| verdict == Verdict::Pass)
}

pub fn knows_lengths(scores: &[&Score]) -> bool {
    scores.iter().flat_map(|score| score.by_length.keys()).any(|length| *length != Length::UNKNOWN)
}

fn failures(items: &[Item]) -> BTreeMap<Failure, usize> {
    let mut counts = BTreeMap::new();
    items.iter().filter(|item| !item.passed).for_each(|item| *counts.entry(Failure::of(item.record)).or_default() += 1);
    counts
}

fn theorems(items: &[Item]) -> BTreeMap<String, BTreeMap<String, Verdict>> {
    let mut modules: BTreeMap<String, BTreeMap<String, Verdict>> = BTreeMap::new();
    for item in items.iter().filter(|item| item.theorem.is_some()) {
        modules.entry(item.record.benchmark.clone()).or_default().insert(item.id.to_owned(), item.verdict());
    }
    modules
}

/// The rates if every task that is left out had failed.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct WorstCase {
    pub tasks: Tally,
    pub specs: Tally,
}

/// Rates run from 0 to 100, and intervals are at 95%.
#[derive(Debug, Clone, Serialize)]
pub struct Score {
    pub run: String,
    pub path: Option<String>,
    pub agent: String,
    /// What it was run with, beyond the defaults.
    pub conditions: BTreeMap<&'static str, String>,
    pub mode: Mode,
    pub outcome: Option<Digest>,
    pub tasks: usize,
    pub passed: usize,
    pub specs: usize,
    pub specs_passed: usize,
    pub spec_pass_rate: f64,
    pub task_micro: f64,
    pub spec_macro: f64,
    pub spec_pass_rate_interval: [f64; 2],
    pub task_micro_interval: [f64; 2],
    pub spec_macro_interval: [f64; 2],
    /// The rates above take each task's best attempt, of at most this many.
    pub max_attempts: usize,
    pub first_attempt_passed: usize,
    pub pass_at_k: BTreeMap<usize, f64>,
    pub with_continuations: Option<Tally>,
    pub skipped: usize,
    pub cut_short: usize,
    pub not_in_manifest: usize,
    pub unfinished: usize,
    /// Absent when no task is left out.
    pub if_left_out_failed: Option<WorstCase>,
    /// How many of those that were cut short ended in each error of unknown cause.
    pub unknown_errors: BTreeMap<String, usize>,
    /// Empty unless the requests named some other reasoning effort than the run's.
    pub other_efforts: BTreeSet<String>,
    /// Some part of it ran with `--no-container`.
    pub unisolated: bool,
    /// Proofs that did not pass on a toolchain with no Isabelle, which might have proved them.
    pub failed_without_isabelle: usize,
    /// Passes on tlapm's word alone: those of the original harness, and of rules 1 and 2.
    pub unaudited_passes: usize,
    /// Of each pass to the human proof, where that is long enough to say.
    pub likeness: BTreeMap<String, f64>,
    pub near_copies: usize,
    /// Passes of a theorem that was among its task's givens. The rates include them.
    pub free_passes: usize,
    pub out_of_memory: usize,
    /// Tasks whose agent was ended at their share of `--max-cost`.
    pub set_aside: usize,
    /// What a website's file says of itself.
    pub publisher_note: Option<String>,
    /// Of all tasks, scored or not, here and in the next three.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub time_secs: Option<f64>,
    pub cost_usd: Option<f64>,
    pub cost_is_lower_bound: bool,
    pub cost_per_pass_usd: Option<f64>,
    /// The part of `time_secs` that the agents' own checks took.
    pub checking_secs: Option<f64>,
    /// Not a part of `time_secs`.
    pub grading_secs: Option<f64>,
    pub failures: BTreeMap<Failure, usize>,
    /// Of each module task.
    pub theorems: BTreeMap<String, BTreeMap<String, Verdict>>,
    pub by_length: BTreeMap<Length, Tally>,
    pub verdicts: BTreeMap<Verdict, usize>,
    pub by_source: BTreeMap<String, Tally>,
    pub by_module: BTreeMap<String, Tally>,
    pub by_specification: BTreeMap<String, Tally>,
}

impl Run {
    fn scored_records(&self, scoring: Scoring) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(move |record| record.is_scored() && scoring.covers(record))
    }

    pub(super) fn items(&self, scoring: Scoring) -> Vec<Item<'_>> {
        self.scored_records(scoring).flat_map(Item::all_of).collect()
    }

    pub fn score(&self, scoring: Scoring) -> Score {
        let items = self.items(scoring);
        let (all, specs) = (Tally::of(items.iter().map(|item| item.passed)), tally_by(&items, Item::group));
        let whole_specs = Tally::of(specs.values().map(|spec| spec.passed == spec.tasks));
        let fractions: Vec<Share> =
            specs.values().map(|spec| Share { part: spec.percent() / 100.0, whole: 1.0 }).collect();
        let attempts: Vec<Vec<bool>> = items.iter().map(Item::planned_attempts).collect();
        let chance = |k: usize| {
            let enough: Vec<f64> = attempts
                .iter()
                .filter(|own| own.len() >= k)
                .map(|own| pass_at(k, own.len(), own.iter().filter(|passed| **passed).count()))
                .collect();
            (k, percent(enough.iter().sum(), enough.len() as f64))
        };
        let count = |test: &dyn Fn(&Record) -> bool| self.records.iter().filter(|record| test(record)).count();
        let scored = || self.scored_records(scoring);
        // A task that no model ever answered has no figures, which must not make the totals unknown.
        let has_figures = |record: &&Record| record.input_tokens.is_some() || record.equivalent_cost_usd.is_some();
        let paid = || self.records.iter().filter(|record| record.is_scored() || has_figures(record));
        let sum =
            |field: fn(&Record) -> Option<u64>| paid().try_fold(0u64, |sum, record| sum.checked_add(field(record)?));
        let timed = self.records.iter().filter(|record| record.is_scored() || record.time_secs.is_some());
        let finished = || self.records.iter().filter(|record| !record.is_unfinished());
        let mut verdicts = BTreeMap::new();
        finished().for_each(|record| *verdicts.entry(record.check_verdict).or_default() += 1);
        let cost_usd = paid().try_fold(0.0, |sum, record| Some(sum + record.equivalent_cost_usd?));
        let known_seconds =
            |field: fn(&Record) -> Option<f64>| self.records.iter().filter_map(field).reduce(|sum, more| sum + more);
        Score {
            run: self.name.clone(),
            path: self.path.as_ref().map(|path| path.to_string_lossy().into_owned()),
            agent: self.agent(),
            conditions: self.conditions.iter().map(|one| (one.name, one.value.clone())).collect(),
            mode: self.mode,
            outcome: self.outcome,
            tasks: all.tasks,
            passed: all.passed,
            specs: whole_specs.tasks,
            specs_passed: whole_specs.passed,
            spec_pass_rate: whole_specs.percent(),
            task_micro: all.percent(),
            spec_macro: percent(fractions.iter().map(|fraction| fraction.part).sum(), fractions.len() as f64),
            spec_pass_rate_interval: wilson(whole_specs.passed, whole_specs.tasks),
            task_micro_interval: rate_interval(
                &specs
                    .values()
                    .map(|spec| Share { part: spec.passed as f64, whole: spec.tasks as f64 })
                    .collect::<Vec<_>>(),
            ),
            spec_macro_interval: rate_interval(&fractions),
            max_attempts: scored()
                .filter_map(|record| record.attempts.last())
                .map(|last| last.attempt)
                .max()
                .unwrap_or(1),
            first_attempt_passed: items.iter().filter(|item| item.passed_first()).count(),
            pass_at_k: (1..=attempts.iter().map(Vec::len).max().unwrap_or(0)).map(chance).collect(),
            with_continuations: scored()
                .any(|record| record.continuations.is_some())
                .then(|| Tally::of(items.iter().filter_map(Item::passed_with_continuations))),
            skipped: count(&|record| record.check_verdict == Verdict::Skip),
            cut_short: finished()
                .filter(|record| record.check_verdict != Verdict::Skip && record.was_cut_short())
                .count(),
            not_in_manifest: count(&Record::is_scored) - scored().count(),
            unfinished: self.unreached.len() + count(&Record::is_unfinished),
            if_left_out_failed: self.worst_case(scoring, all, &specs),
            unknown_errors: self.unknown_errors(),
            other_efforts: self.other_efforts(),
            unisolated: count(&|record| record.isolation == Some(Isolation::None)) > 0,
            failed_without_isabelle: count(&|record| record.lacked_isabelle == Some(true)),
            unaudited_passes: count(&|record| record.audited != Some(true) && has_a_pass(record)),
            likeness: scored().filter_map(|record| Some((record.benchmark.clone(), record.likeness?))).collect(),
            near_copies: scored().filter(|record| record.likeness >= Some(NEAR_COPY)).count(),
            free_passes: items.iter().filter(|item| item.is_free_pass()).count(),
            out_of_memory: count(&|record| record.agent_stop == Some(Cause::MemoryLimit)),
            input_tokens: sum(|record| record.input_tokens),
            output_tokens: sum(|record| record.output_tokens),
            time_secs: timed.map(|record| record.time_secs).try_fold(0.0, |sum, time| Some(sum + time?)),
            cost_usd,
            cost_is_lower_bound: self.publication.has_lower_bounds || paid().any(Record::has_partial_usage),
            cost_per_pass_usd: cost_usd.filter(|_| all.passed > 0).map(|cost| cost / all.passed as f64),
            checking_secs: known_seconds(|record| record.checking_secs),
            grading_secs: known_seconds(|record| record.grading_secs),
            set_aside: count(&|record| record.times_set_aside.is_some()),
            publisher_note: self.publication.note.clone(),
            failures: failures(&items),
            theorems: theorems(&items),
            by_length: tally_by(&items, |item| Length::of(item.record.gt_proof_steps)),
            verdicts,
            by_source: tally_by(&items, |item| source_of(item.record).to_owned()),
            by_module: tally_by(&items, |item| module_of(&item.record.benchmark).to_owned()),
            by_specification: tally_by(&items, |item| item.group().1.to_owned()),
        }
    }

    fn worst_case(&self, scoring: Scoring, all: Tally, specs: &BTreeMap<(Mode, &str), Tally>) -> Option<WorstCase> {
        let mut is_whole: BTreeMap<_, _> =
            specs.iter().map(|(spec, tally)| (*spec, tally.passed == tally.tasks)).collect();
        let mut left_out = self.unreached.len();
        is_whole.extend(self.unreached.iter().map(|task| ((self.mode, task.spec.as_str()), false)));
        for record in self.records.iter().filter(|record| !record.is_scored() && scoring.covers(record)) {
            left_out = left_out.saturating_add(record.unscored_theorems.unwrap_or(1));
            is_whole.insert((record.mode, record.spec_id.as_deref().unwrap_or(&record.benchmark)), false);
        }
        let tasks = Tally { tasks: all.tasks.saturating_add(left_out), ..all };
        (left_out > 0).then(|| WorstCase { tasks, specs: Tally::of(is_whole.into_values()) })
    }

    fn unknown_errors(&self) -> BTreeMap<String, usize> {
        let mut errors = BTreeMap::new();
        for record in self.records.iter().filter(|record| !record.is_scored() && record.ending == Some(Cause::Unknown))
        {
            *errors.entry(record.error.clone().unwrap_or_default()).or_default() += 1;
        }
        errors
    }

    fn other_efforts(&self) -> BTreeSet<String> {
        let others = |record: &Record| {
            let mut sent = record.efforts_sent.clone().unwrap_or_default();
            sent.retain(|effort| Some(effort) != record.reasoning_effort.as_ref());
            sent
        };
        self.records.iter().flat_map(others).collect()
    }

    /// Rates over different tasks say nothing about which agent is better.
    pub fn require_same_tasks(runs: &[Self]) -> Result<()> {
        let tasks = |run: &'_ Self| {
            run.records
                .iter()
                .filter(|record| record.spec_id.is_some())
                .map(|record| (record.mode, record.benchmark.clone()))
                .collect::<std::collections::BTreeSet<_>>()
        };
        for other in runs.iter().skip(1) {
            if let Some((_, odd)) = tasks(&runs[0]).symmetric_difference(&tasks(other)).next() {
                bail!(
                    "{} and {} have different tasks ({odd} is in only one). Score them one at a time, or pass --scoring equal",
                    runs[0].name,
                    other.name
                );
            }
        }
        Ok(())
    }
}
