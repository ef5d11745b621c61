//! TLA+ text and its meaning: syntax trees, editable regions, resolved terms, levels and slicing. Reads no file and runs nothing.

pub mod builtin;
pub mod countermodel;
pub mod enabled;
mod file;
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
mod text;
pub mod witness;

pub use self::file::SourceFile;
pub use self::text::{blank, line_of};

/// Modules that both tlapm and SANY carry inside them.
pub const BUILT_IN_MODULES: [&str; 5] = ["Naturals", "Integers", "Reals", "Sequences", "TLC"];
