//! Where the tools are, on the host and in a sandbox.

use std::path::PathBuf;

/// Where the parts are inside every sandbox, and inside a rootfs.
pub(crate) const TLAPM: &str = "/opt/tlapm";
pub(crate) const STDLIB: &str = "/opt/tlapm/lib/tlapm/stdlib";
pub(crate) const BACKENDS: &str = "/opt/tlapm/lib/tlapm/backends";
pub(crate) const SANY: &str = "/opt/sany/lib/tla2tools.jar";
pub(crate) const COMMUNITY: &str = "/opt/community";
pub(crate) const JAVA: &str = "/opt/java";
pub(crate) const APALACHE: &str = "/opt/apalache";
/// Shared libraries that a rootfs offers to programs built elsewhere.
pub(super) const ROOTFS_LIBRARIES: &str = "/opt/lib";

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
    pub(crate) java: PathBuf,
    pub(crate) apalache: Option<PathBuf>,
}

impl Parts {
    pub fn backends(&self) -> PathBuf {
        self.tlapm.join("lib/tlapm/backends")
    }
}
