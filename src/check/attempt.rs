//! What tlapm and the audit have made of a submission, leaf by leaf.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::cache::StepCache;
use super::decision::Decision;
use super::verdict::{Code, Obligation, Reason, Report};
use crate::audit::{Doubt, Record};
use crate::tla::proof::Position;
use crate::tla::steps::Steps;

pub struct Attempt<'a> {
    pub(super) steps: &'a Steps,
    /// For every submitted leaf, by its position.
    pub(super) decisions: BTreeMap<usize, Decision>,
    /// Why tlapm ended before it had decided all that it was to.
    pub(super) cut_short: Option<Reason>,
}

/// tlapm has proved every obligation, and every proof gave it one.
pub struct AllProved(Vec<Obligation>);

impl AllProved {
    pub fn into_obligations(self) -> Vec<Obligation> {
        self.0
    }
}

impl Attempt<'_> {
    pub fn obligations(&self) -> Vec<Obligation> {
        let findings = self.decisions.values().flat_map(|decision| &decision.findings);
        let mut obligations: Vec<_> = findings.map(|finding| finding.obligation.clone()).collect();
        obligations.sort_by_key(|obligation| (obligation.line, obligation.column));
        obligations
    }

    pub fn has_ended_well(&self) -> bool {
        self.cut_short.is_none()
    }

    pub fn is_clean(&self) -> bool {
        self.has_ended_well() && self.decisions.values().all(Decision::is_proved)
    }

    pub fn all_proved(&self) -> Option<AllProved> {
        self.is_clean().then(|| AllProved(self.obligations()))
    }

    fn awaits_audit(decision: &Decision) -> bool {
        decision.is_proved() && decision.unaudited.is_some()
    }

    /// Sorted by place.
    pub fn records(&self) -> Vec<Record> {
        let awaiting = self.decisions.values().filter(|decision| Self::awaits_audit(decision));
        let mut records: Vec<Record> = awaiting.flat_map(|decision| decision.unaudited.clone()).flatten().collect();
        records.sort_by_key(|record| record.place);
        records
    }

    /// What needs no audit: the leaves that have had one, and those that are not proved.
    pub fn exempt(&self) -> Vec<RangeInclusive<Position>> {
        let exempt = self.decisions.iter().filter(|(_, decision)| !Self::awaits_audit(decision));
        exempt.map(|(leaf, _)| self.steps.leaves[*leaf].span.clone()).collect()
    }

    /// The units of the module in which every leaf is exempt.
    pub fn exempt_units(&self) -> HashSet<usize> {
        let unit = |leaf: &usize| self.steps.unit_of(&self.steps.leaves[*leaf]);
        let mut units: HashSet<usize> = self.decisions.keys().map(unit).collect();
        for (leaf, _) in self.decisions.iter().filter(|(_, decision)| Self::awaits_audit(decision)) {
            units.remove(&unit(leaf));
        }
        units
    }

    /// Ends the audit of every leaf that awaited one, which took `cpu` in all.
    pub fn settle(&mut self, doubts: &[Doubt], cpu: Duration, cache: &StepCache) {
        let audited = self.decisions.iter().filter(|(_, decision)| Self::awaits_audit(decision));
        let audited: Vec<usize> = audited.map(|(leaf, _)| *leaf).collect();
        for doubt in doubts {
            match self.steps.leaf_at(*doubt.place.start()).and_then(|leaf| self.decisions.get_mut(&leaf)) {
                Some(decision) => decision.doubt(doubt),
                None => {
                    let why = doubt.why.clone().unwrap_or_else(|| "the audit cannot follow this step".into());
                    self.cut_short = Some(Reason::new(Code::Unconfirmed, doubt.place.start().line, why));
                }
            }
        }
        for (_, decision) in self.decisions.iter_mut().filter(|(leaf, _)| audited.binary_search(leaf).is_ok()) {
            decision.unaudited = None;
            decision.cpu += cpu / audited.len() as u32;
        }
        if self.has_ended_well() {
            cache.learn(audited.iter().map(|leaf| (&self.steps.leaves[*leaf], &self.decisions[leaf])));
        }
    }

    /// `other` is why the audit did not end. A step that has definitely failed outranks it.
    pub fn reasons(&self, other: Option<Reason>) -> Vec<Reason> {
        let mut reasons: Vec<Reason> = self.decisions.values().flat_map(Decision::reasons).cloned().collect();
        if !reasons.iter().any(|reason| matches!(reason.code, Code::ObligationFailed | Code::Unconfirmed)) {
            reasons.extend(self.cut_short.clone().or(other));
        }
        reasons
    }

    pub fn failure(&self, other: Option<Reason>) -> Report {
        Report::failed(self.reasons(other), self.obligations())
    }
}
