//! The steps of a proof.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::syntax::{Module, Node, child, children, descendants};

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

/// Whether a claim in `theorem` has no proof, or `OMITTED`.
pub(crate) fn has_gaps(module: &Module, theorem: Node) -> bool {
    descendants(theorem)
        .any(|node| if is_claim(node) { proof_of(node).is_none() } else { module.text_of(node) == "OMITTED" })
}

/// Both are counted from 1.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// From the first character of `node` to just after its last.
pub fn span_of(node: Node) -> RangeInclusive<Position> {
    let position = |point: tree_sitter::Point| Position { line: point.row + 1, column: point.column + 1 };
    position(node.start_position())..=position(node.end_position())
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
}
