//! The task pass rate that a run would have had with a smaller budget for each attempt.

use std::ops::RangeInclusive;

use std::collections::BTreeMap;

use serde::Serialize;

use super::item::{Item, Tally, tally_by};
use super::load::Run;
use super::statistics::{Change, running_intervals};
use crate::run::Stretch;
use crate::run::spend::{Measure, Spend, fits};

/// More steps than a figure can show.
const MAX_STEPS: usize = 250;
const MAX_ROUND_BUDGETS: usize = 8;

/// The budgets at which the user wants each curve read.
pub type Budgets = BTreeMap<Measure, Vec<f64>>;

#[derive(Debug, Clone, Serialize)]
pub struct Point {
    pub budget: f64,
    #[serde(flatten)]
    pub tally: Tally,
    pub rate: f64,
    pub interval: [f64; 2],
}

pub struct Curve {
    pub measure: Measure,
    /// The run's own budget, if it stopped an agent. Nothing is known of larger ones.
    pub limit: Option<f64>,
    /// Some pass is on record only with all that its task used, so a smaller budget may have been enough.
    pub is_from_totals: bool,
    /// The tasks of each specification.
    group_sizes: Vec<usize>,
    /// In ascending order, the amount at which each of `changes` comes.
    amounts: Vec<f64>,
    changes: Vec<Change>,
}

/// The budgets with which one attempt passes one theorem.
struct Span {
    attempt: usize,
    from: f64,
    until: Option<f64>,
}

/// How many theorems a task passes with each budget.
struct Course {
    spans: Vec<Span>,
    is_from_totals: bool,
}

impl Course {
    /// `items` are those of one task. `None` if any passed at an amount that is unknown.
    fn of(items: &[Item], measure: Measure, limit: Option<f64>) -> Option<Self> {
        let (record, passed) = (items[0].record, items.iter().filter(|item| item.passed).count());
        // What stood at the end was graded, even where the last answer had overshot.
        let within = |amount: f64| amount.min(limit.unwrap_or(f64::INFINITY));
        let total = || record.spend().get(measure).map(within);
        let amount = |spend: &Spend| spend.get(measure).map(within).or_else(|| total().map(|_| 0.0));
        let span = |stretch: &Stretch| {
            Some(Span {
                attempt: stretch.attempt,
                from: amount(&stretch.from)?,
                until: stretch.until.as_ref().and_then(amount),
            })
        };
        let spans = record.passing.as_ref().and_then(|stretches| stretches.iter().map(span).collect());
        let recorded = spans.map(|spans| Self { spans, is_from_totals: false });
        // No hash covers these amounts, so they may not lead to another end than the verdicts do.
        recorded.filter(|course| course.passes(f64::INFINITY) == passed).or_else(|| {
            let spans = (0..passed).map(|_| Some(Span { attempt: 1, from: total()?, until: None }));
            Some(Self { spans: spans.collect::<Option<_>>()?, is_from_totals: passed > 0 })
        })
    }

    /// By its best attempt.
    fn passes(&self, budget: f64) -> usize {
        let holds = |span: &&Span| span.from <= budget && span.until.is_none_or(|until| budget < until);
        let attempts = self.spans.chunk_by(|a, b| a.attempt == b.attempt);
        attempts.map(|spans| spans.iter().filter(holds).count()).max().unwrap_or(0)
    }

    /// Each amount at which that changes, and by how much.
    fn changes(&self) -> impl Iterator<Item = (f64, i64)> {
        let mut ends: Vec<f64> = self.spans.iter().flat_map(|span| [Some(span.from), span.until]).flatten().collect();
        ends.sort_by(f64::total_cmp);
        let mut before = 0;
        ends.into_iter().filter_map(move |amount| {
            let now = self.passes(amount) as i64;
            Some((amount, now - std::mem::replace(&mut before, now))).filter(|(_, change)| *change != 0)
        })
    }
}

impl Curve {
    /// `None` where the run has no figures for `measure`.
    pub fn of(run: &Run, items: &[Item], measure: Measure) -> Option<Self> {
        items.iter().find(|item| item.record.spend().get(measure).is_some())?;
        let was_met = run.records.iter().any(|record| record.agent_stop == Some(measure.limit()));
        let limit = run.budget.get(measure).filter(|_| was_met);
        let (groups, tallies): (Vec<_>, Vec<Tally>) = tally_by(items, Item::group).into_iter().unzip();
        let (mut dated, mut is_from_totals) = (Vec::new(), false);
        for task in items.chunk_by(|a, b| std::ptr::eq(a.record, b.record)) {
            let (course, group) = (Course::of(task, measure, limit)?, groups.binary_search(&task[0].group()).ok()?);
            dated.extend(course.changes().map(|(amount, passes)| (amount, Change { group, passes })));
            is_from_totals |= course.is_from_totals;
        }
        dated.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let (amounts, changes) = dated.into_iter().unzip();
        Some(Self {
            measure,
            limit,
            is_from_totals,
            group_sizes: tallies.iter().map(|tally| tally.tasks).collect(),
            amounts,
            changes,
        })
    }

