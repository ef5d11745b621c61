//! Saves what an agent prints: as bytes, without secrets, and only so much of it.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::Context;

use crate::gateway::{Secrets, Sieve};

/// For each of the two streams.
const MAX_OUTPUT_BYTES: u64 = 128 << 20;

pub(crate) struct Saved {
    pub broke_limit: bool,
    /// Why the file lacks a part.
    pub failure: Option<anyhow::Error>,
}

/// Reads until `source` ends or passes the limit. A full disk must not end the agent, so it reads on regardless.
pub(crate) fn save(mut source: impl Read, path: &Path, secrets: &Secrets) -> Saved {
    let mut file = File::create(path);
    let (mut sieve, mut chunk, mut total) = (Sieve::default(), vec![0; 1 << 15], 0);
    loop {
        let count = if total <= MAX_OUTPUT_BYTES { source.read(&mut chunk).unwrap_or(0) } else { 0 };
        total += count as u64;
        let ready = sieve.pass(&chunk[..count], secrets);
        file = file.and_then(|mut file| file.write_all(&ready).map(|()| file));
        if count == 0 {
            break;
        }
    }
    let failure = file.with_context(|| format!("cannot write {}", path.display())).err();
    Saved { broke_limit: total > MAX_OUTPUT_BYTES, failure }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_split_between_reads_is_still_blanked() {
        let secrets = Secrets::default();
        secrets.add("sk-0123456789");
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(save(b"a\xc3 sk-01234".chain(&b"56789 z"[..]), file.path(), &secrets).failure.is_none());
        assert_eq!(std::fs::read(file.path()).unwrap(), b"a\xc3 ************* z");
    }
}
