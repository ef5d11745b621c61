//! Why an obligation was not proved, and whether the proof is to blame.

use super::toolbox::{Traced, Try};
use super::verdict::{Code, Reason};
use crate::toolchain::Prover;

const REFUTED: &str = "it has a countermodel, so it is false, or lacks a fact or a DEF";

pub fn is_cpu_limited(traced: &Traced) -> bool {
    traced.tries.iter().any(|one| one.call.as_ref().is_some_and(|call| call.cpu_limited))
}

/// A prover that the step asks for by name, and that this toolchain lacks though a release has it.
/// Every wrong step falls through to Isabelle, so there its absence excuses nothing.
pub fn needed_prover(traced: &Traced) -> Option<Prover> {
    let is_default_order = traced.tries.iter().map(Try::prover).eq(Prover::DEFAULT_ORDER.map(Some));
    let mut missing = traced.tries.iter().filter_map(Try::missing_prover).filter(|prover| prover.is_standard());
    missing.find(|prover| !is_default_order || *prover != Prover::Isabelle)
}

pub fn explain(traced: &Traced, is_refuted: bool) -> Reason {
    if let Some(prover) = needed_prover(traced) {
        return Reason::new(
            Code::ProverMissing,
            traced.place.line,
            format!("this step needs {prover}, which the toolchain lacks"),
        );
    }
    let why = if is_refuted { REFUTED.to_owned() } else { tried(traced).join("; ") };
    let message = format!("not proved ({why}):\n{}", traced.text);
    Reason::new(Code::ObligationFailed, traced.place.line, message)
}

pub fn tried(traced: &Traced) -> Vec<String> {
    let describe = |one: &Try| match &one.call {
        _ if one.missing_prover().is_some() => format!("{} is not installed", one.method),
        // Which of its limits a diverging prover meets first depends on the machine, so they read alike.
        Some(_) => format!("{} found no proof within its budget", one.method),
        None => format!("{} could not try: {}", one.method, one.complaint),
    };
    traced.tries.iter().map(describe).collect()
}
