//! Gives names other spellings. Each keeps its length, so that every bullet keeps its column.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::lexical::is_keyword;
use super::syntax::{Module, Node, descendants, is_field};
use crate::support::digest::Digest;

const SYLLABLE: [&[u8]; 2] = [b"bdfgklmnprstvz", b"aeiou"];
const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyz";
/// After this many draws a name is too short for syllables, and after twice as many for any change.
const DRAWS: usize = 300;

/// One to one.
#[derive(Debug, Clone, Default)]
pub struct Renaming {
    spellings: HashMap<String, String>,
    taken: HashSet<String>,
}

impl Renaming {
    /// No name will get one of the spellings in `taken`.
    pub fn avoiding(taken: HashSet<String>) -> Self {
        Self { spellings: HashMap::new(), taken }
    }

    pub fn of<'a>(&'a self, name: &'a str) -> &'a str {
        self.spellings.get(name).map_or(name, String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.spellings.contains_key(name)
    }

    /// Whether some name has got `spelling`.
    pub fn gives(&self, spelling: &str) -> bool {
        self.spellings.values().any(|given| given == spelling)
    }

    /// Lets `name` stay as it is.
    pub fn keep(&mut self, name: &str) {
        self.taken.insert(name.to_owned());
    }

    /// Gives `name` a spelling that can be pronounced, with its capitals, digits and underscores where they were.
    pub fn add(&mut self, name: &str, seed: u64) {
        let is_free = |spelling: &String| !self.taken.contains(spelling) && !is_keyword(spelling);
        let drawn = (0..2 * DRAWS).map(|draw| drawn(name, Digest::of(format!("{seed} {name} {draw}")), draw < DRAWS));
        let spelling = drawn.filter(|spelling| spelling != name).find(is_free).unwrap_or_else(|| name.to_owned());
        self.taken.insert(spelling.clone());
        self.spellings.insert(name.to_owned(), spelling);
    }

    /// The text of `module` in `range`. The fields of records are strings, and stay.
    pub fn apply(&self, module: &Module, range: Range<usize>) -> String {
        let mut text = module.text()[range.clone()].to_owned();
        for name in names(module.root()).filter(|name| range.contains(&name.start_byte())) {
            text.replace_range(
                name.start_byte() - range.start..name.end_byte() - range.start,
                self.of(module.text_of(name)),
            );
        }
        text
    }
}

/// Each place under `node` at which a name is declared or used.
pub fn names(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    descendants(node).filter(|node| matches!(node.kind(), "identifier" | "identifier_ref") && !is_field(*node))
}

fn drawn(name: &str, chance: Digest, in_syllables: bool) -> String {
    let mut place = 0;
    let letter = |(old, chance): (char, &u8)| {
        if !old.is_ascii_alphabetic() {
            place = 0;
            return old;
        }
        let choices = if in_syllables { SYLLABLE[place % 2] } else { ALPHABET };
        place += 1;
        let new = char::from(choices[usize::from(*chance) % choices.len()]);
        if old.is_ascii_uppercase() { new.to_ascii_uppercase() } else { new }
    };
    name.chars().zip(chance.bytes().iter().cycle()).map(letter).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(50))]

        #[test]
        fn no_two_names_meet_and_each_keeps_its_shape(names in prop::collection::btree_set("[a-zA-Z]|[a-zA-Z][a-z_0-9A-Z]{1,8}", 1..120), seed: u64) {
            let mut renaming = Renaming::default();
            names.iter().for_each(|name| renaming.add(name, seed));
            let spellings: HashSet<&str> = names.iter().map(|name| renaming.of(name)).collect();
            prop_assert_eq!(spellings.len(), names.len());
            let shape = |name: &str| name.bytes().map(|byte| (byte.is_ascii_uppercase(), byte.is_ascii_alphabetic())).collect::<Vec<_>>();
            prop_assert!(names.iter().all(|name| shape(name) == shape(renaming.of(name))));
        }
    }
}
