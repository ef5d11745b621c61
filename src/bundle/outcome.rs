//! What was asked, what was answered and how it was judged, with no time, path or order of completion.

use serde::{Deserialize, Serialize};

use crate::check::{Checker, Code, RULES_VERSION, TheoremVerdict, Verdict};
use crate::run::settings::Settings;
use crate::run::{Graded, Record, headline};
use crate::suite::Mode;
use crate::support::digest::Digest;

/// The last format that changed an outcome's fields. Ids stay comparable across those that did not.
const LAYOUT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub format: u32,
    pub rules: u32,
    pub mode: Mode,
    pub toolchain: Digest,
    /// Sorted by id. A task that the run never reached is here too, so that leaving out failures shows.
    pub tasks: Vec<TaskOutcome>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskOutcome {
    pub id: String,
    pub spec: String,
    pub input: Digest,
    pub submission: Option<Digest>,
    pub verdict: Verdict,
    pub reasons: Vec<Code>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub theorems: Vec<TheoremVerdict>,
    /// Only where there was more than one submission.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Graded>,
}

impl Outcome {
    pub(crate) fn of(settings: &Settings, records: &[Record]) -> Self {
        let graded: std::collections::HashMap<&str, &[Graded]> =
            records.iter().map(|record| (record.benchmark.as_str(), record.attempts.as_slice())).collect();
        let mut tasks: Vec<TaskOutcome> = settings
            .own_tasks()
            .into_iter()
            .map(|task| {
                let attempts = graded.get(task.id.as_str()).copied().unwrap_or_default();
                let best = headline(attempts);
                TaskOutcome {
                    id: task.id.clone(),
                    spec: task.spec_id.clone(),
                    input: task.input,
                    submission: best.and_then(|best| best.submission),
                    verdict: best.map_or(Verdict::Error, |best| best.verdict),
                    reasons: best.map_or(vec![Code::NotGraded], |best| best.reasons.clone()),
                    theorems: best.map(|best| best.theorems.clone()).unwrap_or_default(),
                    attempts: if attempts.len() > 1 { attempts.to_vec() } else { Vec::new() },
                }
            })
            .collect();
        tasks.sort_by(|a, b| a.id.cmp(&b.id));
        Self { format: LAYOUT, rules: settings.rules, mode: settings.mode, toolchain: settings.toolchain.digest, tasks }
    }

    /// Whether `checker` has the same toolchain and rules, and so can come to the same id.
    pub(crate) fn has_the_judge(&self, checker: &Checker) -> bool {
        self.toolchain == checker.toolchain.identity.digest && self.rules == RULES_VERSION
    }

    pub(crate) fn id(&self) -> Digest {
        Digest::of_json(self)
    }
}
