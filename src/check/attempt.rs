//! What tlapm has made of a submission, step by step.

use std::ops::RangeInclusive;

use super::cache::{Finding, StepCache};
use super::verdict::{Code, Obligation, Reason, Report, Route, Status};
use crate::audit::{Doubt, Record};
use crate::tla::proof::{Leaf, Position};

pub struct Attempt {
    /// By place, those from the cache included.
    pub(super) findings: Vec<Finding>,
    /// By place, for the obligations that were proved now.
    pub(super) records: Vec<Record>,
    /// Why tlapm ended before it had decided all that it was to.
    pub(super) cut_short: Option<Reason>,
    /// The leaves that were tried now, and those that the cache knew.
    pub(super) tried: Vec<Leaf>,
    pub(super) known: Vec<Leaf>,
    /// The lines of each submitted theorem.
    pub(super) theorems: Vec<RangeInclusive<usize>>,
}

/// tlapm has proved every obligation, and every theorem gave it one.
pub struct AllProved(Vec<Obligation>);

impl AllProved {
    pub fn into_obligations(self) -> Vec<Obligation> {
        self.0
    }
}

fn place(obligation: &Obligation) -> Position {
    (obligation.line, obligation.column)
}

impl Attempt {
    fn obligations(&self) -> impl Iterator<Item = &Obligation> {
        self.findings.iter().map(|(obligation, _)| obligation)
    }

    pub fn has_ended_well(&self) -> bool {
        self.cut_short.is_none()
    }

    pub fn is_clean(&self) -> bool {
        self.has_ended_well() && self.obligations().all(|obligation| obligation.status == Status::Proved)
    }

    fn unchecked_theorem(&self) -> Option<&RangeInclusive<usize>> {
        self.theorems.iter().find(|lines| !self.obligations().any(|obligation| lines.contains(&obligation.line)))
    }

    pub fn all_proved(&self) -> Option<AllProved> {
        (self.is_clean() && self.unchecked_theorem().is_none())
            .then(|| AllProved(self.obligations().cloned().collect()))
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// What needs no audit: the steps that have had one, and those that are not proved.
    pub fn exempt(&self) -> Vec<RangeInclusive<Position>> {
        let unproved = self.obligations().filter(|one| one.status != Status::Proved && one.path != Route::Cached);
        let mut spans: Vec<_> = unproved
            .map(|one| place(one)..=place(one))
            .chain(self.known.iter().map(|leaf| leaf.span.clone()))
            .collect();
        spans.sort_by_key(|span| *span.start());
        spans
    }

    pub fn withdraw(&mut self, doubts: &[Doubt]) {
        for doubt in doubts {
            let (line, column) = *doubt.place.start();
            let position = self.findings.partition_point(|(obligation, _)| place(obligation) < (line, column));
            // tlapm may have no obligation for what the audit has to show.
            if !self.findings.get(position).is_some_and(|(obligation, _)| doubt.place.contains(&place(obligation))) {
                self.findings.insert(position, (Obligation::undecided(line, column), None));
            }
            let (obligation, reason) = &mut self.findings[position];
            if let Some(why) = &doubt.why {
                obligation.status = Status::Failed;
                *reason = Some(Reason::new(Code::Unconfirmed, line, format!("tlapm accepts this, but {why}")));
            } else if obligation.status == Status::Proved {
                obligation.status = Status::Undecided;
            }
        }
    }

    pub fn teach(&self, cache: &StepCache) {
        let fresh: Vec<Finding> = self.findings.iter().filter(|(one, _)| one.path != Route::Cached).cloned().collect();
        cache.learn(&self.tried, &fresh);
    }

    /// `other` is why the audit did not end. A step that has definitely failed outranks it.
    pub fn failure(self, other: Option<Reason>) -> Report {
        let unchecked = self.unchecked_theorem().map(|lines| *lines.start());
        let (obligations, reasons): (Vec<_>, Vec<_>) = self.findings.into_iter().unzip();
        let mut reasons: Vec<Reason> = reasons.into_iter().flatten().collect();
        if !reasons.iter().any(|reason| matches!(reason.code, Code::ObligationFailed | Code::Unconfirmed)) {
            reasons.extend(self.cut_short.or(other));
        }
        if reasons.is_empty() {
            reasons.extend(
                unchecked
                    .map(|line| Reason::new(Code::MissingProof, line, "tlapm found nothing to prove in this theorem")),
            );
        }
        Report::failed(reasons, obligations)
    }
}
