//! Turns a host installation into a rootfs that needs nothing of the host.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::parts::{APALACHE, BACKENDS, COMMUNITY, JAVA, Parts, ROOTFS_LIBRARIES, SANY, STDLIB, TLAPM};
use crate::support::files::{files_under, parent};

/// What agents, tlapm and Isabelle's launcher expect of a shell. Those that the host lacks are left out.
const TOOLS: &str = "sh bash env awk basename cat chmod cmp comm cp cut date dd df diff dirname du echo expr false find git grep gzip head \
                     hostname id kill ln ls mkdir mkfifo mktemp mv nl nproc od paste patch printf ps pwd readlink realpath rg rm rmdir sed seq \
                     sha256sum sleep sort stat tac tail tar tee test timeout touch tr true uname uniq wc which xargs yes";
/// Parts of a JDK that running a program does not need.
const JAVA_EXTRAS: [&str; 7] = ["jmods", "include", "man", "docs", "demo", "lib/src.zip", "lib/ct.sym"];

pub(crate) fn rootfs_of_host(parts: &Parts, root: &Path) -> Result<()> {
    let inside = |path: &str| root.join(&path[1..]);
    copy(&parts.tlapm.join("bin/tlapm"), &inside(TLAPM).join("bin/tlapm"))?;
    copy(&parts.sany, &inside(SANY))?;
    let folders = [(parts.backends(), BACKENDS), (parts.stdlib.clone(), STDLIB), (parts.community.clone(), COMMUNITY)];
    for (source, target) in folders.into_iter().chain(parts.apalache.clone().map(|folder| (folder, APALACHE))) {
        copy_tree(&source, &inside(target))?;
    }
    // Distributions scatter a JDK over /etc and /usr/share with links, some of them dangling.
    for entry in
        WalkDir::new(&parts.java).follow_links(true).into_iter().flatten().filter(|entry| entry.file_type().is_file())
    {
        let name = entry.path().strip_prefix(&parts.java)?;
        if !JAVA_EXTRAS.iter().any(|extra| name.starts_with(extra)) {
            copy(entry.path(), &inside(JAVA).join(name))?;
        }
    }
    for tool in TOOLS.split_whitespace() {
        if let Ok(path) = which::which_in(tool, Some("/usr/bin:/bin"), "/") {
            copy(&path, &inside("/usr/bin").join(tool))?;
        }
    }
    symlink("usr/bin", inside("/bin"))?;
    if let Some(bundle) = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"]
        .map(Path::new)
        .iter()
        .find(|path| path.exists())
    {
        copy(bundle, &inside("/etc/ssl/certs/ca-certificates.crt"))?;
    }
    for library in shared_libraries(root)? {
        let name = library.file_name().unwrap_or_default();
        copy(&library, &inside(ROOTFS_LIBRARIES).join(name))?;
        // Programs name their loader by its full path.
        if name.to_string_lossy().starts_with("ld-") {
            copy(&library, &inside(&library.to_string_lossy()))?;
        }
    }
    Ok(())
}

fn copy(source: &Path, target: &Path) -> Result<()> {
    fs::create_dir_all(parent(target))?;
    let _ = fs::remove_file(target);
    fs::copy(source, target).map(drop).with_context(|| format!("cannot copy {}", source.display()))
}

fn copy_tree(source: &Path, target: &Path) -> Result<()> {
    for entry in WalkDir::new(source) {
        let entry = entry?;
        let place = target.join(entry.path().strip_prefix(source)?);
        if entry.depth() == 0 || entry.file_type().is_dir() {
            fs::create_dir_all(place)?;
        } else if entry.file_type().is_symlink() {
            symlink(entry.path().read_link()?, place)?;
        } else {
            copy(entry.path(), &place)?;
        }
    }
    Ok(())
}

/// The host's libraries that the programs under `root` load, as `ldd` resolves them.
fn shared_libraries(root: &Path) -> Result<BTreeSet<PathBuf>> {
    let is_elf = |path: &PathBuf| {
        let mut magic = [0; 4];
        File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\x7fELF"
    };
    let programs = files_under(root)?.into_iter().map(|name| root.join(name)).filter(is_elf);
    let listing =
        Command::new("ldd").args(programs).output().context("cannot run ldd, which finds the libraries to export")?;
    let listing = String::from_utf8_lossy(&listing.stdout);
    let paths = listing
        .lines()
        .filter_map(|line| Some(PathBuf::from(line.rsplit_once(" (0x")?.0.rsplit("=> ").next()?.trim())));
    Ok(paths.filter(|path| path.is_absolute() && !path.starts_with(root)).collect())
}
