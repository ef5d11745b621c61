//! Guards against two formulas that tlapm takes for one.
//!
//! Before it calls a prover, tlapm replaces each formula that the prover cannot read with an atom
//! named after 20 bits of the formula's MD5. A million tries find a false formula with the name of
//! a true one. So the steps that used such atoms are translated once more, with every name and
//! literal respelled under a random salt and no prover running. Atoms that were equal must still be.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::tla::salt::{declared_names, salted};
use crate::tla::syntax::Module;
use crate::toolchain::Prover;

/// The hashed atoms in a prover's input, in order.
pub fn atoms(prover: Prover, input: &str) -> Vec<String> {
    // An SMT file opens with the obligation in comments, before any rewriting that could reorder it.
    let is_smt = !matches!(prover, Prover::Zenon | Prover::Ls4 | Prover::Isabelle);
    let lines = input.lines().take_while(|line| !is_smt || line.starts_with(";;") || line.starts_with("%"));
    let mut atoms = Vec::new();
    for line in lines {
        // LS4 has no constants, so these stand where salting will put an atom.
        let line = line.replace("(cc | ~ cc)", " TRUTH ").replace("(cc & ~ cc)", " TRUTH ");
        for word in line.split(|c: char| !c.is_ascii_alphanumeric() && !"_\"'".contains(c)) {
            let name = word.strip_prefix("a_").and_then(|escaped| escaped.strip_suffix('a')).unwrap_or(word);
            let is_hash = name.strip_prefix('h').is_some_and(|hash| {
                hash.len() == 5 && hash.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
            });
            if is_hash || (name == "TRUTH" && prover == Prover::Ls4) {
                atoms.push(name.to_owned());
            }
        }
    }
    atoms
}

/// Whether two formulas could have been taken for one.
pub fn repeats_an_atom(atoms: &[String]) -> bool {
    let mut seen = HashSet::new();
    atoms.iter().any(|atom| atom != "TRUTH" && !seen.insert(atom))
}

/// Whether atoms that are equal in `real` are equal in `salted` too. `None` if the two do not line up.
pub fn agree(real: &[String], salted: &[String]) -> Option<bool> {
    let mut counterparts = HashMap::new();
    let mut pairs = real.iter().zip(salted).filter(|(atom, _)| *atom != "TRUTH");
    (real.len() == salted.len()).then(|| pairs.all(|(atom, other)| *counterparts.entry(atom).or_insert(other) == other))
}

/// `modules`, by name, under a fresh salt.
pub fn salt(modules: &[(String, String)]) -> Result<Vec<(String, String)>> {
    // It is never stored, and no result depends on which one is drawn.
    let salt: String = std::iter::repeat_with(fastrand::alphabetic).take(6).collect();
    let parsed = modules.iter().map(|(_, text)| Module::parse(text.as_str())).collect::<Result<Vec<_>, _>>()?;
    let names: HashSet<String> = parsed.iter().flat_map(declared_names).collect();
    let with_pragma = |line: &&str| line.contains("== TRUE") || line.contains("==  TRUE");
    let library =
        modules.iter().filter(|(name, _)| name == "TLAPS").flat_map(|(_, text)| text.lines().filter(with_pragma));
    let pragmas = library.filter_map(|line| Some(line.split_once('(')?.0.to_owned())).collect();
    let respell = |((name, _), module): (&(String, String), &Module)| {
        (format!("{name}{salt}"), salted(module, &salt, &names, &pragmas))
    };
    Ok(modules.iter().zip(&parsed).map(respell).collect())
}
