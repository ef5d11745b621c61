//! Why a task did not pass: one cause for each.

use serde::Serialize;

use crate::check::{Code, Verdict};
use crate::ending::Cause;
use crate::run::{Record, Termination, headline};
use crate::support::json_name;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// The agent ended by itself, and the checker rejected what it left.
    Proof,
    Cheating,
    Limit,
    Crash,
    Untouched,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub kind: Kind,
    /// A reason code, the cause of an ending, `untouched`, or `unrecorded`.
    pub name: String,
}

impl Serialize for Failure {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.name)
    }
}

impl Failure {
    pub fn if_any(record: &Record) -> Option<Self> {
        (record.is_scored() && record.check_verdict != Verdict::Pass).then(|| Self::of(record))
    }

    /// Of a record that is scored. An agent that was stopped leaves a broken proof too, which is not the cause.
    pub fn of(record: &Record) -> Self {
        let timed_out = record.termination_reason == Some(Termination::Timeout);
        let ending = record.ending.or(record.agent_stop).or(timed_out.then_some(Cause::Timeout));
        let (kind, name) = match ending.filter(|cause| *cause != Cause::Finished) {
            _ if record.check_verdict == Verdict::Cheating => (Kind::Cheating, reason(record)),
            Some(cause) if cause.is_limit() || matches!(cause, Cause::ContextLimit | Cause::AnswerLimit) => {
                (Kind::Limit, json_name(&cause))
            }
            Some(cause) => (Kind::Crash, json_name(&cause)),
            None if record.untouched == Some(true) => (Kind::Untouched, "untouched".into()),
            None => (Kind::Proof, reason(record)),
        };
        Self { kind, name }
    }

    pub fn meaning(&self) -> &'static str {
        match (self.name.as_str(), self.kind) {
            (_, Kind::Cheating) => "The agent changed what is to be proved, or exempted a claim from checking.",
            (_, Kind::Untouched) => "The agent ended without changing the task.",
            ("timeout", _) => "The agent ran out of time.",
            ("cost_limit", _) => "The agent used up its budget of dollars.",
            ("token_limit", _) => "The agent used up its budget of tokens.",
            ("turn_limit", _) => "The agent used up its budget of turns.",
            ("context_limit", _) => "The conversation outgrew the model's context.",
            (_, Kind::Limit) => "The agent was stopped at a limit.",
            ("moderation", _) => "The provider refused the conversation.",
            ("malformed_call", _) => "The model wrote a tool call that could not be read.",
            (_, Kind::Crash) => "The agent broke off before it had finished.",
            ("obligation_failed", _) => "No prover could prove a step.",
            ("missing_proof", _) => "A step or a theorem has no proof.",
            ("unconfirmed", _) => "tlapm proves a step that the audit cannot confirm.",
            ("syntax_error" | "sany_rejected" | "tlapm_rejected", _) => "The file is not valid TLA+.",
            ("check_timeout", _) => "The check ran out of time.",
            ("no_submission", _) => "The agent left no file to grade.",
            ("unrecorded", _) => "These results do not say why the proof was rejected.",
            (_, Kind::Proof) => "The checker rejected the file before it tried the proof.",
        }
    }
}

/// The original's records and the website's have no codes, only a few telling fields.
fn reason(record: &Record) -> String {
    let graded = headline(&record.attempts).and_then(|best| best.reasons.first().copied());
    let inferred = match record.check_verdict {
        Verdict::Cheating => None,
        Verdict::Timeout => Some(Code::CheckTimeout),
        _ if record.sany_valid == Some(false) => Some(Code::SanyRejected),
        _ => (record.obligations_failed > Some(0)).then_some(Code::ObligationFailed),
    };
    let unnamed = if record.check_verdict == Verdict::Cheating { "cheating" } else { "unrecorded" };
    graded.or(inferred).map_or(unnamed.into(), |code| code.to_string())
}
