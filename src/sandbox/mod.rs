//! Runs one command isolated, limited and measured. Knows nothing of TLA+.
//!
//! The runner has threads, so it never forks. It executes its own binary again as a helper, and
//! talks to it over one socket: the plan goes in, then the volume and the exit come back. When
//! that socket closes, for whatever reason, every process of the sandbox is killed.

#![allow(unsafe_code)]

mod channel;
mod exit;
pub mod fitness;
mod handover;
mod harden;
mod helper;
pub mod host;
mod launch;
mod monitor;
mod mounts;
mod probe;
mod protocol;
mod remedy;
mod spec;
mod volume;
mod witness;

pub use self::exit::{Exit, Stop};
pub use self::helper::{HELPER_COMMAND, helper_main};
pub use self::launch::{Captured, Merged, Process, Sandbox, Stopper, Streams};
pub use self::monitor::{limit_own_cpu, limit_own_data};
pub use self::probe::{PROBE_COMMAND, best_isolation};
pub use self::spec::{HOME, Isolation, Limits, Mount, Seed, Spec, WORKSPACE};
pub use self::volume::{Stamp, Unreadable, Volume};
