//! The steps of a proof.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use super::syntax::{Module, Node, child, children, descendants};
use crate::support::digest::Digest;

/// Whether `node` asserts something, and so needs a proof.
pub fn is_claim(node: Node) -> bool {
    matches!(node.kind(), "theorem" | "suffices_proof_step" | "case_proof_step" | "pick_proof_step" | "qed_step")
}

pub fn proof_of(claim: Node<'_>) -> Option<Node<'_>> {
    children(claim).find(|child| matches!(child.kind(), "terminal_proof" | "non_terminal_proof"))
}

/// Whether someone has written a proof, though it may have gaps. `OBVIOUS` is also what stands in for none.
pub fn has_proof(theorem: Node) -> bool {
    proof_of(theorem).is_some_and(|proof| proof.kind() == "non_terminal_proof" || child(proof, "use_body").is_some())
}

/// A line and a column, both counted from 1.
pub type Position = (usize, usize);

/// From the first character of `node` to just after its last.
pub fn span_of(node: Node) -> RangeInclusive<Position> {
    let position = |point: tree_sitter::Point| (point.row + 1, point.column + 1);
    position(node.start_position())..=position(node.end_position())
}

/// A `BY`, `OBVIOUS` or `OMITTED`.
#[derive(Debug, Clone)]
pub struct Leaf {
    pub range: Range<usize>,
    /// From the start of the claim that it proves to its own end.
    pub span: RangeInclusive<Position>,
    /// Covers its own text and all that is in scope for it, but no other step's proof.
    /// Two leaves with one digest yield the same obligations.
    pub scope: Digest,
}

/// In source order.
pub fn leaves(module: &Module) -> Vec<Leaf> {
    let extend = |scope: Digest, first: Node, end: usize| {
        let text = module.text()[first.start_byte()..end].trim_end();
        Digest::of(format!("{scope} {} {text}", first.start_position().column))
    };
    let mut leaves = Vec::new();
    let mut pending = vec![(module.root(), Digest::of(""))];
    while let Some((sequence, mut scope)) = pending.pop() {
        for step in children(sequence) {
            let claim = if step.kind() == "proof_step" { children(step).last().unwrap_or(step) } else { step };
            let proof = proof_of(claim);
            scope = extend(scope, step, proof.map_or(step.end_byte(), |proof| proof.start_byte()));
            match proof {
                Some(leaf) if leaf.kind() == "terminal_proof" => leaves.push(Leaf {
                    range: leaf.byte_range(),
                    span: *span_of(step).start()..=*span_of(leaf).end(),
                    scope: extend(scope, leaf, leaf.end_byte()),
                }),
                // A step's own proof sees other facts than the steps after it do.
                Some(steps) => pending.push((steps, Digest::of(format!("{scope} proof")))),
                None => {}
            }
        }
    }
    leaves.sort_by_key(|leaf| leaf.range.start);
    leaves
}

/// The number of steps in `proof`. A single `BY` has none.
pub fn step_count(proof: Node) -> usize {
    descendants(proof).filter(|node| matches!(node.kind(), "proof_step" | "qed_step")).count()
}

/// The steps that a `BY`, `USE` or `HIDE` cites where none of that name is in scope.
/// Finds none in a module with `<*>` or `<+>`, whose levels are for SANY to work out.
pub fn stray_citations(module: &Module) -> Vec<Node<'_>> {
    let label = |node: Node| {
        let (level, name) = module.text_of(node)[1..].split_once('>')?;
        Some((level.parse::<u32>().ok()?, name.split(['.', '|']).next()?))
    };
    // For each proof that is open, where it ends and its steps so far.
    let (mut open, mut stray) = (Vec::<(usize, HashSet<_>)>::new(), Vec::new());
    for node in descendants(module.root()) {
        while open.pop_if(|(end, _)| *end <= node.start_byte()).is_some() {}
        match node.kind() {
            "non_terminal_proof" => open.push((node.end_byte(), HashSet::new())),
            "proof_step_id" => match (label(node), open.last_mut()) {
                (Some(label), Some((_, steps))) => _ = steps.insert(label),
                _ => return Vec::new(),
            },
            "use_body_expr" => stray.extend(children(node).filter(|fact| {
                fact.kind() == "proof_step_ref"
                    && label(*fact).is_some_and(|label| open.iter().all(|(_, steps)| !steps.contains(&label)))
            })),
            _ => {}
        }
    }
    stray
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_in_scope_from_its_label_to_the_end_of_its_proof() {
        let stray = |proof: &str| {
            let module = Module::parse(format!("---- MODULE M ----\nTHEOREM G\n{proof}\n====")).unwrap();
            stray_citations(&module).iter().map(|node| module.text_of(*node)).collect::<Vec<_>>().join(" ")
        };
        let proof = "<1>a.. CASE A\n <2>1 B BY <1>a\n <2> QED BY <02>1, <1>b\n<01>b. USE <2>1\n<1> QED BY <1>b, <1>A";
        assert_eq!(stray(proof), "<1>b <2>1 <1>A");
        assert_eq!(stray("<1>1. A BY x\n<1> QED BY <*>1\nTHEOREM H BY <1>1"), "<1>1");
        assert_eq!(stray("<*>1. A BY x\n<*> QED BY <0>1, <0>2"), "");
    }

    fn scopes(proof: &str) -> Vec<Digest> {
        let module = Module::parse(format!("---- MODULE M ----\nTHEOREM G\n{proof}\n====")).unwrap();
        leaves(&module).iter().map(|leaf| leaf.scope).collect()
    }

    #[test]
    fn a_leaf_depends_on_what_it_can_see_and_on_nothing_else() {
        let proof = "<1>1. A\n <2>1. B BY x\n <2> QED BY y\n<1> USE u\n<1>2. C BY z\n<1> QED BY w";
        let unchanged = |from, to| {
            scopes(proof).iter().zip(scopes(&proof.replace(from, to))).map(|(a, b)| *a == b).collect::<Vec<_>>()
        };
        assert_eq!(unchanged("BY x", "BY\n v"), [false, true, true, true]);
        assert_eq!(unchanged(". B", ". D"), [false, false, true, true]);
        assert_eq!(unchanged("USE u", "HIDE u"), [true, true, false, false]);
        assert_eq!(unchanged(". A", ". SUFFICES A"), [false, false, false, false]);
    }
}
