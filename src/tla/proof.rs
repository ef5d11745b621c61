//! The steps of a proof.

use std::ops::{Range, RangeInclusive};

use super::syntax::{Module, Node, children, descendants, line};

/// Whether `node` asserts something, and so needs a proof.
pub fn is_claim(node: Node) -> bool {
    matches!(node.kind(), "theorem" | "suffices_proof_step" | "case_proof_step" | "pick_proof_step" | "qed_step")
}

pub fn proof_of(claim: Node<'_>) -> Option<Node<'_>> {
    children(claim).find(|child| matches!(child.kind(), "terminal_proof" | "non_terminal_proof"))
}

/// A `BY`, `OBVIOUS` or `OMITTED`.
#[derive(Debug, Clone)]
pub struct Leaf {
    pub range: Range<usize>,
    /// From the start of the claim that it proves to its own end.
    pub lines: RangeInclusive<usize>,
}

pub fn leaves(module: &Module) -> Vec<Leaf> {
    let claims = descendants(module.root()).filter(|node| is_claim(*node));
    let proved = claims.filter_map(|claim| Some((claim, proof_of(claim).filter(|proof| proof.kind() == "terminal_proof")?)));
    let leaf = |(claim, proof): (Node, Node)| Leaf { range: proof.byte_range(), lines: line(claim)..=proof.end_position().row + 1 };
    proved.map(leaf).collect()
}

/// The number of steps in `proof`. A single `BY` has none.
pub fn step_count(proof: Node) -> usize {
    descendants(proof).filter(|node| matches!(node.kind(), "proof_step" | "qed_step")).count()
}
