//! Packs, hashes, signs, verifies and reproduces runs. docs/bundles.md describes the format.

mod allowance;
mod outcome;
mod pack;
pub mod reproduce;
mod signature;
mod verify;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::outcome::Outcome;
pub use self::pack::{PackOptions, pack};
pub use self::verify::{Verified, verify};
use crate::support::digest::Digest;

const OUTCOME: &str = "outcome.json";
const MANIFEST: &str = "manifest.json";
const SUMS: &str = "SHA256SUMS";
const SIGNATURE: &str = "SHA256SUMS.sig";
/// For each task, the digest of each of its modules.
const TASKS: &str = "tasks.json";
const MODULES: &str = "modules";
/// Holds each task's folder, as in the run.
pub const EVIDENCE: &str = "evidence";

type TaskModules = BTreeMap<String, BTreeMap<String, Digest>>;

#[derive(Debug, Serialize, Deserialize)]
struct Manifest {
    format: u32,
    outcome: Digest,
    /// Every member but the manifest, the sums and the signature.
    files: BTreeMap<String, Digest>,
    /// What `--no-proofs` or `--no-tasks` left out.
    withheld: BTreeMap<String, Digest>,
}

/// The two ids of a bundle.
#[derive(Debug, Clone, Copy)]
pub struct Ids {
    pub outcome: Digest,
    pub evidence: Digest,
}

fn module_file(digest: Digest) -> String {
    format!("{MODULES}/{}.tla", digest.hex())
}

/// In the format of `sha256sum`. The manifest comes first.
fn sums(manifest: Digest, files: &BTreeMap<String, Digest>) -> String {
    let all = std::iter::once((MANIFEST, &manifest)).chain(files.iter().map(|(name, digest)| (name.as_str(), digest)));
    all.map(|(name, digest)| format!("{}  {name}\n", digest.hex())).collect()
}
