//! What a task is worth before anyone has worked on it.

use super::explain::explain;
use super::givens::restated;
use super::verdicts::{Effort, Verdicts};
use crate::check::Code;
use crate::suite::{Mode, Task};

pub enum Worth {
    /// It takes a proof.
    Open,
    FreePass(String),
    Invalid(String),
    /// The tools failed.
    Unknown(String),
}

pub struct Gated {
    pub worth: Worth,
    pub ran_tools: bool,
}

pub fn gate(task: &Task, verdicts: &Verdicts) -> Gated {
    use Code::*;
    if let Some(first) = restated(&verdicts.checker, task).into_iter().next() {
        return Gated { worth: Worth::FreePass(first.to_string()), ran_tools: false };
    }
    // The provers spend their whole budgets on most goals that do not follow, and no budget would prove one that is refuted.
    let is_plain = task.mode != Mode::ProofFromScratchModule && task.is_untouched();
    let is_refuted = is_plain && !verdicts.checker.refuted_lines(task, &task.file.text).is_empty();
    let effort = if is_refuted { Effort::Reading } else { Effort::Full };
    let judged = verdicts.check(task, &task.file.text, effort);
    let worth = match judged.code() {
        None => Worth::FreePass("PROOF OBVIOUS already proves it".to_owned()),
        Some(ObligationFailed | MissingProof | CheckTimeout | LimitExceeded | ProverMissing | Unconfirmed) => {
            Worth::Open
        }
        Some(ToolFailed | NotGraded) => Worth::Unknown(explain(&judged, task, &task.file.text)),
        Some(_) => Worth::Invalid(explain(&judged, task, &task.file.text)),
    };
    Gated { worth, ran_tools: !judged.was_known }
}
