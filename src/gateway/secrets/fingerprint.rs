//! Recognises a run's secrets later, in a process that does not hold them.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::known::Secrets;
use super::unescape::Unescaped;
use crate::support::digest::Digest;
use crate::support::files::{read_json, write_json};

/// In a run's folder, and never in its bundle.
const FILE: &str = ".key-digests.json";
/// A shorter secret could be guessed from its digest.
const SHORTEST: usize = 20;
const END: usize = 8;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Fingerprint {
    length: usize,
    /// Of its last bytes. It spares taking a digest at every place in a text.
    hint: u16,
    digest: Digest,
}

fn hint(text: &[u8]) -> u16 {
    const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
    let end = text.last_chunk::<END>().copied().unwrap_or_default();
    (u64::from_be_bytes(end).wrapping_mul(SPREAD) >> 52) as u16
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Fingerprints(BTreeSet<Fingerprint>);

impl Fingerprints {
    pub(crate) fn of_run(folder: &Path) -> Result<Self> {
        let file = folder.join(FILE);
        if file.exists() { read_json(&file) } else { Ok(Self::default()) }
    }

    /// Adds `secrets` to those of the run in `folder`.
    pub(crate) fn keep(secrets: &Secrets, folder: &Path) -> Result<()> {
        let mut all = Self::of_run(folder).unwrap_or_default();
        let before = all.0.len();
        let plain = secrets.values().into_iter().map(|secret| Unescaped::of(secret.as_bytes()).bytes);
        all.0.extend(plain.filter(|secret| secret.len() >= SHORTEST).map(|secret| Fingerprint {
            length: secret.len(),
            hint: hint(&secret),
            digest: Digest::of(&secret),
        }));
        if all.0.len() > before { write_json(&folder.join(FILE), &all) } else { Ok(()) }
    }

    pub(crate) fn are_in(&self, text: &[u8]) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let plain = Unescaped::of(text).bytes;
        self.0.iter().any(|known| {
            let mut places = plain.windows(known.length.max(END));
            places.any(|place| hint(place) == known.hint && Digest::of(place) == known.digest)
        })
    }
}
