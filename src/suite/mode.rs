//! The kinds of task.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// One theorem, with the lemmas before it given.
    #[default]
    ProofCompletion,
    /// One theorem, with no lemmas.
    ProofFromScratch,
    /// Several theorems of one module, with no lemmas.
    ProofFromScratchModule,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::ProofCompletion, Self::ProofFromScratch, Self::ProofFromScratchModule];

    pub fn name(self) -> &'static str {
        match self {
            Self::ProofCompletion => "proof-completion",
            Self::ProofFromScratch => "proof-from-scratch",
            Self::ProofFromScratchModule => "proof-from-scratch-module",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
