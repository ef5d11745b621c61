//! A run in the format of the benchmark's website, whose build script adds every total up again from the rows.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::load::{Run, source_of};
use super::score::Score;
use super::statistics::percent;
use crate::check::Verdict;
use crate::run::{Record, Termination};
use crate::suite::{Mode, module_of, stem_of};

const CORE_TASKS: usize = 190;
const TOKEN_FIELDS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_write_input_tokens"];

/// The site knows only PASS, FAIL and CHEATING. A task that is left out must not be passed off as one of those.
fn shown_verdict(record: &Record) -> Verdict {
    match record.check_verdict {
        Verdict::Error | Verdict::Timeout if record.is_scored() => Verdict::Fail,
        verdict => verdict,
    }
}

/// The site has zeros for an agent that timed out before it had any answer.
fn is_unanswered(record: &Record) -> bool {
    let timed_out = record.termination_reason == Some(Termination::Timeout) && record.check_verdict == Verdict::Fail;
    timed_out && record.input_tokens.unwrap_or(0) == 0 && record.output_tokens.unwrap_or(0) == 0
}

fn has_usage(record: &Record) -> bool {
    let is_metered = record.input_tokens > Some(0) && record.output_tokens > Some(0);
    is_unanswered(record) || (is_metered && record.equivalent_cost_usd.is_some())
}

/// Why the site would turn the run away.
pub fn obstacles(run: &Run) -> Vec<String> {
    let count = |test: fn(&Record) -> bool| run.records.iter().filter(|record| test(record)).count();
    let tasks = run.records.len() + run.unreached.len();
    let left_out = run.unreached.len() + count(|record| !record.is_scored());
    let unmetered = count(|record| record.is_scored() && !has_usage(record));
    let is_core = run.mode == Mode::ProofCompletion && tasks == CORE_TASKS;
    let obstacles = [
        (!is_core).then(|| format!("it takes only the {CORE_TASKS} tasks of --task-list core")),
        (left_out > 0).then(|| format!("{left_out} tasks have no verdict; finish them with `run --resume`")),
        (unmetered > 0).then(|| format!("{unmetered} tasks have no tokens or no cost on record")),
    ];
    obstacles.into_iter().flatten().collect()
}

fn verdict_counts(records: &[&Record]) -> Value {
    let mut by_mode: BTreeMap<String, Vec<Verdict>> = BTreeMap::new();
    records.iter().for_each(|record| by_mode.entry(record.mode.to_string()).or_default().push(shown_verdict(record)));
    let counts = |verdicts: &[Verdict]| {
        let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
        let rate = (percent(count(Verdict::Pass) as f64, verdicts.len() as f64) * 10.0).round() / 10.0;
        json!({"total": verdicts.len(), "PASS": count(Verdict::Pass), "FAIL": count(Verdict::Fail), "CHEATING": count(Verdict::Cheating),
               "ERROR": count(Verdict::Error), "TIMEOUT": count(Verdict::Timeout), "pass_rate": rate})
    };
    by_mode.iter().map(|(mode, verdicts)| (mode.clone(), counts(verdicts))).collect()
}

/// The site keys a run by one word for its backend and its model, and a price by the model's bare name.
struct Labels {
    backend: String,
    model: Option<String>,
    run_id: String,
}

impl Labels {
    fn of(run: &Run) -> Self {
        let model = run.condition("model").and_then(|model| model.rsplit('/').next());
        let backend = run.condition("backend").unwrap_or("agent").replace('_', "-");
        let suffix = model.filter(|_| !run.backend_names_model()).map(|model| format!("-{model}"));
        Self {
            backend: backend + &suffix.unwrap_or_default(),
            model: model.map(str::to_owned),
            run_id: run.outcome.map_or(run.name.clone(), |outcome| outcome.to_string()),
        }
    }
}

