//! One table as CSV, with a row for each observation and plain numbers, as plotting programs want it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::cohort::{Cohort, Scored};
use super::curve::Budgets;
use super::failure::Failure;
use super::item::{Item, Tally};
use super::load::source_of;
use super::tables::Topic;

fn header(topic: Topic) -> &'static str {
    match topic {
        Topic::Runs => {
            "run,agent,mode,specs_passed,specs,passed,tasks,rate,low,high,spec_macro,cost_usd,cost_is_lower_bound,\
             cost_per_pass_usd,input_tokens,output_tokens,time_secs,grading_secs,note"
        }
        Topic::Paired => "run,against,tasks,only_first,only_second,difference,low,high",
        Topic::Curve(_) => "run,measure,budget,passed,tasks,rate,low,high",
        Topic::Failures => "run,cause,kind,tasks",
        Topic::Sources => "run,source,passed,tasks,rate",
        Topic::Lengths => "run,steps,passed,tasks,rate",
        Topic::Modules => "run,module,passed,tasks,rate",
        Topic::Specifications => "run,specification,passed,tasks,rate",
        Topic::Theorems => "run,task,theorem,verdict",
        Topic::Tasks => {
            "run,agent,mode,task,specification,source,verdict,first_verdict,termination,input_tokens,output_tokens,\
             time_secs,cost_usd,note,cause,turns,grading_secs,human_steps,theorems_passed,theorems,likeness"
        }
    }
}

/// Each an array, without the run's name.
fn rows(one: &Scored, later: &[Scored], topic: Topic, budgets: &Budgets) -> Vec<Value> {
    let score = &one.score;
    match topic {
        Topic::Runs => vec![json!([
            one.run.description(),
            score.mode,
            score.specs_passed,
            score.specs,
            score.passed,
            score.tasks,
            score.task_micro,
            score.task_micro_interval[0],
            score.task_micro_interval[1],
            score.spec_macro,
            score.cost_usd,
            score.cost_is_lower_bound,
            score.cost_per_pass_usd,
            score.input_tokens,
            score.output_tokens,
            score.time_secs,
            score.grading_secs,
            score.notes()
        ])],
        Topic::Paired => Vec::from_iter(later.iter().map(|other| {
            let pair = one.against(other);
            let [low, high] = pair.interval;
            json!([other.run.name, pair.tasks, pair.only_first, pair.only_second, pair.difference, low, high])
        })),
        Topic::Curve(measure) => {
            let points = one.curve(measure).map(|curve| curve.points(budgets)).unwrap_or_default();
            Vec::from_iter(points.iter().map(|point| {
                let [low, high] = point.interval;
                json!([measure, point.budget, point.tally.passed, point.tally.tasks, point.rate, low, high])
            }))
        }
        Topic::Failures => score.failures.iter().map(|(cause, count)| json!([cause.name, cause.kind, count])).collect(),
        Topic::Sources => tallies(&score.by_source),
        Topic::Lengths => tallies(&score.by_length),
        Topic::Modules => tallies(&score.by_module),
        Topic::Specifications => tallies(&score.by_specification),
        Topic::Theorems => {
            let theorems = one.items.iter().filter(|item| item.theorem.is_some());
            theorems.map(|item| json!([item.record.benchmark, item.id, item.verdict()])).collect()
        }
        Topic::Tasks => tasks(one),
    }
}

fn tallies<K: ToString>(groups: &BTreeMap<K, Tally>) -> Vec<Value> {
    groups.iter().map(|(key, tally)| json!([key.to_string(), tally.passed, tally.tasks, tally.percent()])).collect()
}

fn tasks(one: &Scored) -> Vec<Value> {
    let agent = one.run.agent();
    Vec::from_iter(one.run.records.iter().map(|record| {
        let theorems = Item::theorems_of(record);
        json!([
            agent,
            record.mode,
            record.benchmark,
            record.spec_id,
            source_of(record),
            record.check_verdict,
            record.first_verdict.unwrap_or(record.check_verdict),
            record.termination_reason,
            record.input_tokens,
            record.output_tokens,
            record.time_secs,
            record.equivalent_cost_usd,
            record.error,
            Failure::if_any(record),
            record.spend().turns,
            record.grading_secs,
            record.gt_proof_steps,
            theorems.map(|tally| tally.passed),
            theorems.map(|tally| tally.tasks),
            record.likeness
        ])
    }))
}

/// A spreadsheet would run a text that starts like a formula.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

pub fn write(cohorts: &[Cohort], topic: Topic, budgets: &Budgets) -> Result<String> {
    let mut out = ::csv::Writer::from_writer(Vec::new());
    out.write_record(header(topic).split(','))?;
    for cohort in cohorts {
        for (index, one) in cohort.runs.iter().enumerate() {
            let name = json!(one.run.name);
            for row in rows(one, &cohort.runs[index + 1..], topic, budgets) {
                out.write_record([&name].into_iter().chain(row.as_array().into_iter().flatten()).map(cell))?;
            }
        }
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}
