//! Finds, fetches, imports, exports and fingerprints tlapm, SANY, the provers and the libraries.

pub mod archive;
mod export;
pub mod fetch;
mod installation;
pub mod isabelle;
pub mod loader;
mod locate;
mod parts;
pub mod pins;
mod prover;
mod view;

pub use self::installation::{Identity, Toolchain};
pub use self::locate::{Choice, ensure, fetch_all, find};
pub use self::parts::{APALACHE, BACKENDS, COMMUNITY, JAVA, Parts, SANY, STDLIB, TLAPM};
pub use self::prover::Prover;
