//! Packs, hashes, signs, verifies and reproduces runs. docs/bundles.md describes the format.

mod allowance;
mod members;
mod outcome;
mod pack;
pub mod reproduce;
mod signature;
mod verify;

pub use self::members::{EVIDENCE, Ids};
pub use self::outcome::Outcome;
pub use self::pack::{PackOptions, pack};
pub use self::verify::{Verified, verify};
