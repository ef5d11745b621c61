//! The pinned releases. The flake reads the same file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_with::{DefaultOnNull, OneOrMany, serde_as};

use crate::refuse;
use crate::support::env_var;
use crate::support::files::{cache_dir, read_json, write_json};

/// The hash decides; a URL is only a place to try.
#[serde_as]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pin {
    pub version: String,
    /// One URL or a list, tried in order.
    #[serde(rename = "url", default)]
    #[serde_as(as = "DefaultOnNull<OneOrMany<_>>")]
    pub urls: Vec<String>,
    /// The oldest GNU C library that its programs run on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glibc: Option<String>,
    /// Of the file, in hex. GitHub's source archives are not byte-stable, and have `tree` instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// The tree digest of `folder` in the unpacked archive, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tree: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// What only the flake needs.
    #[serde(flatten)]
    pub others: BTreeMap<String, serde_json::Value>,
}

pub(crate) type Pins = BTreeMap<String, Pin>;

/// Where the user's own pins are, if they have moved any.
pub(crate) fn own_file() -> Result<PathBuf> {
    env_var("TLAPS_BENCH_PINS").map_or_else(|| Ok(cache_dir()?.join("pins.json")), |path| Ok(path.into()))
}

/// The built-in pins, under those in `file`.
pub(crate) fn read(file: &Path) -> Result<Pins> {
    let mut pins: Pins = serde_json::from_str(include_str!("../../sandbox-rootfs/pins.json"))?;
    if file.exists() {
        for (name, mut pin) in read_json::<Pins>(file)? {
            let Some(built_in) = pins.get(&name) else {
                refuse!(
                    "{} pins {name:?}; the pins are {}",
                    file.display(),
                    pins.into_keys().collect::<Vec<_>>().join(", ")
                );
            };
            for hash in pin.sha256.iter_mut().chain(&mut pin.tree) {
                *hash = hash.trim().to_lowercase().trim_start_matches("sha256:").to_owned();
            }
            let has_hash = |pin: &Pin| pin.sha256.iter().chain(&pin.tree).any(|hash| hash.len() == 64);
            if has_hash(built_in) && !has_hash(&pin) {
                refuse!("the pin {name} in {} needs a \"sha256\" of 64 hex digits", file.display());
            }
            pins.insert(name, pin);
        }
    }
    Ok(pins)
}

pub(crate) fn named(file: &Path, name: &str) -> Result<Pin> {
    let mut pins = read(file)?;
    match pins.remove(name) {
        Some(pin) => Ok(pin),
        None => {
            refuse!("there is no pin named {name:?}; the pins are {}", pins.into_keys().collect::<Vec<_>>().join(", "))
        }
    }
}

pub(crate) fn replace(file: &Path, name: &str, pin: Pin) -> Result<()> {
    let mut pins: Pins = if file.exists() { read_json(file)? } else { Pins::new() };
    pins.insert(name.to_owned(), pin);
    write_json(file, &pins)
}
