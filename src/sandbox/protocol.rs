//! What the runner and the helper say to each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::exit::Exit;
use super::spec::{Isolation, Spec};

/// What the runner sends the helper, along with the command's three streams.
#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub spec: Spec,
    pub isolation: Isolation,
    /// The loopback port on which the runner answers.
    pub gateway_port: Option<u16>,
    /// Stands in for `/` when nothing is mounted.
    pub scratch: Option<PathBuf>,
    pub keep_terminal: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// Comes with the volume and, from a network namespace, the gateway's listener.
    Started,
    Exited(Exit),
    Failed(String),
}
