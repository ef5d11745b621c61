//! The pure core of a run, with no process, prover or file.

mod simulation;
mod table;

use std::time::Duration;

use super::entry::{Entry, Grade, Launch, Slot};
use super::policy::Policy;
use super::spend::Spend;
use crate::check::{Code, Report, Verdict};
use crate::ending::Ending;
use crate::support::digest::Digest;

const POLICY: Policy = Policy {
    attempts: 1,
    continuations: 0,
    retries: 1,
    quota_waits: 1,
    retry_wait: Duration::from_secs(10),
    goes_on: true,
    budget: Spend { cost_usd: None, tokens: None, turns: None, time_secs: None },
};

fn started(slot: &Slot, from: Option<Digest>) -> Entry {
    let (conditions, time_limit_secs) = (Digest::of(""), None);
    Entry::Started { slot: slot.clone(), from, conditions, time_limit_secs, memory_limit_bytes: 0 }
}

fn launch(slot: &Slot, ending: impl Into<Ending>, file: Digest) -> Launch {
    Launch { ending: ending.into(), ..Launch::unheard_of(slot.clone(), Some(file)) }
}

/// No code means a pass.
fn graded(slot: &Slot, file: Digest, code: Option<Code>) -> Entry {
    let failure = Grade::of(slot.clone(), Some(file), &Report::because(code.unwrap_or(Code::MissingProof), ""));
    Entry::Graded(if code.is_some() {
        failure
    } else {
        Grade { verdict: Verdict::Pass, reasons: Vec::new(), ..failure }
    })
}