fn row(record: &Record, run: &Run, labels: &Labels) -> Result<Value> {
    let (usage, zero) = (record.usage_details(), is_unanswered(record).then_some(0));
    let input_tokens = record.input_tokens.or(zero);
    let mut row = serde_json::to_value(Record {
        backend: Some(labels.backend.clone()),
        model: labels.model.clone(),
        module: Some(module_of(&record.benchmark).to_owned()),
        theorem: Some(stem_of(&record.benchmark).to_owned()),
        source: Some(source_of(record).to_owned()),
        check_verdict: shown_verdict(record),
        usage: None,
        input_tokens,
        output_tokens: record.output_tokens.or(zero),
        // What a provider does not report as cached was priced as fresh.
        cache_read_input_tokens: usage.cache_read_input_tokens.or(input_tokens.map(|_| 0)),
        cache_write_input_tokens: usage.cache_write_input_tokens.or(input_tokens.map(|_| 0)),
        equivalent_cost_usd: record.equivalent_cost_usd.or(zero.map(|_| 0.0)),
        ..record.clone()
    })?;
    (row["run_id"], row["result_set"]) = (json!(labels.run_id), json!(run.name));
    if shown_verdict(record) != record.check_verdict {
        row["final_disposition"] = json!(record.check_verdict);
    }
    Ok(row)
}

fn usage_audit(run: &Run, rows: &[Value], date: Option<&str>) -> Value {
    let lower_bounds = run.records.iter().filter(|record| record.has_partial_usage() || is_unanswered(record)).count();
    let mut audit = json!({
        "date": date, "task_count": rows.len(), "complete_for_all_tasks": run.records.iter().all(has_usage),
        "active_time_complete": run.records.iter().all(|record| record.time_secs.is_some()),
        "usage_lower_bound_tasks": lower_bounds.max(run.publication.has_lower_bounds.into()),
        "equivalent_cost_usd": rows.iter().map(|row| row["equivalent_cost_usd"].as_f64()).sum::<Option<f64>>(),
    });
    for field in TOKEN_FIELDS {
        audit[field] = json!(rows.iter().try_fold(0u64, |sum, row| sum.checked_add(row[field].as_u64()?)));
    }
    audit
}

pub fn write(run: &Run, score: &Score) -> Result<String> {
    let labels = Labels::of(run);
    let rows = run.records.iter().map(|record| row(record, run, &labels)).collect::<Result<Vec<_>>>()?;
    let scored: Vec<&Record> = run.records.iter().filter(|record| record.is_scored()).collect();
    let mut by_source: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
    scored.iter().for_each(|record| by_source.entry(source_of(record)).or_default().push(record));
    let approach = run.records.first().and_then(|record| record.approach.as_deref());
    let date = run.date.as_deref().and_then(|date| date.get(..10));
    let notes = [score.publisher_note.clone().unwrap_or_else(|| run.description()), score.caveats()];
    let meta = json!({
        "backend": labels.backend, "model": labels.model, "approach": approach, "reasoning_effort": run.condition("effort"),
        "cohort": if approach.is_none_or(|approach| approach.starts_with("agent")) { "agentic" } else { "one-shot" },
        "result_set": run.name, "run_id": labels.run_id, "generated": date, "note": notes.join("; ").trim_end_matches("; "),
        "summary_by_mode": verdict_counts(&scored),
        "summary_by_source": by_source.iter().map(|(source, records)| (source.to_string(), verdict_counts(records))).collect::<Value>(),
        "record_count": rows.len(),
        "usage_audit": usage_audit(run, &rows, date),
        "scoring": {
            "primary": "spec-balanced-pass-rate",
            "task_micro": {"passed": score.passed, "total": score.tasks, "pct": score.task_micro},
            "all_leaves_complete": {"passed": score.specs_passed, "total": score.specs, "pct": score.spec_pass_rate},
            "spec_balanced_pass_rate_pct": score.spec_macro,
        },
    });
    Ok(serde_json::to_string_pretty(&json!({"meta": meta, "results": rows}))?)
}
