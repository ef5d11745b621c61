//! Task + submission → verdict with reasons. One checker serves the grader, the agent and `check`.

mod attempt;
mod cache;
mod canary;
mod checker;
mod confirm;
mod cores;
mod decision;
mod evidence;
mod failure;
pub mod inquiry;
mod intake;
mod isabelle;
mod judge;
mod library;
mod limits;
mod options;
mod outside;
mod prover;
mod proving;
mod reading;
mod refutation;
mod resident;
mod retry;
mod round;
mod rules;
mod sany;
mod smt;
mod standalone;
mod theorems;
mod toolbox;
mod tools;
mod turns;
mod verdict;
mod wrappers;

pub use self::cache::StepCache;
pub use self::canary::TRUTHS;
pub use self::checker::Checker;
pub use self::intake::{finish, screen};
pub use self::judge::Searched;
pub use self::limits::Limits;
pub use self::options::{Listener, Options};
pub use self::prover::{PROVER_COMMAND, prover_main};
pub(crate) use self::reading::Reading;
pub use self::rules::{MAX_SUBMISSION_BYTES, too_large};
pub(crate) use self::sany::module_at_fault;
pub(crate) use self::toolbox::mentioned_line;
pub use self::tools::Cancellation;
pub use self::verdict::{
    Answer, Code, FIRST_AUDITED_RULES, Obligation, RULES_VERSION, Reason, Report, Route, Status, TheoremVerdict,
    Verdict,
};
