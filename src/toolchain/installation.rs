//! A toolchain that has been found whole, and its fingerprint.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::isabelle::Isabelle;
use super::parts::Parts;
use super::prover::Prover;
use crate::support::digest::Digest;
use crate::support::files::{cache_dir, read_json, write_json};

/// What results record about a toolchain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Covers everything that judges a proof, and nothing that merely runs it, such as Java.
    pub digest: Digest,
    pub(crate) provers: Vec<Prover>,
}

impl Identity {
    pub(crate) fn prover_names(&self) -> String {
        self.provers.iter().map(Prover::to_string).collect::<Vec<_>>().join(", ")
    }

    /// Of those that tlapm comes with.
    pub(crate) fn missing_provers(&self) -> impl Iterator<Item = Prover> {
        Prover::ALL.into_iter().filter(|prover| prover.is_standard() && !self.provers.contains(prover))
    }
}

#[derive(Debug, Clone)]
pub struct Toolchain {
    /// Absent for `--toolchain none`.
    pub parts: Option<Parts>,
    pub isabelle: Option<Isabelle>,
    pub(crate) identity: Identity,
    /// Changes with any file or path of this installation. Keys what is derived from it.
    pub(crate) installation: Digest,
}

impl Toolchain {
    pub(crate) fn open(parts: Parts) -> Result<Self> {
        let binary = parts.tlapm.join("bin/tlapm");
        let backends = parts.backends();
        let judges = [
            ("tlapm", &binary),
            ("backends", &backends),
            ("stdlib", &parts.stdlib),
            ("sany", &parts.sany),
            ("community", &parts.community),
        ];
        for (name, path) in judges {
            ensure!(
                path.exists(),
                "the toolchain has no {name}: {} is missing. `tlaps-bench toolchain fetch` gets a whole one",
                path.display()
            );
        }
        // Isabelle has tens of thousands of files, too many to look at on every start.
        let mut signature = judges.iter().map(|(_, path)| Digest::of_metadata(path, 3)).collect::<Result<Vec<_>>>()?;
        signature.push(Digest::of_metadata(parts.rootfs.as_ref().unwrap_or(&parts.java), 1)?);
        let installation = Digest::of_json(&signature);
        let remembered = derived_folder(installation)?.join("digest.json");
        let digest = read_json(&remembered).or_else(|_| -> Result<Digest> {
            let digests = judges
                .iter()
                .map(|(name, path)| Ok((*name, Digest::of_tree(&path.canonicalize()?)?)))
                .collect::<Result<BTreeMap<_, _>>>()?;
            let digest = Digest::of_json(&digests);
            write_json(&remembered, &digest).map(|()| digest)
        })?;
        let mut provers = Vec::new();
        for prover in Prover::ALL {
            if !prover.programs(&backends)?.is_empty() {
                provers.push(prover);
            }
        }
        let isabelle = Isabelle::find(&backends)?;
        Ok(Self { parts: Some(parts), isabelle, identity: Identity { digest, provers }, installation })
    }

    /// The host's system folders, and nothing that could judge a proof.
    pub(super) fn none() -> Self {
        let digest = Digest::of("no toolchain");
        Self { parts: None, isabelle: None, identity: Identity { digest, provers: Vec::new() }, installation: digest }
    }

    pub fn parts(&self) -> Result<&Parts> {
        self.parts.as_ref().context("--toolchain none has no tlapm and no SANY")
    }

    pub fn rootfs(&self) -> Option<&Path> {
        self.parts.as_ref()?.rootfs.as_deref()
    }

    /// Where things worked out from this installation are kept.
    pub(crate) fn derived_folder(&self) -> Result<PathBuf> {
        derived_folder(self.installation)
    }

    /// Forgets the digest and all else that was worked out, and opens the toolchain afresh.
    pub(crate) fn refreshed(self) -> Result<Self> {
        let Some(parts) = self.parts.clone() else { return Ok(self) };
        fs::remove_dir_all(self.derived_folder()?)?;
        Self::open(parts)
    }

    pub(crate) fn has_prover(&self, prover: Prover) -> bool {
        self.identity.provers.contains(&prover)
    }

    /// The file of a library module, searched for in tlapm's order.
    pub fn library(&self, module: &str) -> Option<PathBuf> {
        let parts = self.parts.as_ref()?;
        let candidates = [&parts.community, &parts.stdlib].map(|folder| folder.join(format!("{module}.tla")));
        candidates.into_iter().find(|path| path.is_file())
    }
}

fn derived_folder(installation: Digest) -> Result<PathBuf> {
    Ok(cache_dir()?.join("derived").join(installation.short()))
}
