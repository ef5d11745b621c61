//! Why an obligation was not proved, and whether the proof is to blame.

use super::toolbox::{Traced, Try};
use super::verdict::{Code, Reason};

pub fn is_cpu_limited(traced: &Traced) -> bool {
    traced.tries.iter().any(|one| one.call.as_ref().is_some_and(|call| call.cpu_limited))
}

/// A prover that the step asks for by name, and that the toolchain lacks.
/// Every wrong step falls through to Isabelle, so there its absence excuses nothing.
pub fn needed_prover(traced: &Traced) -> Option<&str> {
    let is_default_order = traced.tries.iter().map(|one| one.prover.as_str()).eq(["smt", "zenon", "isabelle"]);
    traced.tries.iter().find_map(|one| one.missing_prover().filter(|name| !is_default_order || *name != "isabelle"))
}

pub fn explain(traced: &Traced) -> Reason {
    if let Some(prover) = needed_prover(traced) {
        return Reason::new(
            Code::ProverMissing,
            traced.line,
            format!("this step needs {prover}, which the toolchain lacks"),
        );
    }
    let describe = |one: &Try| match &one.call {
        _ if one.missing_prover().is_some() => format!("{} is not installed", one.prover),
        Some(call) if call.cpu_limited => format!("{} ran out of CPU time", one.prover),
        Some(_) => format!("{} found no proof", one.prover),
        None => format!("{} could not try: {}", one.prover, one.complaint),
    };
    let tries: Vec<String> = traced.tries.iter().map(describe).collect();
    Reason::new(Code::ObligationFailed, traced.line, format!("not proved ({}):\n{}", tries.join("; "), traced.text))
}
