//! One run's scores in words, and its summary.md.

use super::document::Document;
use super::item::Tally;
use super::load::Run;
use super::score::{Score, Scoring, WorstCase};
use super::words::{UNKNOWN, dollars, duration, interval};
use crate::run::Record;

fn tokens(input: Option<u64>, output: Option<u64>) -> String {
    input.zip(output).map_or(UNKNOWN.into(), |(input, output)| format!("{input} / {output}"))
}

impl Score {
    pub fn task_tally(&self) -> Tally {
        Tally { passed: self.passed, tasks: self.tasks }
    }

    pub fn spec_tally(&self) -> Tally {
        Tally { passed: self.specs_passed, tasks: self.specs }
    }

    /// The task rate, as it may be quoted.
    pub fn task_headline(&self) -> String {
        self.headline(self.task_tally(), |worst| worst.tasks)
    }

    pub fn spec_headline(&self) -> String {
        self.headline(self.spec_tally(), |worst| worst.specs)
    }

    fn headline(&self, scored: Tally, pick: fn(WorstCase) -> Tally) -> String {
        self.if_left_out_failed.map_or(scored.to_string(), |worst| {
            format!("{scored} with {} left out, or {} if those failed", worst.tasks.tasks - self.tasks, pick(worst))
        })
    }

    pub fn cost(&self) -> String {
        self.at_least(self.cost_usd)
    }

    pub fn cost_per_pass(&self) -> String {
        if self.passed == 0 { "no pass".into() } else { self.at_least(self.cost_per_pass_usd) }
    }

    fn at_least(&self, cost: Option<f64>) -> String {
        format!("{}{}", if self.cost_is_lower_bound && cost.is_some() { "at least " } else { "" }, dollars(cost))
    }

    /// For a table of runs, which has no column for these.
    pub fn notes(&self) -> String {
        let continued = self.with_continuations.map(|tally| format!("{tally} with continuations"));
        let quoted = self.publisher_note.as_ref().map(|note| format!("its publisher says: {note}"));
        let notes = [Some(self.caveats()).filter(|caveats| !caveats.is_empty()), continued, quoted];
        notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    /// All that a reader must know before quoting the rates.
    pub fn caveats(&self) -> String {
        let counts = [
            (self.skipped, "skipped, left out"),
            (self.cut_short.saturating_sub(self.unknown_errors.values().sum()), "cut short by the provider, left out"),
            (self.not_in_manifest, "not in the suite's manifest, left out"),
            (self.unfinished, "not run yet, left out"),
            (self.failed_without_isabelle, "not proved by a toolchain that lacks Isabelle"),
            (self.unaudited_passes, "passed unaudited, on tlapm's word alone (`reproduce` grades them again)"),
            (self.near_copies, "passed with a near copy of the human proof"),
            (self.free_passes, "passed with the theorem among the givens"),
            (self.out_of_memory, "stopped at --task-memory"),
            (self.set_aside, "interrupted at their share of --max-cost"),
        ];
        let counted = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("{count} {why}"));
        const ERRORS_SHOWN: usize = 3;
        let mut errors: Vec<String> =
            self.unknown_errors.iter().map(|(error, count)| format!("{count} left out after {error}")).collect();
        if errors.len() > ERRORS_SHOWN {
            let rest: usize = self.unknown_errors.values().skip(ERRORS_SHOWN).sum();
            errors.splice(ERRORS_SHOWN.., [format!("{rest} left out after other such errors")]);
        }
        let efforts = Vec::from_iter(self.other_efforts.iter().map(String::as_str)).join(", ");
        let best = (self.max_attempts > 1).then(|| {
            format!("best of up to {} attempts; {} passed at the first", self.max_attempts, self.first_attempt_passed)
        });
        best.into_iter()
            .chain(counted)
            .chain(errors)
            .chain((!efforts.is_empty()).then(|| format!("the agent asked for reasoning effort {efforts}")))
            .chain(self.unisolated.then(|| "run with no sandbox".into()))
            .collect::<Vec<_>>()
            .join("; ")
    }

