//! Downloads and unpacks the pinned releases, for machines without Nix.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::archive;
use super::pins::{self, Pin};
use crate::support::digest::Digest;
use crate::support::download::download;
use crate::support::files::{cache_dir, install_once};

/// Where the release `name` is, or would be.
pub(crate) fn place(name: &str) -> Result<PathBuf> {
    place_of(name, &pins::named(&pins::own_file()?, name)?)
}

fn place_of(name: &str, pin: &Pin) -> Result<PathBuf> {
    Ok(cache_dir()?.join("releases").join(format!("{name}-{}", Digest::of_json(&(&pin.sha256, &pin.tree)).short())))
}

pub(crate) fn one(name: &str) -> Result<PathBuf> {
    let pin = pins::named(&pins::own_file()?, name)?;
    let folder = place_of(name, &pin)?;
    install_once(&folder, |draft| from_any_url(name, &pin, &folder, draft)).with_context(|| {
        format!("cannot fetch {name}. If the release has moved, `tlaps-bench toolchain pin {name} URL` pins another")
    })?;
    Ok(folder)
}

fn from_any_url(name: &str, pin: &Pin, folder: &Path, draft: &Path) -> Result<()> {
    ensure!(!pin.urls.is_empty(), "its pin has no URL");
    let mut failures = Vec::new();
    for url in &pin.urls {
        tracing::info!("downloading {name} {} from {url}", pin.version);
        // What one URL has sent so far is of no use for another.
        let file = folder.with_added_extension(Digest::of(url).short());
        let fetched = download(url, &file).and_then(|()| {
            let installed = install(name, pin, &file, draft);
            fs::remove_file(&file)?;
            installed.with_context(|| format!("the download from {url} is not the pinned {name}"))
        });
        match fetched {
            Ok(()) => return Ok(()),
            Err(error) => failures.push(format!("{error:#}")),
        }
        fs::remove_dir_all(draft).and_then(|()| fs::create_dir(draft))?;
    }
    bail!("{}", failures.join("; "))
}

fn install(name: &str, pin: &Pin, file: &Path, draft: &Path) -> Result<()> {
    ensure!(pin.sha256.is_some() || pin.tree.is_some(), "its pin has no hash");
    let check = |pinned: &String, found: Digest| {
        ensure!(found.hex() == *pinned, "its hash is {}, not {pinned}", found.hex());
        Ok(())
    };
    pin.sha256.iter().try_for_each(|pinned| check(pinned, Digest::of_file(file)?))?;
    unpack(name, pin, file, draft)?;
    pin.tree.iter().try_for_each(|pinned| check(pinned, Digest::of_tree(draft)?))
}

fn unpack(name: &str, pin: &Pin, file: &Path, draft: &Path) -> Result<()> {
    if name == "sany" {
        return Ok(fs::copy(file, draft.join("tla2tools.jar")).map(drop)?);
    }
    let whole = tempfile::tempdir_in(draft)?;
    crate::support::archive::unpack(flate2::read::GzDecoder::new(File::open(file)?), whole.path(), 1, archive::LIMITS)?;
    for entry in fs::read_dir(whole.path().join(pin.folder.as_deref().unwrap_or_default()))? {
        let entry = entry?;
        fs::rename(entry.path(), draft.join(entry.file_name()))?;
    }
    Ok(())
}

/// Installs `file` if it is one of the pinned releases, brought here by hand, and makes that pin the one in use.
pub(crate) fn adopt(file: &Path) -> Result<Option<String>> {
    let hash = Digest::of_file(file)?.hex();
    let own = pins::own_file()?;
    let Some((label, pin)) = pins::read(&own)?.into_iter().find(|(_, pin)| pin.sha256.as_ref() == Some(&hash)) else {
        return Ok(None);
    };
    let name = label.split('-').next().unwrap_or(&label);
    install_once(&place_of(name, &pin)?, |draft| install(name, &pin, file, draft))?;
    pins::replace(&own, name, pin)?;
    Ok(Some(label))
}

/// Pins `name` to whatever the first of `urls` holds. The others are copies to fall back on.
pub(crate) fn repin(file: &Path, name: &str, urls: &[String], version: Option<&str>) -> Result<Pin> {
    let url = urls.first().context("a pin needs a URL")?;
    let old = pins::named(file, name)?;
    let scratch = tempfile::tempdir_in(cache_dir()?)?;
    let (release, unpacked) = (scratch.path().join("release"), scratch.path().join("unpacked"));
    download(url, &release)?;
    fs::create_dir(&unpacked)?;
    unpack(name, &old, &release, &unpacked).with_context(|| format!("{url} is not a release of {name}"))?;
    let pin = Pin {
        version: version.unwrap_or(url).to_owned(),
        urls: urls.to_vec(),
        glibc: None,
        sha256: old.sha256.map(|_| Digest::of_file(&release)).transpose()?.map(|digest| digest.hex()),
        tree: old.tree.map(|_| Digest::of_tree(&unpacked)).transpose()?.map(|digest| digest.hex()),
        folder: old.folder,
        others: Default::default(),
    };
    pins::replace(file, name, pin.clone())?;
    Ok(pin)
}
