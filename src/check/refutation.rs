//! Spares the provers' full budgets a step that does not follow from its facts. No budget would prove it.

use super::failure::needed_prover;
use super::round::{Progress, TriedLeaf};
use super::verdict::Status;
use crate::audit::{Refutable, on_a_deep_stack};
use crate::tla::steps::Steps;
use crate::tla::syntax::Module;

/// Fails `leaf` if its one open obligation has a countermodel. `modules[0]` is the one that `steps` are of.
pub fn refute(leaf: &mut TriedLeaf, modules: &[&Module], steps: &Steps) -> bool {
    let unit = steps.unit_of(&steps.leaves[leaf.leaf]);
    let mut open: Vec<&mut Progress> = leaf.open_mut().collect();
    let [progress] = &mut open[..] else { return false };
    let traced = &progress.traced;
    let has_a_countermodel = || {
        let own = Refutable::all_of(modules, unit).into_iter().find(|one| one.place().contains(&traced.place));
        own.is_some_and(|own| own.is_refuted(|name| traced.names.contains(name)))
    };
    // SANY may not have accepted the text yet, so our reading of it may panic.
    progress.is_refuted =
        needed_prover(traced).is_none() && matches!(on_a_deep_stack(has_a_countermodel), Ok(Ok(true)));
    if progress.is_refuted {
        progress.status = Status::Failed;
    }
    progress.is_refuted
}
