//! Scores for people: one run's scorecard, several runs' comparison, and a run's summary.md.

use std::collections::BTreeMap;

use super::score::{Tally, WorstCase};
use super::table::Document;
use super::{Comparison, Run, Score, Scoring};
use crate::run::Record;

const UNKNOWN: &str = "unavailable";

pub fn dollars(cost: Option<f64>) -> String {
    cost.map_or(
        UNKNOWN.into(),
        |cost| if cost > 0.0 && cost < 1.0 { format!("${cost:.4}") } else { format!("${cost:.2}") },
    )
}

pub fn duration(seconds: Option<f64>) -> String {
    seconds.map_or(UNKNOWN.into(), |seconds| match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    })
}

fn tokens(input: Option<u64>, output: Option<u64>) -> String {
    input.zip(output).map_or(UNKNOWN.into(), |(input, output)| format!("{input} / {output}"))
}

pub fn interval([low, high]: [f64; 2]) -> String {
    format!("{low:.1} to {high:.1}")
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
        format!(
            "{}{}",
            if self.cost_is_lower_bound && self.cost_usd.is_some() { "at least " } else { "" },
            dollars(self.cost_usd)
        )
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
            (self.out_of_memory, "stopped at --task-memory"),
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
        if !self.caveats().is_empty() {
            out.fact("Note", self.caveats());
        }
        out.fact("Tokens (in / out)", tokens(self.input_tokens, self.output_tokens));
        out.fact("Total task time", duration(self.time_secs));
        out.fact("Equivalent cost", self.cost());
    }
}

fn breakdown(out: &mut Document, by: &str, groups: &BTreeMap<String, Tally>) {
    out.heading(2, &format!("By {}", by.to_lowercase()));
    out.table(
        [by, "Passed", "Total", "Pass %"],
        groups.iter().map(|(name, tally)| {
            [name.clone(), tally.passed.to_string(), tally.tasks.to_string(), format!("{:.1}%", tally.percent())]
        }),
    );
}

pub fn scorecard(score: &Score, by_specification: bool, markdown: bool) -> String {
    let mut out = Document::new(markdown);
    out.heading(1, &format!("Scorecard: {} on {}", score.agent, score.mode));
    score.write_facts(&mut out);
    breakdown(&mut out, "Source", &score.by_source);
    breakdown(&mut out, "Module", &score.by_module);
    if by_specification {
        breakdown(&mut out, "Specification", &score.by_specification);
    }
    out.finish()
}

/// `paired` compares the first run with each of the others.
pub fn comparison(scores: &[Score], paired: &[Comparison], markdown: bool) -> String {
    let mut out = Document::new(markdown);
    out.heading(1, &format!("Comparison of {} runs", scores.len()));
    let row = |score: &Score| {
        [
            score.run.clone(),
            score.agent.clone(),
            score.spec_headline(),
            score.task_headline(),
            format!("{:.1}%", score.spec_macro),
            duration(score.time_secs),
            score.cost(),
            score.caveats(),
        ]
    };
    out.table(
        ["Run", "Agent", "Specifications", "Tasks", "Spec-macro", "Time", "Cost", "Notes"],
        scores.iter().map(row),
    );
    out.heading(2, &format!("{} against each, task by task", scores[0].run));
    let row = |(other, pair): (&Score, &Comparison)| {
        [
            other.run.clone(),
            pair.tasks.to_string(),
            pair.only_first.to_string(),
            pair.only_second.to_string(),
            format!("{:+.1}", pair.difference),
            interval(pair.interval),
        ]
    };
    out.table(
        ["Against", "Shared tasks", "Only the first", "Only the other", "Difference (points)", "95% interval"],
        scores[1..].iter().zip(paired).map(row),
    );
    out.finish()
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
    if score.cost_is_lower_bound {
        out.heading(2, "Cost warnings");
        run.records
            .iter()
            .filter(|record| record.has_partial_usage())
            .for_each(|record| out.fact(&record.benchmark, "some answers reported no usage"));
    }
    out.finish()
}