    pub fn write_facts(&self, out: &mut Document) {
        out.fact(
            "Specification pass rate",
            format!("{}, 95% interval {}", self.spec_headline(), interval(self.spec_pass_rate_interval)),
        );
        out.fact(
            "Task-micro pass rate",
            format!("{}, 95% interval {}", self.task_headline(), interval(self.task_micro_interval)),
        );
        out.fact(
            "Specification-macro",
            format!("{:.1}%, 95% interval {}", self.spec_macro, interval(self.spec_macro_interval)),
        );
        if self.max_attempts > 1 {
            out.fact("First attempt", Tally { passed: self.first_attempt_passed, tasks: self.tasks }.to_string());
        }
        self.pass_at_k
            .iter()
            .filter(|_| self.pass_at_k.len() > 1)
            .for_each(|(k, rate)| out.fact(&format!("pass@{k}"), format!("{rate:.1}%")));
        self.with_continuations.iter().for_each(|tally| out.fact("With continuations", tally.to_string()));
        out.fact(
            "Verdicts",
            self.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect::<Vec<_>>().join(", "),
        );
        let mut likenesses: Vec<f64> = self.likeness.values().copied().collect();
        likenesses.sort_by(f64::total_cmp);
        if let Some(median) = likenesses.get(likenesses.len() / 2) {
            let among =
                format!("{} near copies among {} passes that can be compared", self.near_copies, likenesses.len());
            out.fact("Likeness to the human proof", format!("median {:.0}%; {among}", 100.0 * median));
        }
        if !self.caveats().is_empty() {
            out.fact("Note", self.caveats());
        }
        self.publisher_note.iter().for_each(|note| out.fact("Publisher's note", note));
        out.fact("Tokens (in / out)", tokens(self.input_tokens, self.output_tokens));
        out.fact("Total task time", duration(self.time_secs));
        self.checking_secs.iter().for_each(|seconds| out.fact("Of that, in checks", duration(Some(*seconds))));
        self.grading_secs.iter().for_each(|seconds| out.fact("Grading time", duration(Some(*seconds))));
        out.fact("Equivalent cost", self.cost());
        if self.cost_per_pass_usd > Some(0.0) {
            out.fact("Cost for each pass", self.cost_per_pass());
        }
    }
}

pub fn summary(run: &Run) -> String {
    let score = run.score(Scoring::default());
    let mut out = Document::new(true);
    out.heading(
        1,
        &format!(
            "{} on {}",
            run.records.first().and_then(|record| record.backend.as_deref()).unwrap_or("run"),
            score.mode
        ),
    );
    out.fact("Date", run.date.as_deref().unwrap_or(UNKNOWN));
    out.fact("Agent", &score.agent);
    let planned = run.records.len() + run.unreached.len();
    out.fact("Progress", format!("{}/{planned}", planned - score.unfinished));
    score.write_facts(&mut out);
    out.heading(2, "Summary");
    out.table(
        ["Verdict", "Count"],
        score.verdicts.iter().map(|(verdict, count)| [verdict.to_string(), count.to_string()]),
    );
    out.heading(2, "Details");
    let row = |record: &Record| {
        let failed = record
            .obligations_failed
            .zip(record.obligations_total)
            .map(|(failed, total)| format!("{failed}/{total} failed"));
        let obligations = record.obligations.map(|count| count.to_string()).or(failed).unwrap_or_default();
        let (cost, usage) = (dollars(record.equivalent_cost_usd), tokens(record.input_tokens, record.output_tokens));
        [
            record.benchmark.clone(),
            record.check_verdict.to_string(),
            duration(record.time_secs),
            cost,
            obligations,
            usage,
            record.error.clone().unwrap_or_default(),
        ]
    };
    out.table(
        ["Benchmark", "Verdict", "Time", "Equivalent cost", "Obligations", "Tokens (in/out)", "Notes"],
        run.records.iter().map(row),
    );
    super::tables::theorems(&[&score]).iter().for_each(|table| out.add(table));
    if score.cost_is_lower_bound {
        out.heading(2, "Cost warnings");
        run.records
            .iter()
            .filter(|record| record.has_partial_usage())
            .for_each(|record| out.fact(&record.benchmark, "some answers reported no usage"));
    }
    out.finish()
}
