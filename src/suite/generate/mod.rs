//! Makes tasks from specifications with proofs. The same specifications give the same bytes.

mod derive;
mod includes;
mod layers;
mod libraries;
mod modules;
mod needs;
mod output;
mod owned;
mod sources;
mod targets;
mod tasks;

pub(super) use self::derive::derive;
pub use self::output::Output;
pub(super) use self::sources::Parsed;
pub use self::sources::{Source, Specification};
pub use self::targets::Options;
pub use self::tasks::{Dropped, Harvest, Posed, Tasks};
