//! The names of a bundle's members, and the lists of their hashes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;

pub(super) const OUTCOME: &str = "outcome.json";
pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const SUMS: &str = "SHA256SUMS";
pub(super) const SIGNATURE: &str = "SHA256SUMS.sig";
/// For each task, the digest of each of its modules.
pub(super) const TASKS: &str = "tasks.json";
pub(super) const MODULES: &str = "modules";
/// Holds each task's folder, as in the run.
pub(crate) const EVIDENCE: &str = "evidence";

pub(super) type TaskModules = BTreeMap<String, BTreeMap<String, Digest>>;

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub format: u32,
    pub outcome: Digest,
    /// Every member but the manifest, the sums and the signature.
    pub files: BTreeMap<String, Digest>,
    /// What `--no-proofs` or `--no-tasks` left out.
    pub withheld: BTreeMap<String, Digest>,
}

/// The two ids of a bundle.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Ids {
    pub outcome: Digest,
    pub evidence: Digest,
}

pub(super) fn module_file(digest: Digest) -> String {
    format!("{MODULES}/{}.tla", digest.hex())
}

/// In the format of `sha256sum`. The manifest comes first.
pub(super) fn sums(manifest: Digest, files: &BTreeMap<String, Digest>) -> String {
    let all = std::iter::once((MANIFEST, &manifest)).chain(files.iter().map(|(name, digest)| (name.as_str(), digest)));
    all.map(|(name, digest)| format!("{}  {name}\n", digest.hex())).collect()
}
