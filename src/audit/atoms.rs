//! The names that tlapm gives a prover for hidden definitions under a prime.

use std::collections::BTreeSet;

use data_encoding::BASE32_NOPAD;
use md5::{Digest, Md5};

use super::subject::Record;
use crate::toolchain::Prover;

/// How a release of tlapm writes the hash in such a name. One that does otherwise only has more of its steps decided again.
#[derive(Clone, Copy)]
enum Naming {
    /// The first 20 bits in hexadecimal, so two definitions are easily made to share a name.
    Short,
    /// All of it in base 32, since a0e1bd3.
    Whole,
}

impl Naming {
    const ALL: [Self; 2] = [Self::Short, Self::Whole];

    fn of(self, definition: &str) -> String {
        let hash = Md5::digest(format!("STATE_{definition}_'"));
        match self {
            Self::Short => format!("h{}", &hex::encode(hash)[..5]),
            Self::Whole => format!("h{}", BASE32_NOPAD.encode(&hash)),
        }
    }

    fn could_give(self, word: &str) -> bool {
        let Some(hash) = word.strip_prefix('h') else { return false };
        match self {
            Self::Short => hash.len() == 5 && hash.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')),
            Self::Whole => hash.len() == 26 && BASE32_NOPAD.decode(hash.as_bytes()).is_ok(),
        }
    }
}

/// Whether each prover got one name for each of the definitions, and no other.
pub(super) fn are_told_apart(definitions: &[&str], records: &[Record]) -> bool {
    Naming::ALL.into_iter().any(|naming| {
        let expected: BTreeSet<String> = definitions.iter().map(|definition| naming.of(definition)).collect();
        expected.len() == definitions.len() && records.iter().all(|record| record.atoms.iter().eq(&expected))
    })
}

/// The names of that form in what tlapm gave a prover, sorted and each once.
pub fn atoms(prover: Prover, input: &str) -> Vec<String> {
    // An SMT file opens with the obligation in comments, before any rewriting.
    let is_smt = !matches!(prover, Prover::Zenon | Prover::Ls4 | Prover::Isabelle);
    let lines = input.lines().take_while(|line| !is_smt || line.starts_with(";;") || line.starts_with('%'));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && !"_\"'".contains(c)));
    let unescaped =
        words.map(|word| word.strip_prefix("a_").and_then(|escaped| escaped.strip_suffix('a')).unwrap_or(word));
    let is_atom = |word: &&str| Naming::ALL.into_iter().any(|naming| naming.could_give(word));
    unescaped.filter(is_atom).collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tla::proof::Position;

    fn proved_from(prover: Prover, input: &str) -> [Record; 1] {
        let (place, atoms) = (Position::default(), atoms(prover, input));
        [Record { place, prover: Some(prover), tactic: None, seconds: None, work: None, atoms }]
    }

    /// The names are those that 4600b24 and bf665f4 write for `P'`.
    #[test]
    fn each_release_s_names_are_known_and_a_stray_one_is_noticed() {
        for (prover, input) in [
            (Prover::Z3, ";;\tASSUME h4b51f"),
            (Prover::Zenon, "$hyp \"v\" h4b51f"),
            (Prover::Z3, ";;\tASSUME hJNI7OKM7C7CXTKBFQQWWGZLFC4"),
            (Prover::Isabelle, "fixes a_hJNI7OKM7C7CXTKBFQQWWGZLFC4a"),
        ] {
            let records = proved_from(prover, input);
            assert!(are_told_apart(&["P"], &records), "{input}");
            for others in [&[][..], &["Q"], &["P", "Q"], &["P", "P"]] {
                assert!(!are_told_apart(others, &records), "{input} for {others:?}");
            }
        }
    }
}
