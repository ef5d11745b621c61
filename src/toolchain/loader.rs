//! Why a release's programs do not load on this machine, and what to do about it.

use std::process::Command;

use anyhow::{Result, bail, ensure};

const REMEDY: &str = "Use `nix run .#bench`, which brings its own libraries. With no Nix here, make an archive on another \
                      machine (`nix build .#rootfs-tarball`, or `tlaps-bench toolchain fetch` and `toolchain export -o FILE` \
                      on a newer system) and give it to `tlaps-bench toolchain import`";

/// Fails if this machine's GNU C library is older than `needed`, such as `2.38`.
pub(super) fn require_glibc(needed: &str) -> Result<()> {
    // Asked of the system, as this program may be linked statically.
    let Ok(answer) = Command::new("getconf").arg("GNU_LIBC_VERSION").output() else { return Ok(()) };
    let answer = String::from_utf8_lossy(&answer.stdout);
    let found = answer.trim().strip_prefix("glibc ").unwrap_or("none");
    let numbers = |version: &str| version.split('.').map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
    ensure!(
        numbers(found) >= numbers(needed),
        "the pinned tlapm needs glibc {needed} or later, and this machine has {found}. {REMEDY}"
    );
    Ok(())
}

/// Fails if `output` holds a complaint of the dynamic loader.
pub(crate) fn explain(output: &str) -> Result<()> {
    for line in output.lines() {
        if let Some((_, rest)) = line.split_once(": version `")
            && let Some((version, _)) = rest.split_once("' not found")
        {
            bail!("it needs {version}, which is newer than this machine's system libraries. {REMEDY}");
        }
        if let Some((_, cause)) = line.split_once("error while loading shared libraries: ") {
            bail!("{cause}. Install the package that has that library. {REMEDY}");
        }
    }
    Ok(())
}
