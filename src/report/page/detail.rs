//! One task of one run: its cause first, then each round under its own verdict.

use askama::Template;
use bytesize::ByteSize;

use super::evidence::{Grading, Place, Round, Rounds};
use super::grid::Column;
use crate::check::{Code, Reason, Verdict};
use crate::report::failure::Failure;
use crate::report::transcript;
use crate::report::words::{dollars, duration};
use crate::run::{Check, Record, headline};

struct Section {
    place: Place,
    /// `None` for a round that has no verdict, or one that does not count.
    verdict: Option<Verdict>,
    /// The task's verdict is this round's.
    is_scored: bool,
    evidence: Round,
}

impl Section {
    fn title(&self) -> String {
        match self.place {
            Place { attempt, round: 0 } => format!("Attempt {attempt}"),
            Place { attempt, round } => format!("Attempt {attempt}, continuation {round}"),
        }
    }

    fn reasons(&self) -> &[Reason] {
        self.evidence.grading.as_ref().map_or(&[], |grading| &grading.reasons)
    }
}

#[derive(Template)]
#[template(path = "page/task.html")]
pub struct Detail<'a> {
    column: &'a Column<'a>,
    record: &'a Record,
    sections: Vec<Section>,
}

impl<'a> Detail<'a> {
    pub fn of(column: &'a Column<'a>, record: &'a Record, mut rounds: Rounds) -> Self {
        if rounds.values().all(|round| round.grading.is_none()) {
            add_what_the_record_says(record, &mut rounds);
        }
        let verdict = |round: &Round| {
            let is_left_out = |grading: &&Grading| grading.reasons.iter().any(|reason| reason.code == Code::NotGraded);
            round.grading.as_ref().filter(|grading| !is_left_out(grading)).map(|grading| grading.verdict)
        };
        let section = |(place, evidence)| Section { place, verdict: verdict(&evidence), is_scored: false, evidence };
        let mut sections: Vec<Section> = rounds.into_iter().map(section).collect();
        // A record numbers only the attempts that count.
        let mut counted = sections.iter_mut().filter(|section| section.place.round == 0 && section.verdict.is_some());
        if let Some(best) = counted.nth(headline(&record.attempts).map_or(0, |best| best.attempt.saturating_sub(1))) {
            best.is_scored = true;
        }
        Self { column, record, sections }
    }

    fn first_reason(&self) -> Option<&Reason> {
        let scored = self.sections.iter().find(|section| section.is_scored)?;
        scored.reasons().iter().find(|reason| Some(reason.code.verdict()) == scored.verdict)
    }

    /// The seconds at which a round's timeline ends. A record has a round's own time only if it has no other.
    fn end_of(&self, section: &Section) -> f64 {
        let last_check = section.evidence.checks.back().and_then(|(_, last)| last.so_far.time_secs);
        self.record.time_secs.filter(|_| self.sections.len() == 1).or(last_check).unwrap_or(0.0)
    }

    /// From 0 to 100.
    fn moment_of(&self, section: &Section, check: &Check) -> f64 {
        (100.0 * check.so_far.time_secs.unwrap_or(0.0) / self.end_of(section)).min(100.0).round()
    }

    fn is_shown_first(&self, reason: &Reason) -> bool {
        self.first_reason().is_some_and(|first| std::ptr::eq(first, reason))
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let (record, spend) = (self.record, self.record.spend());
        let bound = if record.has_partial_usage() { "at least " } else { "" };
        let seconds = |seconds: Option<f64>| seconds.map(|_| duration(seconds));
        let facts = [
            ("Cost", spend.cost_usd.map(|_| format!("{bound}{}", dollars(spend.cost_usd)))),
            ("Tokens", spend.tokens.map(|tokens| format!("{bound}{tokens}"))),
            ("Turns", spend.turns.map(|turns| turns.to_string())),
            ("Agent's time", seconds(spend.time_secs)),
            ("Of that, in checks", seconds(record.checking_secs)),
            ("Grading time", seconds(record.grading_secs)),
            ("Likeness to the human proof", record.likeness.map(|share| format!("{:.0}%", 100.0 * share))),
            ("Free pass: among the givens", record.free_passes.as_ref().map(|ids| ids.join(", "))),
            ("Human steps", record.gt_proof_steps.map(|steps| steps.to_string())),
        ];
        facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// For a bundle with no proofs, and for the original's results.
fn add_what_the_record_says(record: &Record, rounds: &mut Rounds) {
    let mut add = |attempt, round, verdict, theorems| {
        rounds.entry(Place { attempt, round }).or_default().grading =
            Some(Grading { verdict, reasons: Vec::new(), theorems });
    };
    record
        .attempts
        .iter()
        .for_each(|graded| add(graded.attempt, graded.round, graded.verdict, graded.theorems.clone()));
    if record.attempts.is_empty() && !record.was_cut_short() {
        add(1, 0, record.check_verdict, Vec::new());
        record.continuations.iter().flatten().for_each(|later| add(1, later.round, later.check_verdict, Vec::new()));
    }
}
