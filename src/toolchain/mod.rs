//! Finds, fetches, imports, exports and fingerprints tlapm, SANY, the provers and the libraries.

pub mod archive;
mod export;
pub mod fetch;
mod locate;
pub mod pins;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::locate::{Choice, ensure, find};
use crate::sandbox::{Mount, Sandbox, Spec};
use crate::support::digest::Digest;
use crate::support::files::{cache_dir, read_json, write_json};

/// Where the parts are inside every sandbox, and inside a rootfs.
pub const TLAPM: &str = "/opt/tlapm";
pub const STDLIB: &str = "/opt/tlapm/lib/tlapm/stdlib";
pub const BACKENDS: &str = "/opt/tlapm/lib/tlapm/backends";
pub const SANY: &str = "/opt/sany/lib/tla2tools.jar";
pub const COMMUNITY: &str = "/opt/community";
pub const JAVA: &str = "/opt/java";
pub const APALACHE: &str = "/opt/apalache";
/// Shared libraries that a rootfs offers to programs built elsewhere.
const ROOTFS_LIBRARIES: &str = "/opt/lib";

/// Each prover that tlapm can call, by the name of its executable.
pub const PROVERS: [&str; 10] =
    ["z3", "zenon", "ls4", "isabelle", "cvc4", "veriT", "yices", "zipperposition", "SPASS", "eprover"];

const SYSTEM_FOLDERS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// The prefixes of what programs need from `/etc`. The rest of it may hold secrets.
const SYSTEM_SETTINGS: [&str; 7] =
    ["ld.so.", "alternatives", "java", "crypto-policies", "terminfo", "os-release", "ca-certificates"];
const CERTIFICATES: [&str; 3] = ["/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust"];

/// What a toolchain is made of, as paths on the host.
#[derive(Debug, Clone)]
pub struct Parts {
    /// With a rootfs, nothing of the host is visible. Without, the host's system folders are.
    pub rootfs: Option<PathBuf>,
    /// Holds `bin/tlapm` and `lib/tlapm`.
    pub tlapm: PathBuf,
    pub stdlib: PathBuf,
    pub sany: PathBuf,
    pub community: PathBuf,
    pub java: PathBuf,
    pub apalache: Option<PathBuf>,
}

/// What results record about a toolchain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// Covers everything that judges a proof, and nothing that merely runs it, such as Java.
    pub digest: Digest,
    pub provers: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Toolchain {
    pub parts: Parts,
    pub identity: Identity,
    /// Changes with any file or path of this installation. Keys what is derived from it.
    pub installation: Digest,
}

impl Toolchain {
    pub fn open(parts: Parts) -> Result<Self> {
        let binary = parts.tlapm.join("bin/tlapm");
        let backends = parts.tlapm.join("lib/tlapm/backends");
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
        let remembered = derived_folder(installation)?.join("identity.json");
        let identity = read_json(&remembered).or_else(|_| -> Result<Identity> {
            let digests = judges
                .iter()
                .map(|(name, path)| Ok((*name, Digest::of_tree(&path.canonicalize()?)?)))
                .collect::<Result<BTreeMap<_, _>>>()?;
            let is_installed = |name: &str| {
                if name == "isabelle" {
                    backends.join("Isabelle/bin").join(name)
                } else {
                    backends.join("bin").join(name)
                }
                .exists()
            };
            let provers = PROVERS.into_iter().filter(|name| is_installed(name)).map(str::to_owned).collect();
            let identity = Identity { digest: Digest::of_json(&digests), provers };
            write_json(&remembered, &identity)?;
            Ok(identity)
        })?;
        Ok(Self { parts, identity, installation })
    }

    /// Where things worked out from this installation are kept.
    pub fn derived_folder(&self) -> Result<PathBuf> {
        derived_folder(self.installation)
    }

    /// Forgets the digest and all else that was worked out, and opens the toolchain afresh.
    pub fn refreshed(self) -> Result<Self> {
        fs::remove_dir_all(self.derived_folder()?)?;
        Self::open(self.parts)
    }

