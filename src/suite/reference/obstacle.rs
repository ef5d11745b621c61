//! Why a human proof cannot stand in a task.

use crate::suite::Mode;

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("there is no source folder beside {0} or beside benchmark")]
    NoSources(Mode),
    #[error("source/{0} is missing")]
    NoSpecification(String),
    #[error("source/{0} has no proof of it, or one with gaps")]
    NoProof(String),
    #[error(
        "the proof rests on {name}, which {module}.tla states with no complete proof. From scratch no theorem is given"
    )]
    UnprovedLemma { name: String, module: String },
    #[error("the proof needs {name} of the library {module}, which a task from scratch leaves out and may not import")]
    Library { name: String, module: String },
    #[error(
        "the proof needs {name}, which rests on the assumptions of the instanced module {module}. A task from scratch leaves it out, and may add no INSTANCE"
    )]
    Conditional { name: String, module: String },
    #[error("the proof needs the instance {0}, which a task from scratch leaves out and may not add")]
    Instance(String),
}
