//! The lines of a journal. Each repeats enough of those before it that the loss of any one loses no task.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::settings::Settings;
use super::spend::Spend;
use crate::agent::Spent;
use crate::check::{Code, Reason, Report, Status, TheoremVerdict, Verdict};
use crate::ending::{Cause, Ending};
use crate::gateway::Usage;
use crate::support::digest::Digest;
use crate::support::excerpt;

/// The flags that a run was last started with, by their long names. They may name paths, and so stay out of bundles.
pub(crate) type Flags = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Slot {
    pub task: String,
    /// From 1.
    pub attempt: usize,
    /// From 0. Later ones are continuations.
    pub round: usize,
    /// From 1. Each `--resume` of a finished run begins another.
    pub pass: u32,
}

#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Entry {
    /// The conditions of every launch that follows.
    Planned {
        settings: Box<Settings>,
        flags: Flags,
    },
    /// Format 1 names no tasks, and means all.
    Began {
        pass: u32,
        tasks: Option<Vec<String>>,
    },
    /// `from` is absent for the untouched task.
    Started {
        slot: Slot,
        from: Option<Digest>,
        conditions: Digest,
        time_limit_secs: Option<f64>,
        memory_limit_bytes: u64,
    },
    /// `draft` is the task file, once it has been changed.
    Progressed {
        slot: Slot,
        so_far: Spent,
        draft: Option<Digest>,
        /// An answer is coming in, whose usage `so_far` lacks.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        amid_answer: bool,
    },
    Checked(Check),
    Ended(Launch),
    /// The file of a launch that was cut short does not pass yet.
    Unproved {
        slot: Slot,
    },
    Graded(Grade),
    /// In a module task, `theorems` is how many go unscored with it.
    LeftOut {
        slot: Slot,
        theorems: usize,
    },
    Finished,
    /// Format 1's word for `Ended`.
    Launched(FormerLaunch),
}

impl Entry {
    /// `None` for what concerns the whole run.
    pub(crate) fn slot(&self) -> Option<&Slot> {
        match self {
            Self::Planned { .. } | Self::Began { .. } | Self::Finished => None,
            Self::Started { slot, .. }
            | Self::Progressed { slot, .. }
            | Self::Checked(Check { slot, .. })
            | Self::Ended(Launch { slot, .. })
            | Self::Unproved { slot }
            | Self::Graded(Grade { slot, .. })
            | Self::LeftOut { slot, .. }
            | Self::Launched(FormerLaunch { slot, .. }) => Some(slot),
        }
    }
}

/// One launch of the agent.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub slot: Slot,
    pub ending: Ending,
    pub status: i32,
    pub submission: Result<Digest, Reason>,
    /// The submission is not the file that it started from.
    pub has_changed: bool,
    /// Its other files, where a continuation may follow.
    pub workspace: Option<Digest>,
    pub usage: Usage,
    /// The agent's own time.
    pub time_secs: f64,
    /// What the provider and the machine wasted besides.
    pub excused_secs: Option<f64>,
    pub refused_requests: u64,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub efforts: BTreeSet<String>,
    pub cpu_secs: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

impl Launch {
    /// What a launch comes to if nothing more is ever heard of it.
    pub(crate) fn unheard_of(slot: Slot, from: Option<Digest>) -> Self {
        Self {
            slot,
            ending: Cause::RunnerKilled.into(),
            status: 128 + libc::SIGKILL,
            submission: submitted(from),
            has_changed: false,
            workspace: None,
            usage: Usage::default(),
            time_secs: 0.0,
            excused_secs: None,
            refused_requests: 0,
            efforts: BTreeSet::new(),
            cpu_secs: None,
            peak_memory_bytes: None,
        }
    }

    pub(crate) fn spent(&self) -> Spent {
        Spent { time_secs: self.time_secs, usage: self.usage }
    }

    /// Not every agent is metered, so an edit counts as payment too.
    pub(crate) fn was_paid(&self) -> bool {
        self.usage.model_requests > 0 || self.has_changed
    }
}

