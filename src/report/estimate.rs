//! What a run is likely to cost and how long it may take, going by runs that have been made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::item::Length;
use super::load::Run;
use crate::gateway::prices::Price;
use crate::run::Record;
use crate::run::spend::Spend;

/// Fewer tasks than this say nothing of how much tasks vary.
const FEW_TASKS: usize = 5;

/// The means of some tasks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Typical {
    fresh_input_tokens: Option<f64>,
    cached_input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    cost_usd: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    turns: Option<f64>,
    time_secs: f64,
}

impl Typical {
    fn of(records: &[&Record]) -> Self {
        let mean = |field: fn(&Record) -> Option<f64>| {
            let total: f64 =
                records.iter().map(|record| Some(field(record)? / attempts(record))).sum::<Option<f64>>()?;
            // Four digits are more than an estimate can use.
            format!("{:.3e}", total / records.len() as f64).parse().ok()
        };
        fn cached(record: &Record) -> u64 {
            record.usage_details().cache_read_input_tokens.unwrap_or(0)
        }
        Self {
            fresh_input_tokens: mean(|record| Some(record.input_tokens?.saturating_sub(cached(record)) as f64)),
            cached_input_tokens: mean(|record| Some(cached(record) as f64)),
            output_tokens: mean(|record| Some(record.output_tokens? as f64)),
            cost_usd: mean(|record| record.equivalent_cost_usd),
            turns: mean(|record| Some(record.spend().turns? as f64)),
            time_secs: mean(|record| record.time_secs).unwrap_or(0.0),
        }
    }

    fn tokens(&self) -> Option<f64> {
        Some(self.fresh_input_tokens? + self.cached_input_tokens? + self.output_tokens?)
    }

    fn cost_at(&self, price: &Price) -> Option<f64> {
        let rates = price.standard.rates;
        let input = self.fresh_input_tokens? * rates.input + self.cached_input_tokens? * rates.cache_read;
        Some((input + self.output_tokens? * rates.output) / 1e6)
    }
}

fn attempts(record: &Record) -> f64 {
    record.attempts.last().map_or(1, |last| last.attempt.max(1)) as f64
}

/// What a run's tasks took.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Precedent {
    pub name: String,
    pub is_one_shot: bool,
    tasks: usize,
    /// The standard deviation of a task's tokens, or else of its time, over their mean.
    variation: f64,
    overall: Typical,
    by_length: BTreeMap<String, Typical>,
}

impl Precedent {
    /// `None` if no task of it has been scored.
    pub fn of(run: &Run) -> Option<Self> {
        let records: Vec<&Record> = run.records.iter().filter(|record| record.is_scored()).collect();
        let approach = records.first()?.approach.as_deref();
        let mut bands: BTreeMap<String, Vec<&Record>> = BTreeMap::new();
        for record in &records {
            bands.entry(Length::of(record.gt_proof_steps).to_string()).or_default().push(record);
        }
        Some(Self {
            name: run.name.clone(),
            is_one_shot: approach.is_some_and(|approach| !approach.starts_with("agent")),
            tasks: records.len(),
            variation: variation(&records),
            overall: Typical::of(&records),
            by_length: bands.into_iter().map(|(band, records)| (band, Typical::of(&records))).collect(),
        })
    }

    /// Of the runs on the benchmark's website, on its core of proof completion.
    pub fn published() -> Vec<Self> {
        serde_json::from_str(include_str!("../../benchmarks/published-means.json")).expect("a test reads it")
    }

    /// By how much a total may be off, at about 95%, if it is log-normal.
    fn doubt(&self, tasks: f64) -> f64 {
        let variance = self.variation.powi(2) * (1.0 / tasks + 1.0 / self.tasks as f64);
        (1.96 * variance.ln_1p().sqrt()).exp()
    }
}

fn variation(records: &[&Record]) -> f64 {
    let size = |record: &&Record| {
        record.spend().tokens.filter(|tokens| *tokens > 0).map(|tokens| tokens as f64).or(record.time_secs)
    };
    let sizes: Vec<f64> = records.iter().filter_map(size).collect();
    let mean = sizes.iter().sum::<f64>() / sizes.len() as f64;
    if sizes.len() < FEW_TASKS || mean <= 0.0 {
        return 1.0;
    }
    let variance = sizes.iter().map(|size| (size - mean).powi(2)).sum::<f64>() / (sizes.len() - 1) as f64;
    (variance.sqrt() / mean * 100.0).round() / 100.0
}

pub struct Plan {
    /// Of each task's human proof.
    pub steps: Vec<Option<u64>>,
    pub attempts: u32,
    pub jobs: usize,
    pub price: Option<Price>,
    /// For each attempt.
    pub budget: Spend,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Plan {
    pub fn cost(&self, precedents: &[Precedent]) -> Option<Range> {
        let price = self.price.as_ref()?;
        self.range(precedents, self.budget.cost_usd, |typical| typical.cost_at(price).or(typical.cost_usd))
    }

    /// On the wall, with the jobs side by side.
    pub fn seconds(&self, precedents: &[Precedent]) -> Option<Range> {
        let Range { low, high } = self.range(precedents, self.budget.time_secs, |typical| Some(typical.time_secs))?;
        let jobs = self.jobs.min(self.steps.len()) as f64;
        Some(Range { low: low / jobs, high: high / jobs })
    }

    /// The part of a typical task that its budgets leave room for.
    fn allowed(&self, typical: &Typical) -> f64 {
        let cost = self.price.as_ref().and_then(|price| typical.cost_at(price));
        let tokens = self.budget.tokens.map(|tokens| tokens as f64);
        let parts = [
            (self.budget.cost_usd, cost),
            (tokens, typical.tokens()),
            (self.budget.turns.map(|turns| turns as f64), typical.turns),
            (self.budget.time_secs, Some(typical.time_secs)),
        ];
        parts.into_iter().filter_map(|(most, used)| Some(most? / used?)).fold(1.0, f64::min)
    }

    fn range(
        &self,
        precedents: &[Precedent],
        most_for_one: Option<f64>,
        amount: impl Fn(&Typical) -> Option<f64>,
    ) -> Option<Range> {
        let launches = self.steps.len() as f64 * f64::from(self.attempts);
        let by = |precedent: &Precedent| {
            let typical = |steps: &Option<u64>| {
                precedent.by_length.get(&Length::of(*steps).to_string()).unwrap_or(&precedent.overall)
            };
            let each = self.steps.iter().map(typical).map(|typical| Some(amount(typical)? * self.allowed(typical)));
            let total = each.sum::<Option<f64>>()? * f64::from(self.attempts);
            let most = most_for_one.map_or(f64::INFINITY, |most| most * launches);
            Some(Range { low: total / precedent.doubt(launches), high: most.min(total * precedent.doubt(launches)) })
        };
        let ranges = precedents.iter().filter(|_| launches > 0.0).filter_map(by);
        ranges.reduce(|a, b| Range { low: a.low.min(b.low), high: a.high.max(b.high) })
    }
}
