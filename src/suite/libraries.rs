//! The libraries that a proof may cite.

/// tlapm's libraries of theorems. None has a parameter, so an instance of one substitutes nothing.
pub const PROOF_LIBRARIES: [&str; 8] = [
    "TLAPS",
    "NaturalsInduction",
    "WellFoundedInduction",
    "FiniteSetTheorems",
    "FunctionTheorems",
    "SequenceTheorems",
    "SequencesExtTheorems",
    "BagsTheorems",
];
