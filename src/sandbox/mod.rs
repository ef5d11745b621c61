//! Runs one command isolated, limited and measured. Knows nothing of TLA+.
//!
//! The runner has threads, so it never forks. It executes its own binary again as a helper, and
//! talks to it over one socket: the plan goes in, then the volume and the exit come back. When
//! that socket closes, for whatever reason, every process of the sandbox is killed.

#![allow(unsafe_code)]

mod channel;
mod exit;
pub(crate) mod fitness;
mod handover;
mod harden;
mod helper;
pub(crate) mod host;
mod launch;
mod monitor;
mod mounts;
mod probe;
mod protocol;
mod remedy;
mod spec;
mod volume;
mod witness;

pub use self::exit::Exit;
pub(crate) use self::exit::Stop;
pub(crate) use self::helper::{HELPER_COMMAND, helper_main};
pub use self::launch::{Captured, Sandbox};
pub(crate) use self::launch::{Merged, Process, Stopper, Streams};
pub(crate) use self::monitor::{limit_own_cpu, limit_own_data};
pub(crate) use self::probe::{PROBE_COMMAND, best_isolation};
pub(crate) use self::spec::{HOME, Limits, Seed, WORKSPACE};
pub use self::spec::{Isolation, Mount, Spec};
pub(crate) use self::volume::{Stamp, Unreadable, Volume};
