//! Keys and tokens, and how they are kept out of text.

mod fingerprint;
mod known;
mod unescape;

pub(crate) use self::fingerprint::Fingerprints;
pub(crate) use self::known::{Secrets, Sieve};
