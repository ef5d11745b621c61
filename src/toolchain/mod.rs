//! Finds, fetches, imports, exports and fingerprints tlapm, SANY, the provers and the libraries.

pub(crate) mod archive;
mod export;
pub(crate) mod fetch;
mod installation;
pub(crate) mod isabelle;
pub(crate) mod loader;
mod locate;
mod parts;
pub(crate) mod pins;
mod prover;
mod view;

pub use self::installation::{Identity, Toolchain};
pub use self::locate::{Choice, find};
pub(crate) use self::locate::{ensure, fetch_all};
pub use self::parts::Parts;
pub(crate) use self::parts::{BACKENDS, COMMUNITY, JAVA, SANY, STDLIB, TLAPM};
pub(crate) use self::prover::Prover;