    /// `budgets` ascend. Those beyond the run's own limit get no point.
    pub fn at(&self, budgets: &[f64]) -> Vec<Point> {
        let known: Vec<f64> =
            budgets.iter().copied().take_while(|budget| self.limit.is_none_or(|limit| fits(*budget, limit))).collect();
        let mut taken = 0;
        let batch = |budget: &f64| {
            let first = std::mem::replace(&mut taken, self.amounts.partition_point(|amount| fits(*amount, *budget)));
            &self.changes[first..taken]
        };
        let batches: Vec<&[Change]> = known.iter().map(batch).collect();
        let intervals = running_intervals(&self.group_sizes, &batches);
        let mut tally = Tally { passed: 0, tasks: self.group_sizes.iter().sum() };
        let point = |((budget, batch), interval): ((f64, &[Change]), _)| {
            tally.passed = (tally.passed as i64 + batch.iter().map(|change| change.passes).sum::<i64>()) as usize;
            Point { budget, tally, rate: tally.percent(), interval }
        };
        known.into_iter().zip(batches).zip(intervals).map(point).collect()
    }

    /// Nothing, each budget at which the rate changes, and the run's own. Of very many, an even choice.
    pub fn steps(&self) -> Vec<Point> {
        let mut budgets: Vec<f64> = [0.0].into_iter().chain(self.amounts.iter().copied()).chain(self.limit).collect();
        budgets.dedup_by(|later, earlier| fits(*later, *earlier));
        self.at(&thinned(&budgets, MAX_STEPS))
    }

    /// The points that were asked for, or else all.
    pub fn points(&self, asked: &Budgets) -> Vec<Point> {
        asked.get(&self.measure).map_or_else(|| self.steps(), |budgets| self.at(budgets))
    }
}

/// Keeps the first and the last.
fn thinned(all: &[f64], most: usize) -> Vec<f64> {
    let count = all.len().min(most);
    (0..count).map(|index| all[index * (all.len() - 1) / (count - 1).max(1)]).collect()
}

/// Ever coarser series of round amounts.
fn ladders(measure: Measure) -> Vec<Vec<f64>> {
    // Parsed, so that each is the number that a user would type.
    let decimal = |digits: &[u8], exponents: std::ops::Range<i32>| -> Vec<f64> {
        let decade = |exponent| digits.iter().filter_map(move |digit| format!("{digit}e{exponent}").parse().ok());
        exponents.flat_map(decade).collect()
    };
    let on_the_clock = |digits: &[u8], from_ten_seconds: &[f64]| {
        let hours = decimal(digits, 0..10).into_iter().map(|hours| hours * 3600.0);
        decimal(digits, -9..1).into_iter().chain(from_ten_seconds.iter().copied()).chain(hours).collect()
    };
    match measure {
        Measure::Time => vec![
            on_the_clock(&[1, 2, 5], &[10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0]),
            on_the_clock(&[1], &[10.0, 60.0, 600.0]),
        ],
        _ => [&[1, 2, 5][..], &[1, 3], &[1]].map(|digits| decimal(digits, -9..16)).into(),
    }
}

/// From one that is at most `low` to one that is at least `high`, as many as suit a table or an axis.
pub fn round_amounts(measure: Measure, low: f64, high: f64) -> Vec<f64> {
    let climb = |ladder: &[f64], stride: usize| {
        let first = ladder.iter().rposition(|rung| fits(*rung, low)).unwrap_or(0).min(ladder.len() - 2);
        let mut rungs: Vec<f64> = ladder[first..].iter().copied().step_by(stride).collect();
        rungs.truncate(rungs.iter().position(|rung| fits(high, *rung)).map_or(rungs.len(), |last| last + 1));
        rungs
    };
    let ladders = ladders(measure);
    let longer_strides = (2..).map(|stride| climb(&ladders[ladders.len() - 1], stride));
    let mut choices = ladders.iter().map(|ladder| climb(ladder, 1)).chain(longer_strides);
    choices.find(|amounts| amounts.len() <= MAX_ROUND_BUDGETS).expect("some stride is long enough")
}

/// The least and the greatest of the amounts above zero.
pub fn extent(amounts: impl Iterator<Item = f64> + Clone) -> Option<RangeInclusive<f64>> {
    let positive = amounts.filter(|amount| *amount > 0.0);
    Some(positive.clone().reduce(f64::min)?..=positive.reduce(f64::max)?)
}

/// A few budgets that cover all of `curves`, with the limits of their runs.
pub fn round_budgets(measure: Measure, curves: &[&Curve]) -> Vec<f64> {
    let mut budgets = Vec::new();
    if let Some(extent) = extent(curves.iter().flat_map(|curve| curve.amounts.iter().copied())) {
        let (low, high) = extent.into_inner();
        budgets.extend(round_amounts(measure, low, high).into_iter().filter(|budget| fits(low, *budget)));
    }
    budgets.extend(curves.iter().filter_map(|curve| curve.limit));
    if let Some(limits) = curves.iter().map(|curve| curve.limit).collect::<Option<Vec<f64>>>() {
        budgets.retain(|budget| limits.iter().any(|limit| budget <= limit));
    }
    budgets.sort_by(f64::total_cmp);
    budgets.dedup();
    budgets
}

