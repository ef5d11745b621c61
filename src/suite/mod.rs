//! Tasks: where suites come from, and how tasks are listed, chosen, loaded and hashed.

mod catalogue;
mod entry;
pub mod find;
pub mod generate;
mod git;
pub mod index;
mod libraries;
pub mod likeness;
mod manifest;
mod mode;
mod open;
pub mod problem_sets;
pub mod reference;
mod select;
pub mod source;
mod task;
mod unlisted;
mod variant;

pub use self::catalogue::Suite;
pub use self::entry::{Entry, module_of, stem_of};
pub use self::libraries::PROOF_LIBRARIES;
pub use self::mode::Mode;
pub use self::select::{Sample, Selection};
pub use self::task::{OwnModule, Task, input_hash};
pub use self::unlisted::imported_files;
pub use self::variant::Variant;