pub(crate) fn submitted(file: Option<Digest>) -> Result<Digest, Reason> {
    file.ok_or_else(|| Reason::new(Code::NoSubmission, None, "the agent left no file"))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct FormerLaunch {
    pub slot: Slot,
    pub termination: String,
    pub ended: Option<Cause>,
    pub status: i32,
    pub submission: Result<Digest, Reason>,
    pub trouble: Option<String>,
    pub usage: Usage,
    pub refused_requests: u64,
    pub time_secs: f64,
    pub cpu_secs: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
}

impl From<FormerLaunch> for Launch {
    fn from(former: FormerLaunch) -> Self {
        let FormerLaunch { slot, status, submission, usage, refused_requests, time_secs, .. } = former;
        let cause = match former.termination.as_str() {
            "OK" => former.ended.unwrap_or(Cause::Finished),
            "TIMEOUT" => Cause::Timeout,
            "INFRA_ERROR" => Cause::Outage,
            "QUOTA_EXHAUSTED" => Cause::Quota,
            _ => Cause::Interrupted,
        };
        // Format 1 has the whole sentence, of which `Ending` writes the start itself.
        let start = format!("{}: ", Ending::from(cause));
        let detail = former.trouble.map(|trouble| trouble.trim_start_matches(&start).to_owned());
        Self {
            ending: Ending { detail, ..cause.into() },
            status,
            has_changed: submission.is_ok(),
            submission,
            usage,
            time_secs,
            refused_requests,
            cpu_secs: former.cpu_secs,
            peak_memory_bytes: former.peak_memory_bytes,
            ..Self::unheard_of(slot, None)
        }
    }
}

/// One call of `check_proof_bin`.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Check {
    pub slot: Slot,
    /// Of the whole attempt so far.
    #[serde(flatten)]
    pub so_far: Spend,
    /// How long the check itself took.
    pub took_secs: Option<f64>,
    pub proof: Digest,
    /// Absent where only SANY was asked, and accepted.
    pub verdict: Option<Verdict>,
    pub reasons: Vec<Code>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub theorems: Vec<TheoremVerdict>,
}

/// A report without the text of its obligations, which stays in the task's folder.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Grade {
    pub slot: Slot,
    /// Absent in format 1, and where the agent left no file.
    pub submission: Option<Digest>,
    pub verdict: Verdict,
    pub reasons: Vec<Code>,
    pub message: String,
    pub failed_gates: Vec<String>,
    pub cheat_checks: Vec<String>,
    pub sany_valid: Option<bool>,
    pub obligations: usize,
    pub obligations_failed: usize,
    pub cpu_limited: bool,
    /// Every step that failed would have gone to Isabelle next.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacked_isabelle: bool,
    pub theorems: Vec<TheoremVerdict>,
    /// How long the grading took.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub took_secs: Option<f64>,
    /// Of a pass to the human proof.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likeness: Option<f64>,
    /// The ids of what is proved, and was among the task's givens.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub free_passes: Vec<String>,
}

impl Grade {
    pub(crate) fn of(slot: Slot, submission: Option<Digest>, report: &Report) -> Self {
        Self {
            slot,
            submission,
            verdict: report.verdict,
            reasons: report.codes(),
            message: gist(report),
            failed_gates: report.failed_gates(),
            cheat_checks: report.cheat_checks(),
            sany_valid: report.sany_valid,
            obligations: report.obligations.len(),
            obligations_failed: report.count(Status::Failed),
            cpu_limited: report.obligations.iter().any(|obligation| obligation.cpu_limited)
                || report.codes().contains(&Code::CheckTimeout),
            lacked_isabelle: report.lacked_isabelle(),
            theorems: report.theorems.clone(),
            took_secs: None,
            likeness: None,
            free_passes: Vec::new(),
        }
    }
}

/// The first line of the gravest reason. Results are published, and the other lines would quote the proof.
pub(crate) fn gist(report: &Report) -> String {
    let reason = report.reasons.first().map(Reason::to_string).unwrap_or_default();
    excerpt(reason.lines().next().unwrap_or_default().trim_end_matches(':'), 600)
}
