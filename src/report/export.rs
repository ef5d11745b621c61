//! Scores for other programs: CSV, and the format of the benchmark's website.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::load::source_of;
use super::statistics::percent;
use super::{Run, Score};
use crate::check::Verdict;
use crate::run::Record;

/// A spreadsheet would run a cell that starts like a formula.
fn inert(text: &str) -> String {
    let guard =
        if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) { "'" } else { "" };
    format!("{guard}{text}")
}

fn blank_if_unknown(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// One row for each task of each run.
pub fn csv(runs: &[Run]) -> Result<String> {
    let mut out = csv::Writer::from_writer(Vec::new());
    out.write_record([
        "run",
        "agent",
        "mode",
        "task",
        "specification",
        "source",
        "verdict",
        "first_verdict",
        "termination",
        "input_tokens",
        "output_tokens",
        "time_secs",
        "cost_usd",
        "note",
    ])?;
    for run in runs {
        let agent = run.agent();
        for record in &run.records {
            let row = [
                run.name.clone(),
                agent.clone(),
                record.mode.to_string(),
                record.benchmark.clone(),
                blank_if_unknown(record.spec_id.as_ref()),
                source_of(record).to_owned(),
                record.check_verdict.to_string(),
                record.first_verdict.unwrap_or(record.check_verdict).to_string(),
                crate::support::json_name(&record.termination_reason),
                blank_if_unknown(record.input_tokens),
                blank_if_unknown(record.output_tokens),
                blank_if_unknown(record.time_secs),
                blank_if_unknown(record.equivalent_cost_usd),
                blank_if_unknown(record.error.as_ref()),
            ];
            out.write_record(row.map(|cell| inert(&cell)))?;
        }
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}

fn verdict_counts(records: &[&Record]) -> Value {
    let mut by_mode: BTreeMap<String, Vec<Verdict>> = BTreeMap::new();
    records.iter().for_each(|record| by_mode.entry(record.mode.to_string()).or_default().push(record.check_verdict));
    let counts = |verdicts: &[Verdict]| {
        let count = |wanted| verdicts.iter().filter(|verdict| **verdict == wanted).count();
        let rate = (percent(count(Verdict::Pass) as f64, verdicts.len() as f64) * 10.0).round() / 10.0;
        json!({"total": verdicts.len(), "PASS": count(Verdict::Pass), "FAIL": count(Verdict::Fail), "CHEATING": count(Verdict::Cheating),
               "ERROR": count(Verdict::Error), "TIMEOUT": count(Verdict::Timeout), "pass_rate": rate})
    };
    by_mode.iter().map(|(mode, verdicts)| (mode.clone(), counts(verdicts))).collect()
}

pub fn website(run: &Run, score: &Score) -> Result<Value> {
    let scored: Vec<&Record> = run.records.iter().filter(|record| record.is_scored()).collect();
    let mut by_source: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
    scored.iter().for_each(|record| by_source.entry(source_of(record)).or_default().push(record));
    let run_id = run.outcome.map_or(run.name.clone(), |outcome| outcome.to_string());
    let mut results = Vec::new();
    for record in &run.records {
        let mut result =
            serde_json::to_value(Record { usage: None, source: Some(source_of(record).to_owned()), ..record.clone() })?;
        (result["run_id"], result["result_set"]) = (json!(run_id), json!(run.name));
        let usage = record.usage_details();
        result["cache_read_input_tokens"] = json!(usage.cache_read_input_tokens);
        result["cache_write_input_tokens"] = json!(usage.cache_write_input_tokens);
        results.push(result);
    }
    let total = |field: &str| results.iter().map(|result| result[field].as_u64()).sum::<Option<u64>>();
    let first = results.first().cloned().unwrap_or_default();
    let meta = json!({
        "backend": first["backend"], "model": first["model"], "approach": first["approach"], "reasoning_effort": first["reasoning_effort"],
        "result_set": run.name, "run_id": run_id, "generated": run.date.as_deref().and_then(|date| date.get(..10)), "note": score.caveats(),
        "summary_by_mode": verdict_counts(&scored),
        "summary_by_source": by_source.iter().map(|(source, records)| (source.to_string(), verdict_counts(records))).collect::<Value>(),
        "record_count": results.len(),
        "usage_audit": {
            "task_count": score.tasks, "complete_for_all_tasks": score.input_tokens.is_some() && !score.cost_is_lower_bound,
            "input_tokens": score.input_tokens, "output_tokens": score.output_tokens, "equivalent_cost_usd": score.cost_usd,
            "cache_read_input_tokens": total("cache_read_input_tokens"), "cache_write_input_tokens": total("cache_write_input_tokens"),
        },
        "scoring": {
            "task_micro": {"passed": score.passed, "total": score.tasks, "pct": score.task_micro},
            "all_leaves_complete": {"passed": score.specs_passed, "total": score.specs, "pct": score.spec_pass_rate},
            "spec_balanced_pass_rate_pct": score.spec_macro,
        },
    });
    Ok(json!({"meta": meta, "results": results}))
}