/// Exactly, with its unit.
pub fn amount(measure: Measure, amount: f64) -> String {
    match measure {
        Measure::Cost => format!("${amount}"),
        Measure::Time if amount % 3600.0 == 0.0 => format!("{} h", amount / 3600.0),
        Measure::Time if amount % 60.0 == 0.0 => format!("{} min", amount / 60.0),
        Measure::Time => format!("{amount} s"),
        Measure::Tokens if amount >= 1e9 && amount % 1e8 == 0.0 => format!("{}B", amount / 1e9),
        Measure::Tokens if amount >= 1e6 && amount % 1e5 == 0.0 => format!("{}M", amount / 1e6),
        Measure::Tokens if amount >= 1e3 && amount % 1e2 == 0.0 => format!("{}k", amount / 1e3),
        Measure::Tokens | Measure::Turns => amount.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::report::Scoring;

    /// The turn at which an attempt passes, and for how many it stays so.
    type Proof = (u64, Option<u64>);

    fn run_of(records: Vec<Value>) -> Run {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), json!(records).to_string()).unwrap();
        Run::load(file.path()).unwrap()
    }

    #[test]
    fn a_module_counts_the_theorems_of_its_best_attempt_and_no_pass_that_it_lacks() {
        let graded = |attempt: usize, verdicts: [&str; 3]| {
            let theorems =
                ["A", "B", "C"].iter().zip(verdicts).map(|(id, verdict)| json!({"id": id, "verdict": verdict}));
            json!({"attempt": attempt, "round": 0, "verdict": "FAIL", "reasons": [], "theorems": Vec::from_iter(theorems)})
        };
        let proved =
            |(attempt, theorem, turns)| json!({"attempt": attempt, "theorem": theorem, "from": {"turns": turns}});
        let run = run_of(vec![
            json!({"benchmark": "M", "spec_id": "M", "turns": 9, "check_verdict": "FAIL",
                "attempts": [graded(1, ["PASS", "FAIL", "FAIL"]), graded(2, ["FAIL", "PASS", "PASS"])],
                "passing": ([(1, "A", 1), (2, "B", 2), (2, "C", 3)].map(proved))}),
            json!({"benchmark": "Forged", "turns": 9, "check_verdict": "FAIL", "passing": [proved((1, "A", 1))]}),
        ]);
        let points = Curve::of(&run, &run.items(Scoring::Equal), Measure::Turns).unwrap().at(&[1.0, 2.0, 3.0]);
        assert_eq!(Vec::from_iter(points.iter().map(|point| point.tally.passed)), [1, 1, 2]);
    }

    proptest! {
        #![proptest_config(crate::seeded(25))]

        #[test]
        fn a_point_has_the_rate_and_the_interval_of_a_run_that_ended_there(
            tasks in prop::collection::vec((0..4u8, prop::collection::vec((1..6u64, prop::option::of(0..3u64)), 0..3)), 1..12),
        ) {
            let records = |budget: u64| {
                let record = |(index, (spec, attempts)): (usize, &(u8, Vec<Proof>))| {
                    let passes = attempts.iter().any(|(from, lasts)| *from <= budget && lasts.is_none_or(|lasts| budget < from + lasts));
                    let stretch = |(attempt, (from, lasts)): (usize, &Proof)| json!({"attempt": attempt, "from": {"turns": from}, "until": lasts.map(|lasts| json!({"turns": from + lasts}))});
                    json!({"benchmark": index.to_string(), "spec_id": spec.to_string(), "turns": 9, "check_verdict": if passes { "PASS" } else { "FAIL" },
                        "passing": attempts.iter().enumerate().map(stretch).collect::<Vec<_>>()})
                };
                tasks.iter().enumerate().map(record).collect()
            };
            let whole = run_of(records(9));
            for point in Curve::of(&whole, &whole.items(Scoring::Equal), Measure::Turns).unwrap().at(&[1.0, 2.0, 4.0, 9.0]) {
                let score = run_of(records(point.budget as u64)).score(Scoring::Equal);
                prop_assert_eq!((point.tally, point.interval), (score.task_tally(), score.task_micro_interval));
            }
        }

        #[test]
        fn round_amounts_cover_their_range_in_a_few_steps(measure in 0..4usize, low in -8.0..4.0f64, width in 0.0..7.0f64) {
            let (low, high) = (10f64.powf(low), 10f64.powf(low + width));
            let numbers = round_amounts(Measure::ALL[measure], low, high);
            prop_assert!(numbers.is_sorted() && numbers.len() <= MAX_ROUND_BUDGETS);
            prop_assert!(fits(numbers[0], low) && fits(high, numbers[numbers.len() - 1]));
        }
    }
}
