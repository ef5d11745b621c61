//! What is known of one leaf of a proof.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::verdict::{Code, Obligation, Reason, Route, Status};
use crate::audit::{Doubt, Record};
use crate::tla::proof::Position;
use crate::tla::steps::Leaf;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Finding {
    pub obligation: Obligation,
    /// Why it failed, if it did.
    pub reason: Option<Reason>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Decision {
    /// Where the leaf starts.
    pub line: usize,
    pub findings: Vec<Finding>,
    /// How tlapm proved each obligation, until the audit has confirmed them.
    pub unaudited: Option<Vec<Record>>,
    pub needed_whole_context: bool,
    /// Its share of the CPU time, which a later check is charged in place of the work.
    pub cpu: Duration,
}

impl Decision {
    /// For a leaf that the check has not reached.
    pub fn open(leaf: &Leaf) -> Self {
        let Position { line, column } = *leaf.span.start();
        Self {
            line,
            findings: vec![Finding { obligation: Obligation::undecided(line, column), reason: None }],
            ..Self::default()
        }
    }

    pub fn refused(leaf: &Leaf, code: Code, message: &str) -> Self {
        let mut decision = Self { needed_whole_context: true, ..Self::open(leaf) };
        decision.findings[0].fail(code, message.into());
        decision
    }

    fn all_are(&self, wanted: impl Fn(Status) -> bool) -> bool {
        self.findings.iter().all(|finding| wanted(finding.obligation.status))
    }

    pub fn is_proved(&self) -> bool {
        self.all_are(|status| status == Status::Proved)
    }

    pub fn is_final(&self) -> bool {
        self.all_are(|status| status != Status::Undecided)
    }

    pub fn reasons(&self) -> impl Iterator<Item = &Reason> {
        self.findings.iter().filter_map(|finding| finding.reason.as_ref())
    }

    /// Whether the proof is to blame, which is all that a verdict needs.
    pub fn has_failed(&self) -> bool {
        self.reasons().any(|reason| reason.code != Code::ProverMissing)
    }

    /// As it is when its leaf starts on `line`.
    pub fn recalled_at(mut self, line: usize) -> Self {
        let (from, to) = (std::mem::replace(&mut self.line, line), line);
        for Finding { obligation, reason } in &mut self.findings {
            (obligation.line, obligation.path) = (obligation.line + to - from, Route::Cached);
            reason.iter_mut().for_each(|reason| reason.line = Some(obligation.line));
        }
        self.unaudited.iter_mut().flatten().for_each(|record| record.place.line = record.place.line + to - from);
        self
    }

    pub(super) fn doubt(&mut self, doubt: &Doubt) {
        let is_doubted = |finding: &Finding| {
            doubt.place.contains(&Position { line: finding.obligation.line, column: finding.obligation.column })
        };
        // tlapm may have no obligation for what the audit has to show.
        let position = self.findings.iter().position(is_doubted).unwrap_or_else(|| {
            let Position { line, column } = *doubt.place.start();
            self.findings.push(Finding { obligation: Obligation::undecided(line, column), reason: None });
            self.findings.len() - 1
        });
        let finding = &mut self.findings[position];
        match &doubt.why {
            Some(why) => finding.fail(Code::Unconfirmed, format!("tlapm accepts this, but {why}")),
            None if finding.reason.is_none() => finding.obligation.status = Status::Undecided,
            None => {}
        }
        self.needed_whole_context = true;
    }
}

impl Finding {
    fn fail(&mut self, code: Code, message: String) {
        (self.obligation.status, self.reason) =
            (Status::Failed, Some(Reason::new(code, self.obligation.line, message)));
    }
}
