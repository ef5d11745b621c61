//! The answers in a submission's favour. Each is built from values that only the stage behind it can make.

use super::attempt::AllProved;
use super::confirm::Confirmed;
use super::sany::Accepted;
use super::verdict::{Answer, Report, Verdict};

impl Report {
    /// The only way to a PASS.
    pub(super) fn pass(_: Accepted, proved: AllProved, _: Confirmed) -> Self {
        let obligations = proved.into_obligations();
        Self { verdict: Verdict::Pass, reasons: Vec::new(), obligations, sany_valid: Some(true), theorems: Vec::new() }
    }
}

impl Answer {
    pub(super) fn of(parsed: Result<Accepted, Report>) -> Self {
        parsed.map_or_else(Self::Judged, |_| Self::Parsed { sany_valid: true, reasons: [] })
    }
}
