//! The modes and the backends, as values of a flag.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::agent::Backend;
use crate::suite::Mode;

impl ValueEnum for Mode {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let help = match self {
            Self::ProofCompletion => "Prove one theorem, with the lemmas before it given",
            Self::ProofFromScratch => "Prove one theorem, and invent the lemmas it needs",
            Self::ProofFromScratchModule => "Prove several theorems of one module from scratch, scored one by one",
        };
        Some(PossibleValue::new(self.name()).help(help))
    }
}

impl ValueEnum for Backend {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

#[test]
fn flags_and_files_use_the_same_names() {
    use crate::support::json_name;

    assert_eq!(Mode::ALL.map(Mode::name), Mode::ALL.map(|mode| json_name(&mode)));
    assert_eq!(Backend::ALL.map(Backend::name), Backend::ALL.map(|backend| json_name(&backend)));
}
