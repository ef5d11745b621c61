//! Where the tools are, on the host and in a sandbox.

use std::path::PathBuf;

/// Where the parts are inside every sandbox, and inside a rootfs.
pub const TLAPM: &str = "/opt/tlapm";
pub const STDLIB: &str = "/opt/tlapm/lib/tlapm/stdlib";
pub const BACKENDS: &str = "/opt/tlapm/lib/tlapm/backends";
pub const SANY: &str = "/opt/sany/lib/tla2tools.jar";
pub const COMMUNITY: &str = "/opt/community";
pub const JAVA: &str = "/opt/java";
pub const APALACHE: &str = "/opt/apalache";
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
    pub java: PathBuf,
    pub apalache: Option<PathBuf>,
}

impl Parts {
    pub fn backends(&self) -> PathBuf {
        self.tlapm.join("lib/tlapm/backends")
    }
}
