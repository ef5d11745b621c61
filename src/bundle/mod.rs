//! Packs, hashes, signs, verifies and reproduces runs. docs/bundles.md describes the format.

mod allowance;
mod members;
mod outcome;
mod pack;
pub(crate) mod reproduce;
mod signature;
mod verify;

pub(crate) use self::members::EVIDENCE;
pub(crate) use self::outcome::Outcome;
pub(crate) use self::pack::{PackOptions, pack};
pub(crate) use self::verify::verify;
