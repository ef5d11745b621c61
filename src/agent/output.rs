//! Saves what an agent prints: as bytes, without secrets, and only so much of it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::gateway::Secrets;

/// For each of the two streams.
pub const MAX_OUTPUT_BYTES: u64 = 128 << 20;

/// Copies until `source` ends. Gives false if it was left at the limit.
pub fn save(mut source: impl Read, path: &Path, secrets: &Secrets) -> Result<bool> {
    let mut copy = || -> io::Result<bool> {
        let mut file = File::create(path)?;
        let (mut window, mut chunk, mut total) = (Vec::new(), vec![0; 1 << 15], 0);
        loop {
            let count = source.read(&mut chunk)?;
            total += count as u64;
            window.extend_from_slice(&chunk[..count]);
            secrets.scrub(&mut window);
            // A secret may be split between two reads, so the tail waits for the next.
            let held = if count == 0 { 0 } else { secrets.longest().min(window.len()) };
            file.write_all(window.drain(..window.len() - held).as_slice())?;
            if count == 0 || total > MAX_OUTPUT_BYTES {
                return Ok(count == 0);
            }
        }
    };
    copy().with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_split_between_reads_is_still_blanked() {
        let secrets = Secrets::default();
        secrets.add("sk-0123456789");
        let file = tempfile::NamedTempFile::new().unwrap();
        assert!(save(b"a\xc3 sk-01234".chain(&b"56789 z"[..]), file.path(), &secrets).unwrap());
        assert_eq!(std::fs::read(file.path()).unwrap(), b"a\xc3 ************* z");
    }
}
