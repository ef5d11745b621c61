//! What a sandbox sees of a toolchain.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::installation::Toolchain;
use super::parts::{APALACHE, BACKENDS, COMMUNITY, JAVA, Parts, ROOTFS_LIBRARIES, SANY, STDLIB, TLAPM};
use crate::sandbox::{Mount, Sandbox, Spec};

const SYSTEM_FOLDERS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// The prefixes of what programs need from `/etc`. The rest of it may hold secrets.
const SYSTEM_SETTINGS: [&str; 7] =
    ["ld.so.", "alternatives", "java", "crypto-policies", "terminfo", "os-release", "ca-certificates"];
const CERTIFICATES: [&str; 3] = ["/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust"];

impl Toolchain {
    /// The file system and environment in which the toolchain's programs run.
    pub fn spec(&self, sandbox: &Sandbox) -> Result<Spec> {
        let mut spec = Spec::default();
        let folders = [TLAPM, JAVA, APALACHE].map(|tool| sandbox.path(&format!("{tool}/bin")));
        spec.set_env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", folders.join(":")));
        if let Some(root) = self.rootfs() {
            ensure!(sandbox.is_isolated(), "--no-container cannot use a rootfs; give --toolchain a host installation");
            mount_rootfs(&mut spec, root, Path::new("/"))?;
            spec.set_env("LD_LIBRARY_PATH", ROOTFS_LIBRARIES);
        } else if sandbox.is_isolated() {
            mount_system(&mut spec)?;
        }
        if let Some(parts) = &self.parts {
            // Only these three, as whatever else a release holds may be examples with their proofs.
            spec.mounts.extend([
                Mount::bind(parts.tlapm.join("bin/tlapm"), format!("{TLAPM}/bin/tlapm")),
                Mount::bind(parts.backends(), BACKENDS),
                Mount::bind(&parts.stdlib, STDLIB),
            ]);
            if parts.rootfs.is_none() {
                mount_host_tools(&mut spec, parts, sandbox.is_isolated());
            }
        }
        Ok(spec)
    }

    /// The human proofs that [`Self::spec`] would show. Some prove theorems that are also tasks.
    pub(crate) fn human_proofs(&self) -> Vec<PathBuf> {
        let Some(parts) = &self.parts else { return Vec::new() };
        let is_proofs = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path.is_dir() || name.ends_with("_proofs.tla") || name.ends_with(".jar")
        };
        let libraries = [&parts.stdlib, &parts.community].into_iter().flat_map(fs::read_dir).flatten().flatten();
        let examples =
            ["lib/tlapm/backends/Isabelle/src/TLA+/examples", "lib/tlapm/examples", "lib/tlaps/examples", "examples"];
        let examples = examples.iter().map(|folder| parts.tlapm.join(folder));
        libraries.map(|entry| entry.path()).filter(is_proofs).chain(examples).collect()
    }
}

fn mount_system(spec: &mut Spec) -> Result<()> {
    let is_needed = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        SYSTEM_SETTINGS.iter().any(|prefix| name.starts_with(prefix))
    };
    let settings = fs::read_dir("/etc")?.flatten().map(|entry| entry.path()).filter(is_needed);
    let system = SYSTEM_FOLDERS.iter().chain(&CERTIFICATES).map(PathBuf::from).chain(settings);
    spec.mounts.extend(system.filter(|path| path.exists()).map(|path| as_it_is(&path, &path)));
    Ok(())
}

fn mount_host_tools(spec: &mut Spec, parts: &Parts, isolated: bool) {
    // Java finds its own files by relative links, so it stays where it is.
    if isolated && !parts.java.starts_with("/usr") {
        spec.mounts.push(Mount::bind(&parts.java, &parts.java));
    }
    if parts.java != Path::new(JAVA) {
        spec.mounts.push(Mount::symlink(JAVA, &parts.java));
    }
    spec.mounts.extend([Mount::bind(&parts.sany, SANY), Mount::bind(&parts.community, COMMUNITY)]);
    spec.mounts.extend(parts.apalache.iter().map(|folder| Mount::bind(folder, APALACHE)));
}

fn as_it_is(source: &Path, target: &Path) -> Mount {
    source.read_link().map_or_else(|_| Mount::bind(source, target), |link| Mount::symlink(target, link))
}

/// Binds the entries of a rootfs folder one by one, so that the sandbox can add its own beside them.
fn mount_rootfs(spec: &mut Spec, source: &Path, target: &Path) -> Result<()> {
    const LEFT_OUT: [&str; 9] =
        ["/dev", "/proc", "/tmp", "/home", "/workspace", "/etc/passwd", "/etc/group", "/etc/hosts", TLAPM];
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let inside = target.join(entry.file_name());
        if inside == Path::new("/opt") || inside == Path::new("/etc") {
            mount_rootfs(spec, &entry.path(), &inside)?;
        } else if !LEFT_OUT.iter().any(|path| inside == Path::new(path)) {
            spec.mounts.push(as_it_is(&entry.path(), &inside));
        }
    }
    Ok(())
}