    pub fn has_prover(&self, name: &str) -> bool {
        self.identity.provers.iter().any(|prover| prover == name)
    }

    /// The file of a library module, searched for in tlapm's order.
    pub fn library(&self, module: &str) -> Option<PathBuf> {
        let candidates = [&self.parts.community, &self.parts.stdlib].map(|folder| folder.join(format!("{module}.tla")));
        candidates.into_iter().find(|path| path.is_file())
    }

    /// The file system and environment in which the toolchain's programs run.
    pub fn spec(&self, sandbox: &Sandbox) -> Result<Spec> {
        let mut spec = Spec::default();
        let folders = [TLAPM, JAVA, APALACHE].map(|tool| sandbox.path(&format!("{tool}/bin")));
        spec.set_env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", folders.join(":")));
        match &self.parts.rootfs {
            Some(root) => {
                ensure!(
                    sandbox.is_isolated(),
                    "--no-container cannot use a rootfs; give --toolchain a host installation"
                );
                mount_rootfs(&mut spec, root, Path::new("/"))?;
                spec.set_env("LD_LIBRARY_PATH", ROOTFS_LIBRARIES);
            }
            None => self.mount_host(&mut spec, sandbox.is_isolated())?,
        }
        Ok(spec)
    }

    fn mount_host(&self, spec: &mut Spec, isolated: bool) -> Result<()> {
        let parts = &self.parts;
        if isolated {
            let is_needed = |path: &PathBuf| {
                path.file_name()
                    .is_some_and(|name| SYSTEM_SETTINGS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)))
            };
            let settings = fs::read_dir("/etc")?.flatten().map(|entry| entry.path()).filter(is_needed);
            let system = SYSTEM_FOLDERS.iter().chain(&CERTIFICATES).map(PathBuf::from).chain(settings);
            spec.mounts.extend(system.filter(|path| path.exists()).map(|path| as_it_is(&path, &path)));
            // Java finds its own files by relative links, so it stays where it is.
            if !parts.java.starts_with("/usr") {
                spec.mounts.push(Mount::bind(&parts.java, &parts.java));
            }
        }
        if parts.java != Path::new(JAVA) {
            spec.mounts.push(Mount::symlink(JAVA, &parts.java));
        }
        spec.mounts.extend([
            Mount::bind(parts.tlapm.join("bin/tlapm"), format!("{TLAPM}/bin/tlapm")),
            Mount::bind(parts.tlapm.join("lib/tlapm/backends"), BACKENDS),
            Mount::bind(&parts.stdlib, STDLIB),
            Mount::bind(&parts.sany, SANY),
            Mount::bind(&parts.community, COMMUNITY),
        ]);
        spec.mounts.extend(parts.apalache.iter().map(|folder| Mount::bind(folder, APALACHE)));
        Ok(())
    }
}

fn derived_folder(installation: Digest) -> Result<PathBuf> {
    Ok(cache_dir()?.join("derived").join(installation.short()))
}

fn as_it_is(source: &Path, target: &Path) -> Mount {
    source.read_link().map_or_else(|_| Mount::bind(source, target), |link| Mount::symlink(target, link))
}

/// Binds the entries of a rootfs folder one by one, so that the sandbox can add its own beside them.
fn mount_rootfs(spec: &mut Spec, source: &Path, target: &Path) -> Result<()> {
    const MADE_BY_THE_SANDBOX: [&str; 8] =
        ["/dev", "/proc", "/tmp", "/home", "/workspace", "/etc/passwd", "/etc/group", "/etc/hosts"];
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let inside = target.join(entry.file_name());
        if inside == Path::new("/opt") || inside == Path::new("/etc") {
            mount_rootfs(spec, &entry.path(), &inside)?;
        } else if !MADE_BY_THE_SANDBOX.iter().any(|path| inside == Path::new(path)) {
            spec.mounts.push(as_it_is(&entry.path(), &inside));
        }
    }
    Ok(())
}
