//! Drops the definitions and theorems that a proof cannot reach.
//!
//! Reachability goes by bare name, whatever the module, which keeps too much and never too little.
//! Assumptions always stay: under an `INSTANCE` they become hypotheses of the theorems after them.

use std::collections::{HashMap, HashSet};

use super::file::SourceFile;
use super::outline::{Outline, Unit, UnitId, UnitKind};
use super::text::blank;

/// For each module, which of its units `is_root` picks or those units need.
/// `follows_proof` says whether a unit's proof counts among its needs.
pub fn reachable(
    modules: &[&Outline],
    is_root: impl Fn(usize, &Unit) -> bool,
    follows_proof: impl Fn(usize, &Unit) -> bool,
) -> Vec<Vec<bool>> {
    let mut definers: HashMap<&str, Vec<UnitId>> = HashMap::new();
    let mut pending = Vec::new();
    for (module, outline) in modules.iter().enumerate() {
        for (position, unit) in outline.units.iter().enumerate() {
            unit.names.iter().for_each(|name| definers.entry(name).or_default().push(UnitId { module, position }));
            if is_root(module, unit) {
                pending.push(UnitId { module, position });
            }
        }
    }
    let mut kept: Vec<Vec<bool>> = modules.iter().map(|outline| vec![false; outline.units.len()]).collect();
    while let Some(UnitId { module, position }) = pending.pop() {
        if std::mem::replace(&mut kept[module][position], true) {
            continue;
        }
        let unit = &modules[module].units[position];
        let in_proof = unit.proof_uses.iter().filter(|_| follows_proof(module, unit));
        // A unit's own names count too: an instance may substitute a namesake for a declaration.
        for name in unit.uses.iter().chain(in_proof).chain(&unit.names) {
            pending.extend(definers.remove(name.as_str()).unwrap_or_default());
        }
    }
    kept
}

/// Whether a unit matters even when nothing names it.
pub fn acts_unnamed(unit: &Unit) -> bool {
    unit.names.is_empty() || matches!(unit.kind, UnitKind::Declaration | UnitKind::Assumption)
}

/// The text of each module that is still needed, with every line where it was.
/// `modules[0]` is the main module, and `is_submitted` picks the units of it that must be checked.
/// All other theorems are givens and lose their proofs. What `is_kept` picks stays, needed or not.
pub fn slice(
    modules: &[&Outline],
    is_submitted: impl Fn(&Unit) -> bool,
    is_kept: impl Fn(&Unit) -> bool,
) -> Vec<SourceFile> {
    let submitted = |module: usize, unit: &Unit| module == 0 && is_submitted(unit);
    let kept =
        reachable(modules, |module, unit| is_kept(unit) || submitted(module, unit) || acts_unnamed(unit), submitted);
    let mut needed = HashSet::from([modules[0].name.as_str()]);
    let mut sliced = Vec::new();
    let mut pending = vec![0];
    while let Some(module) = pending.pop() {
        let outline = modules[module];
        let mut dropped = Vec::new();
        for (unit, keep) in outline.units.iter().zip(&kept[module]) {
            if !keep {
                dropped.push(unit.extent.clone());
                continue;
            }
            if let Some(proof) = unit.proof.as_ref().filter(|_| !submitted(module, unit)) {
                dropped.push(proof.start..unit.extent.end);
            }
            for name in unit.imports.iter().filter(|name| needed.insert(name)) {
                pending.extend(modules.iter().position(|other| other.name == *name));
            }
        }
        let end = outline.units.last().map_or(outline.text.len(), |last| last.range.end);
        sliced.push(SourceFile::new(&outline.name, blank(&outline.text[..end], dropped)));
    }
    sliced
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_what_is_reached_and_what_acts_unnamed() {
        let main = "---- MODULE T ----\nEXTENDS C\nU == INSTANCE Unused\nTHEOREM Goal == A BY L, I!P\n====";
        let context = "---- MODULE C ----\nA == B\nB == 1\nDead == 2 (*{ by (prover:\"x\") }*)\nk == 3\n\
                       ASSUME Given == TRUE\nLEMMA L == A BY DEF Dead\nLEMMA Other == B\nI == INSTANCE P\n====\nnotes";
        let others = ["---- MODULE P ----\nCONSTANT k\nP == k\n====", "---- MODULE Unused ----\n===="];
        let outlines = [main, context, others[0], others[1]].map(|text| Outline::parse(text).unwrap());
        let sliced: HashMap<_, _> = slice(&outlines.each_ref(), |unit| unit.kind == UnitKind::Theorem, |_| false)
            .into_iter()
            .map(|file| (file.module, file.text))
            .collect();
        assert_eq!(sliced["T"], "---- MODULE T ----\nEXTENDS C\n\nTHEOREM Goal == A BY L, I!P\n====\n");
        assert_eq!(
            sliced["C"],
            "---- MODULE C ----\nA == B\nB == 1\n\nk == 3\nASSUME Given == TRUE\nLEMMA L == A\n\nI == INSTANCE P\n====\n"
        );
        assert!(sliced.contains_key("P") && !sliced.contains_key("Unused"));
    }
}
