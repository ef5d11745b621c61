//! What tlapm's library and the community modules import, so that tasks can be made with no toolchain.

use crate::tla::BUILT_IN_MODULES;

/// Each library, then those that it imports. The built-in modules are left out.
const IMPORTS: &str = "\
Bags FiniteSetTheorems SequenceTheorems TLAPS
BagsExt Bags Folds
BagsTheorems Bags
Bitwise
CSV
Combinatorics
DifferentialEquations
DyadicRationals FiniteSets FiniteSetsExt
FiniteSetTheorems FiniteSets Functions WellFoundedInduction
FiniteSets
FiniteSetsExt FiniteSets Folds Functions
FiniteSetsExtTheorems FiniteSets FiniteSetsExt
Folds
FoldsTheorems FiniteSets Folds
FunctionTheorems FiniteSets Functions
Functions Folds
GraphTheorems Graphs
GraphViz
Graphs FiniteSets Relation SequencesExt
HTML SequencesExt
IOUtils SequencesExt
Json FiniteSets
NaturalsInduction
Quorum
QuorumTheorems FiniteSets Quorum
RealTime
Relation FiniteSets
SVG FiniteSets IOUtils
SequenceTheorems Functions NaturalsInduction TLAPS
SequencesExt Bags FiniteSets FiniteSetsExt Folds Functions
SequencesExtTheorems Functions SequencesExt WellFoundedInduction
ShiViz Json
Statistics
TLAPS
UndirectedGraphs FiniteSets Folds Functions SequencesExt
VectorClocks Functions
WellFoundedInduction NaturalsInduction";

fn row(library: &str) -> Option<impl Iterator<Item = &'static str> + use<>> {
    IMPORTS.lines().map(|row| row.split(' ')).find_map(|mut row| (row.next() == Some(library)).then_some(row))
}

pub fn is_known(module: &str) -> bool {
    BUILT_IN_MODULES.contains(&module) || row(module).is_some()
}

pub fn imports(library: &str) -> impl Iterator<Item = &'static str> + use<> {
    row(library).into_iter().flatten()
}

#[test]
fn all_that_a_library_imports_is_a_library() {
    assert!(IMPORTS.split_whitespace().chain(crate::suite::PROOF_LIBRARIES).all(is_known));
    assert!(imports("Functions").eq(["Folds"]));
}
