//! TLA+ text and its meaning: syntax trees, editable regions, resolved terms, levels and slicing. Reads no file and runs nothing.

pub mod builtin;
pub mod enabled;
pub mod lexical;
pub mod outline;
pub mod piece;
pub mod print;
pub mod proof;
pub mod rename;
pub mod resolve;
pub mod respell;
pub mod rewrite;
pub mod slice;
pub mod steps;
pub mod stub;
pub mod syntax;
pub mod template;
pub mod term;
pub mod witness;

use std::ops::Range;

/// Modules that both tlapm and SANY carry inside them.
pub const BUILT_IN_MODULES: [&str; 5] = ["Naturals", "Integers", "Reals", "Sequences", "TLC"];

/// `text` without the given byte ranges. Whatever stays keeps its line and column.
pub fn blank(text: &str, ranges: impl IntoIterator<Item = Range<usize>>) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for range in ranges {
        bytes[range].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    String::from_utf8_lossy(&bytes).lines().flat_map(|line| [line.trim_end_matches(' '), "\n"]).collect()
}

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset].iter().filter(|byte| **byte == b'\n').count() + 1
}
