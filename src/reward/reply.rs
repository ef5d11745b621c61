//! One line of output. It has no share of the steps that are proved, since trivial steps would raise that.

use serde::Serialize;
use serde_json::value::RawValue;

use super::candidate::Line;
use crate::check::{Reason, Report, Status, TheoremVerdict, Verdict};
use crate::support::excerpt;

const MAX_STEP_BYTES: usize = 4000;

#[derive(Serialize)]
pub struct Reply {
    /// As they were given, here and in the next.
    id: Option<Box<RawValue>>,
    task: Option<Box<RawValue>>,
    /// Of the input, from 1.
    line: usize,
    verdict: Verdict,
    reward: Option<f64>,
    reasons: Vec<Reason>,
    failed_step: Option<FailedStep>,
    /// For the model's next turn.
    feedback: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    theorems: Vec<TheoremVerdict>,
}

#[derive(Serialize)]
struct FailedStep {
    /// In the whole module.
    line: usize,
    text: String,
    obligation: Option<String>,
    tried: Vec<String>,
}

impl Reply {
    pub fn new(number: usize, line: &Line, report: &Report, file: &[u8]) -> Self {
        let failed_step = FailedStep::of(report, &String::from_utf8_lossy(file));
        let step = failed_step.iter().map(|step| format!("This step fails:\n{}", step.text));
        Self {
            id: line.raw("id"),
            task: line.raw("task"),
            line: number,
            verdict: report.verdict,
            reward: report.reward(),
            reasons: report.reasons.clone(),
            feedback: step.chain(report.reasons.iter().map(Reason::to_string)).collect::<Vec<_>>().join("\n\n"),
            failed_step,
            theorems: report.theorems.clone(),
        }
    }
}

impl FailedStep {
    fn of(report: &Report, file: &str) -> Option<Self> {
        let line = report.reasons.first()?.line?;
        let failed = report.obligations.iter().find(|one| one.line == line && one.status == Status::Failed)?;
        let lines: Vec<&str> = file.lines().take(line).collect();
        let starts_a_step = |text: &&str| {
            let text = text.trim_start();
            let is_label = text
                .strip_prefix('<')
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || "*+".contains(c)));
            is_label || ["THEOREM", "LEMMA", "PROPOSITION", "COROLLARY"].iter().any(|word| text.starts_with(word))
        };
        let start = lines.iter().rposition(starts_a_step).unwrap_or(lines.len().checked_sub(1)?);
        let own = lines[start..].iter().filter(|text| !crate::tla::template::is_marker(text));
        let text = excerpt(&own.copied().collect::<Vec<_>>().join("\n"), MAX_STEP_BYTES);
        Some(Self { line, text, obligation: failed.text.clone(), tried: failed.tried.clone() })
    }
}
