//! SHA-256 digests of bytes, files and folders.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use walkdir::WalkDir;

/// Written `sha256:<64 hex digits>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Hashes the canonical JSON (RFC 8785) of `value`.
    pub(crate) fn of_json(value: &impl Serialize) -> Self {
        Self::of(canonical_json(value))
    }

    pub(crate) fn of_reader(mut reader: impl Read) -> io::Result<Self> {
        let mut hasher = Hasher::default();
        io::copy(&mut reader, &mut hasher)?;
        Ok(hasher.finish())
    }

    pub(crate) fn of_file(path: &Path) -> Result<Self> {
        File::open(path).and_then(Self::of_reader).with_context(|| format!("cannot read {}", path.display()))
    }

    /// Hashes names, contents and link targets, but not owners, modes or times.
    pub fn of_tree(root: &Path) -> Result<Self> {
        Ok(Self::of_json(&tree_listing(root)?))
    }

    /// Changes whenever a file within `depth` levels of `root` does, without reading any. A key for cached digests.
    pub(crate) fn of_metadata(root: &Path, depth: usize) -> Result<Self> {
        let mut hasher = Hasher::default();
        for entry in WalkDir::new(root).max_depth(depth).sort_by_file_name() {
            let entry = entry?;
            let meta = entry.path().metadata().or_else(|_| entry.path().symlink_metadata())?;
            hasher.write_all(entry.path().as_os_str().as_bytes())?;
            write!(hasher, "\0{} {} {}.{}\0", meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec())?;
        }
        Ok(hasher.finish())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn hex(&self) -> String {
        hex::encode(self.0)
    }

    /// Enough digits to name a cache folder.
    pub(crate) fn short(&self) -> String {
        hex::encode(&self.0[..12])
    }
}

/// The digest of each file under `root`, and the target of each link.
pub(crate) fn tree_listing(root: &Path) -> Result<BTreeMap<String, String>> {
    let mut entries = BTreeMap::new();
    for entry in WalkDir::new(root) {
        let entry = entry?;
        let name = entry.path().strip_prefix(root)?.to_string_lossy().into_owned();
        if entry.file_type().is_file() {
            entries.insert(name, Digest::of_file(entry.path())?.to_string());
        } else if entry.file_type().is_symlink() && entry.depth() > 0 {
            entries.insert(name, format!("link:{}", entry.path().read_link()?.display()));
        }
    }
    Ok(entries)
}

pub fn canonical_json(value: &impl Serialize) -> Vec<u8> {
    serde_json_canonicalizer::to_vec(value).expect("our types have string keys and finite numbers")
}

impl fmt::Display for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.trim_start_matches("sha256:"), &mut bytes)
            .map_err(|_| format!("{text:?} is not a SHA-256 digest"))?;
        Ok(Self(bytes))
    }
}

/// A sink that hashes what is written to it.
#[derive(Default)]
pub(crate) struct Hasher(Sha256);

impl Hasher {
    pub(crate) fn add(&mut self, digest: Digest) {
        self.0.update(digest.0);
    }

    pub(crate) fn finish(self) -> Digest {
        Digest(self.0.finalize().into())
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
