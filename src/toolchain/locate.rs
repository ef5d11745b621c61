//! Decides which toolchain to use.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::installation::Toolchain;
use super::parts::{APALACHE, COMMUNITY, JAVA, Parts, SANY, STDLIB, TLAPM};
use super::{archive, fetch, loader, pins};
use crate::support::env_var;
use crate::support::files::{home_dir, parent};

#[derive(Debug, Clone, Default)]
pub struct Choice {
    /// A rootfs, an exported archive, a tlapm installation, or `none`.
    pub toolchain: Option<PathBuf>,
    /// Forgets all that was worked out from the toolchain.
    pub force_build: bool,
    /// In place of tlapm's own.
    pub stdlib: Option<PathBuf>,
}

/// The chosen toolchain, else the last one imported, else the host's, else one fetched earlier.
pub fn find(choice: &Choice) -> Result<Option<Toolchain>> {
    let parts = match &choice.toolchain {
        Some(path) if path == Path::new("none") => return Ok(Some(Toolchain::none())),
        Some(path) => Some(at(path)?),
        None => match archive::default_rootfs()? {
            Some(root) => Some(rootfs(&root)),
            None => installed_tlapm()?.map(|tlapm| host(&tlapm)).transpose()?,
        },
    };
    let Some(mut parts) = parts else { return Ok(None) };
    parts.stdlib = choice.stdlib.clone().unwrap_or(parts.stdlib);
    let toolchain = Toolchain::open(parts)?;
    Ok(Some(if choice.force_build { toolchain.refreshed()? } else { toolchain }))
}

/// Like [`find`], but downloads the pinned releases when there is none.
pub(crate) fn ensure(choice: &Choice) -> Result<Toolchain> {
    if let Some(found) = find(choice)? {
        return Ok(found);
    }
    fetch_all().context(
        "there is no toolchain here, and fetching one failed. Use `nix run .#bench`, install tlapm in /opt/tlapm or ~/.tlapm, \
         or give --toolchain an archive from `tlaps-bench toolchain export`",
    )?;
    find(choice)?.context("the fetched toolchain has no tlapm")
}

/// Downloads each pinned release that is not here yet.
pub(crate) fn fetch_all() -> Result<Toolchain> {
    // Found missing now, not after a gigabyte.
    java_home()?;
    pins::named(&pins::own_file()?, "tlapm")?.glibc.as_deref().map_or(Ok(()), loader::require_glibc)?;
    let tlapm = fetch::one("tlapm")?;
    if let Err(error) = fetch::one("apalache") {
        tracing::warn!("agents will have no Apalache: {error:#}");
    }
    Toolchain::open(host(&tlapm)?)
}

fn at(given: &Path) -> Result<Parts> {
    let path = given.canonicalize().with_context(|| {
        format!(
            "cannot open the toolchain {}; give --toolchain a rootfs, an exported archive or a tlapm installation",
            given.display()
        )
    })?;
    if path.is_file() && path.ends_with("bin/tlapm") {
        return host(parent(parent(&path)));
    }
    if path.is_file() {
        return Ok(rootfs(&archive::unpacked(&path)?));
    }
    if path != Path::new("/") && path.join("opt/tlapm/bin/tlapm").exists() {
        return Ok(rootfs(&path));
    }
    match [path.clone(), path.join("tlapm"), path.join("opt/tlapm")]
        .iter()
        .find(|folder| folder.join("bin/tlapm").exists())
    {
        Some(tlapm) => host(tlapm),
        None => bail!(
            "{} is not a toolchain: it has neither opt/tlapm/bin/tlapm nor bin/tlapm. `tlaps-bench toolchain fetch` gets one",
            given.display()
        ),
    }
}

fn rootfs(root: &Path) -> Parts {
    let part = |inside: &str| root.join(&inside[1..]);
    let apalache = Some(part(APALACHE)).filter(|folder| folder.exists());
    Parts {
        rootfs: Some(root.to_owned()),
        tlapm: part(TLAPM),
        stdlib: part(STDLIB),
        sany: part(SANY),
        community: part(COMMUNITY),
        java: part(JAVA),
        apalache,
    }
}

fn installed_tlapm() -> Result<Option<PathBuf>> {
    let candidates =
        [Some(PathBuf::from(TLAPM)), home_dir().map(|home| home.join(".tlapm")), Some(fetch::place("tlapm")?)];
    Ok(candidates.into_iter().flatten().find(|folder| folder.join("bin/tlapm").exists()))
}

/// The other parts are looked for beside `tlapm`, then in their usual places, and are fetched if they are in neither.
fn host(tlapm: &Path) -> Result<Parts> {
    let was_fetched = tlapm == fetch::place("tlapm")?;
    let tlapm = tlapm.canonicalize()?;
    let existing =
        |candidates: [PathBuf; 2]| candidates.iter().filter(|_| !was_fetched).find_map(|path| path.canonicalize().ok());
    let beside = |usual: &str| [parent(&tlapm).join(usual.trim_start_matches("/opt/")), usual.into()];
    let or_fetched = |usual: &str, name: &str, file: &str| -> Result<PathBuf> {
        existing(beside(usual)).map_or_else(
            || {
                Ok(fetch::one(name)
                    .with_context(|| format!("{usual} is missing, and fetching it failed; install it there"))?
                    .join(file)
                    .components()
                    .collect())
            },
            Ok,
        )
    };
    let apalache =
        existing([APALACHE.into(), home_dir().unwrap_or_default().join(".apalache")])
            .or(fetch::place("apalache")?.canonicalize().ok());
    Ok(Parts {
        rootfs: None,
        stdlib: tlapm.join("lib/tlapm/stdlib"),
        sany: or_fetched(SANY, "sany", "tla2tools.jar")?,
        community: or_fetched(COMMUNITY, "community", "")?,
        java: java_home()?,
        apalache,
        tlapm,
    })
}

fn java_home() -> Result<PathBuf> {
    let from_variable = env_var("JAVA_HOME").map(|home| Path::new(&home).join("bin/java"));
    let java = from_variable.into_iter().chain(which::which("java")).find_map(|java| java.canonicalize().ok());
    let java = java.context("SANY needs Java 11 or later, and there is none on PATH or in JAVA_HOME. Install one, or use `nix run .#bench` or an exported toolchain")?;
    Ok(parent(parent(&java)).to_owned())
}
