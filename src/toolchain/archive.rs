//! A rootfs as one file: a zstd tar whose first member lists the hash of every other.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::export;
use super::installation::Toolchain;
use crate::support::archive::{self, Limits, Writer};
use crate::support::digest::{Digest, canonical_json, tree_listing};
use crate::support::files::{cache_dir, install_once, parent, read_json, read_text, write_atomic, write_atomic_with};

pub(super) const LIMITS: Limits = Limits { members: 1_000_000, bytes: 32 << 30, links: true };
const CONTENTS: &str = "contents.json";

pub(crate) fn export(toolchain: &Toolchain, output: &Path) -> Result<()> {
    let staged = tempfile::tempdir_in(cache_dir()?)?;
    let root = match toolchain.rootfs() {
        Some(root) => root,
        None => export::rootfs_of_host(toolchain.parts()?, staged.path()).map(|()| staged.path())?,
    };
    write_atomic_with(output, |out| {
        let mut writer = Writer::new(out)?;
        writer.bytes(Path::new(CONTENTS), &canonical_json(&tree_listing(root)?))?;
        writer.tree(Path::new("rootfs"), root)?;
        writer.finish()
    })
}

/// The rootfs of `file`, which is unpacked into the cache on first use.
pub(crate) fn unpacked(file: &Path) -> Result<PathBuf> {
    let folder = cache_dir()?.join("toolchains").join(Digest::of_metadata(&file.canonicalize()?, 0)?.short());
    install_once(&folder, |draft| {
        tracing::info!("unpacking {}", file.display());
        archive::unpack(zstd::Decoder::new(File::open(file)?)?, draft, 0, LIMITS)?;
        verify(draft)
    })
    .with_context(|| {
        format!(
            "{} is not a whole toolchain archive; copy it again, or make one with `tlaps-bench toolchain export`",
            file.display()
        )
    })?;
    Ok(folder.join("rootfs"))
}

fn verify(folder: &Path) -> Result<()> {
    ensure!(folder.join(CONTENTS).exists(), "it has no {CONTENTS}");
    let listed: BTreeMap<String, String> = read_json(&folder.join(CONTENTS))?;
    let found = tree_listing(&folder.join("rootfs"))?;
    if let Some(name) = listed.keys().chain(found.keys()).find(|name| listed.get(*name) != found.get(*name)) {
        bail!("rootfs/{name} is not as {CONTENTS} lists it");
    }
    Ok(())
}

/// Unpacks `file` and makes it the toolchain that is used when none is chosen.
pub(crate) fn import(file: &Path) -> Result<PathBuf> {
    let root = unpacked(file)?;
    write_atomic(&default_marker()?, parent(&root).file_name().unwrap_or_default().as_encoded_bytes())?;
    Ok(root)
}

pub(crate) fn default_rootfs() -> Result<Option<PathBuf>> {
    let marker = default_marker()?;
    let root = read_text(&marker).ok().map(|name| marker.with_file_name(name.trim()).join("rootfs"));
    Ok(root.filter(|root| fs::exists(root).unwrap_or(false)))
}

fn default_marker() -> Result<PathBuf> {
    Ok(cache_dir()?.join("toolchains/default"))
}
