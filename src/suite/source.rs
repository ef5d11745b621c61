//! Turns `--suite` into a folder: a pinned download, the embedded starter suite, or the user's own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::git::Revision;
use crate::refuse;
use crate::support::archive::{self, Limits};
use crate::support::digest::Digest;
use crate::support::download::download;
use crate::support::env_var;
use crate::support::files::{cache_dir, install_once, write_file};

static STARTER: Dir = include_dir!("$CARGO_MANIFEST_DIR/benchmarks/starter");

/// The newest revision of the original's suite that this release knows.
const NEWEST: &str = "https://github.com/specular-org/TLAPS-Bench@e6b3e2ab78d62fe24ba563d16ec76681e86bcd0d";
const LIMITS: Limits = Limits { members: 100_000, bytes: 2 << 30, links: true };

#[derive(Debug, Deserialize)]
pub struct Pin {
    url: String,
    /// The tree digest of each folder that is kept. GitHub's archives themselves are not byte-stable.
    folders: BTreeMap<String, Digest>,
}

fn pins() -> BTreeMap<String, Pin> {
    serde_json::from_str(include_str!("../../benchmarks/pins.json")).expect("the pins are valid")
}

/// The folder of the suite called `name`, downloading it on first use.
pub fn resolve(name: &str) -> Result<PathBuf> {
    if let Some(pin) = pins().get(name) {
        let folder = pinned_folder(name, pin)?;
        install_once(&folder, |draft| fetch(name, pin, draft)).with_context(|| {
            format!("cannot get the suite `{name}`. Without a network, copy it here and give --suite its folder, or try --suite starter")
        })?;
        return Ok(folder);
    }
    if name == "starter" {
        return starter();
    }
    if let Some(revision) = revision(name)? {
        return revision.fetch(LIMITS);
    }
    match Path::new(name).canonicalize() {
        Ok(folder) if folder.is_dir() => Ok(folder),
        _ => refuse!(
            "there is no suite {name:?}; --suite takes official, official-706, newest, starter, URL@COMMIT or a folder"
        ),
    }
}

fn revision(name: &str) -> Result<Option<Revision<'_>>> {
    Revision::parse(if name == "newest" { NEWEST } else { name })
}

/// Whether `suite` means the same from any folder.
pub fn is_named(suite: &str) -> bool {
    ["starter", "newest"].contains(&suite)
        || pins().contains_key(suite)
        || suite.contains("://")
        || suite.starts_with("git@")
}

/// Like [`resolve`], but gives `None` where that would need the network.
pub fn resolve_offline(name: &str) -> Result<Option<PathBuf>> {
    let folder = match (pins().get(name), revision(name)?) {
        (Some(pin), _) => pinned_folder(name, pin)?,
        (_, Some(revision)) => revision.folder()?,
        _ => resolve(name)?,
    };
    Ok(Some(folder).filter(|folder| folder.exists()))
}

fn pinned_folder(name: &str, pin: &Pin) -> Result<PathBuf> {
    Ok(cache_dir()?.join("suites").join(format!("{name}-{}", Digest::of_json(&pin.folders).short())))
}

fn fetch(name: &str, pin: &Pin, draft: &Path) -> Result<()> {
    let url = env_var("TLAPS_BENCH_SUITE_URL").unwrap_or_else(|| pin.url.clone());
    tracing::info!("downloading the suite `{name}` from {url}");
    let tarball = draft.with_file_name(format!("{name}.tar.gz"));
    download(&url, &tarball)?;
    let content = flate2::read::GzDecoder::new(File::open(&tarball)?);
    fs::remove_file(&tarball)?;
    let unpacked = tempfile::tempdir_in(draft)?;
    archive::unpack(content, unpacked.path(), 1, LIMITS)
        .with_context(|| format!("the download from {url} is damaged"))?;
    for (folder, pinned) in &pin.folders {
        let found = Digest::of_tree(&unpacked.path().join(folder))
            .with_context(|| format!("the download from {url} has no {folder}"))?;
        ensure!(found == *pinned, "{folder} in the download from {url} hashes to {found}, not to the pinned {pinned}");
        fs::create_dir_all(draft.join(folder))?;
        fs::rename(unpacked.path().join(folder), draft.join(folder))?;
    }
    for credit in ["LICENSE", "NOTICE"].into_iter().filter(|name| unpacked.path().join(name).is_file()) {
        fs::rename(unpacked.path().join(credit), draft.join(credit))?;
    }
    Ok(())
}

fn starter() -> Result<PathBuf> {
    let mut files = BTreeMap::new();
    let mut folders = vec![&STARTER];
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        files.extend(folder.files().map(|file| (file.path(), file.contents_utf8().unwrap_or_default())));
    }
    let folder = cache_dir()?.join("suites").join(format!("starter-{}", Digest::of_json(&files).short()));
    install_once(&folder, |draft| files.iter().try_for_each(|(path, text)| write_file(&draft.join(path), text)))?;
    Ok(folder)
}
