//! Keys and tokens, and how they are kept out of text.

mod fingerprint;
mod known;
mod unescape;

pub use self::fingerprint::Fingerprints;
pub use self::known::{Secrets, Sieve};
