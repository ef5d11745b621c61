//! Spares the provers' full budgets a step that does not follow from its facts. No budget would prove it.

use super::failure::needed_prover;
use super::round::{Progress, Standing, TriedLeaf};
use super::toolbox::Traced;
use crate::audit::{Refutable, on_a_deep_stack};
use crate::tla::steps::Steps;
use crate::tla::syntax::Module;

/// Fails `leaf` if its one open obligation has a countermodel. `modules[0]` is the one that `steps` are of.
pub fn refute(leaf: &mut TriedLeaf, modules: &[&Module], steps: &Steps) {
    let unit = steps.unit_of(&steps.leaves[leaf.leaf]);
    let mut open: Vec<&mut Progress> = leaf.open_mut().collect();
    if let [only] = &mut open[..]
        && needed_prover(&only.traced).is_none()
        && has_a_countermodel(&only.traced, modules, unit)
    {
        only.standing = Standing::Refuted;
    }
}

fn has_a_countermodel(traced: &Traced, modules: &[&Module], unit: usize) -> bool {
    let search = || {
        let own = Refutable::all_of(modules, unit).into_iter().find(|one| one.place().contains(&traced.place));
        own.is_some_and(|own| own.is_refuted(|name| traced.names.contains(name)))
    };
    // SANY may not have accepted the text yet, so our reading of it may panic.
    matches!(on_a_deep_stack(search), Ok(Ok(true)))
}
