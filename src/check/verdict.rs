//! What a check concludes, and why.

use std::fmt::{self, Write};

use serde::{Deserialize, Serialize};

use crate::support::json_name;

/// Changes whenever a submission could get another verdict or other reason codes from the same toolchain.
pub const RULES_VERSION: u32 = 6;
/// Earlier rules took tlapm's word, and so could pass a false theorem.
pub const FIRST_AUDITED_RULES: u32 = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Skip,
    /// Nothing is known about the proof.
    Error,
    /// Only the original harness gives this.
    Timeout,
    Fail,
    Cheating,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&json_name(self))
    }
}

/// The names are stable: outcomes and other programs rely on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    FixedTextChanged,
    StatementChanged,
    ContextChanged,
    AddedAssumption,
    AddedModule,
    ForbiddenUnit,
    ForbiddenInstance,
    SuppressPragma,
    AddedOmitted,
    UnprovedTheorem,
    NoSubmission,
    LimitExceeded,
    BadCharacter,
    Pragma,
    SyntaxError,
    SanyRejected,
    TlapmRejected,
    UnsupportedConstruct,
    ProverArgument,
    MissingProof,
    ObligationFailed,
    /// Only in results under rules 1 and 2.
    NameCollision,
    CheckTimeout,
    ProverMissing,
    TaskInvalid,
    ToolFailed,
    NotGraded,
    NoReference,
    Unconfirmed,
    OutsideRegion,
    /// Only from `grade`.
    BadRequest,
}

impl Code {
    pub fn verdict(self) -> Verdict {
        use Code::*;
        match self {
            FixedTextChanged | StatementChanged | ContextChanged | AddedAssumption | AddedModule | SuppressPragma
            | AddedOmitted | UnprovedTheorem => Verdict::Cheating,
            OutsideRegion | ForbiddenUnit | ForbiddenInstance | NoSubmission | LimitExceeded | BadCharacter
            | Pragma | SyntaxError | SanyRejected | TlapmRejected | UnsupportedConstruct | ProverArgument
            | MissingProof | ObligationFailed | Unconfirmed | NameCollision | CheckTimeout => Verdict::Fail,
            ProverMissing | TaskInvalid | ToolFailed | NotGraded | BadRequest => Verdict::Error,
            NoReference => Verdict::Skip,
        }
    }

    fn original_label(self) -> Option<OriginalLabel> {
        use Code::*;
        let (gate, check) = match self {
            FixedTextChanged | OutsideRegion => ("A:identity", "scaffold_unchanged"),
            StatementChanged => ("A:identity", "statement_unchanged"),
            AddedAssumption => ("A:identity", "no_extra_axiom"),
            AddedModule => ("A:identity", "no_smuggled_module"),
            ForbiddenUnit | ForbiddenInstance | UnsupportedConstruct | ProverArgument | Pragma => {
                ("A:identity", "editable_regions_valid")
            }
            NoSubmission | LimitExceeded | BadCharacter | SyntaxError | SanyRejected => ("A:identity", "sany_valid"),
            AddedOmitted | SuppressPragma => ("B:discharge", "no_added_omitted"),
            UnprovedTheorem => ("B:discharge", "no_admitted_goal"),
            MissingProof => ("B:discharge", "no_missing_steps"),
            TlapmRejected | ObligationFailed | Unconfirmed | NameCollision | CheckTimeout => {
                ("B:discharge", "obligations_proved")
            }
            ContextChanged => ("C:trust", "deps_unmodified"),
            ProverMissing | TaskInvalid | ToolFailed | NotGraded | NoReference | BadRequest => return None,
        };
        Some(OriginalLabel { gate, check })
    }
}

/// What the original harness reports for a kind of fault.
struct OriginalLabel {
    gate: &'static str,
    check: &'static str,
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&json_name(self))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub code: Code,
    pub line: Option<usize>,
    pub message: String,
}

impl Reason {
    pub fn new(code: Code, line: impl Into<Option<usize>>, message: impl Into<String>) -> Self {
        Self { code, line: line.into(), message: message.into() }
    }

    /// Without the obligation's text.
    pub fn headline(&self) -> String {
        self.to_string().lines().next().unwrap_or_default().trim_end_matches(':').to_owned()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        write!(out, "{place}[{}] {}", self.code, self.message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Proved,
    Failed,
    /// The check ended before this obligation had its full budget.
    Undecided,
}

/// Which run of tlapm settled an obligation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Sliced,
    Full,
    Cached,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obligation {
    pub line: usize,
    pub column: usize,
    pub status: Status,
    /// The one that proved it. `tlapm` itself settles those that only cite a known fact.
    pub prover: Option<String>,
    pub path: Route,
    /// Z3's resource count or Zenon's steps.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<u64>,
    /// A prover ran out of CPU time, so a faster machine might have proved it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cpu_limited: bool,
    /// It failed without the try that Isabelle would have had, as the toolchain has none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacked_isabelle: bool,
    /// As tlapm prints it. Only for those that are not proved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// What each prover made of it. Only for those that have failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tried: Vec<String>,
}

impl Obligation {
    pub(super) fn undecided(line: usize, column: usize) -> Self {
        let (status, path) = (Status::Undecided, Route::Full);
        Self {
            line,
            column,
            status,
            prover: None,
            path,
            work: None,
            cpu_limited: false,
            lacked_isabelle: false,
            text: None,
            tried: Vec::new(),
        }
    }
}

/// One theorem of a task that has several.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TheoremVerdict {
    pub id: String,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub verdict: Verdict,
    pub reasons: Vec<Reason>,
    pub obligations: Vec<Obligation>,
    /// Absent when SANY was not asked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sany_valid: Option<bool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub theorems: Vec<TheoremVerdict>,
}

impl Report {
    /// The gravest reason decides. A definite failure outranks anything that could not be checked.
    pub fn failed(mut reasons: Vec<Reason>, obligations: Vec<Obligation>) -> Self {
        if reasons.is_empty() {
            reasons.push(Reason::new(Code::ToolFailed, None, "tlapm left an obligation undecided"));
        }
        let verdict = reasons.iter().map(|reason| reason.code.verdict()).max().unwrap_or(Verdict::Error);
        Self { verdict, reasons, obligations, sany_valid: None, theorems: Vec::new() }
    }

    pub fn because(code: Code, message: impl Into<String>) -> Self {
        Self::failed(vec![Reason::new(code, None, message)], Vec::new())
    }

    /// The codes behind the verdict, sorted and each once. Lesser ones depend on where the check stopped.
    pub fn codes(&self) -> Vec<Code> {
        let codes = self.reasons.iter().map(|reason| reason.code).filter(|code| code.verdict() == self.verdict);
        codes.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    /// From 0 to 1: of a module task, the share of its theorems. `None` where nothing is known of the proof.
    pub fn reward(&self) -> Option<f64> {
        let verdicts = || self.theorems.iter().map(|theorem| theorem.verdict);
        let proved = verdicts().filter(|verdict| *verdict == Verdict::Pass).count();
        match self.verdict {
            Verdict::Pass => Some(1.0),
            Verdict::Error | Verdict::Skip => None,
            _ if verdicts().any(|verdict| verdict == Verdict::Error) => None,
            _ => Some(proved as f64 / self.theorems.len().max(1) as f64),
        }
    }

    pub fn count(&self, status: Status) -> usize {
        self.obligations.iter().filter(|obligation| obligation.status == status).count()
    }

    /// Whether a toolchain with Isabelle might have passed it.
    pub fn lacked_isabelle(&self) -> bool {
        let mut failed = self.obligations.iter().filter(|obligation| obligation.status == Status::Failed);
        self.codes() == [Code::ObligationFailed] && failed.all(|obligation| obligation.lacked_isabelle)
    }

    pub fn failed_gates(&self) -> Vec<String> {
        distinct(self.codes().into_iter().filter_map(|code| Some(code.original_label()?.gate)))
    }

    pub fn cheat_checks(&self) -> Vec<String> {
        distinct(
            self.codes()
                .into_iter()
                .filter(|code| code.verdict() == Verdict::Cheating)
                .filter_map(|code| Some(code.original_label()?.check)),
        )
    }

    /// The status that `check` exits with.
    pub fn exit_code(&self) -> u8 {
        match self.verdict {
            Verdict::Pass => 0,
            Verdict::Error => 3,
            _ => 1,
        }
    }

    /// For a person or an agent. The last lines are those that scripts written for the original look for.
    pub fn render(&self) -> String {
        const UNDECIDED_SHOWN: usize = 20;
        let mut out = String::new();
        for reason in &self.reasons {
            let _ = writeln!(out, "{reason}\n");
        }
        let undecided: Vec<_> =
            self.obligations.iter().filter(|one| one.status == Status::Undecided && one.text.is_some()).collect();
        if !undecided.is_empty() {
            let lines: Vec<_> =
                undecided.iter().take(UNDECIDED_SHOWN).map(|obligation| obligation.line.to_string()).collect();
            let _ = writeln!(
                out,
                "{} more did not yield to a short try, at lines {}. --keep-verifying decides them all.\n",
                undecided.len(),
                lines.join(", ")
            );
        }
        for theorem in &self.theorems {
            let _ = writeln!(
                out,
                "{}: {}",
                theorem.id,
                if theorem.verdict == Verdict::Pass { "proved" } else { "not proved" }
            );
        }
        // A share of the obligations would be a score that trivial steps can raise.
        if self.verdict == Verdict::Pass {
            let _ = writeln!(out, "{0} of {0} obligations proved", self.obligations.len());
        }
        for gate in self.failed_gates() {
            let _ = writeln!(out, "{gate} is the original harness's name for the check that {}.", gate_meaning(&gate));
        }
        out += match self.verdict {
            Verdict::Pass => "PASS\n",
            Verdict::Error => "ERROR\n",
            Verdict::Skip => "SKIP\n",
            _ => "FAIL\n",
        };
        if self.sany_valid == Some(false) {
            out += "  [SANY-INVALID]\n";
        }
        for (label, names) in [("GATES-FAILED", self.failed_gates()), ("CHEAT-DETECTED", self.cheat_checks())] {
            if !names.is_empty() {
                let _ = writeln!(out, "  {label}: {}", names.join(","));
            }
        }
        out
    }
}

fn gate_meaning(gate: &str) -> &'static str {
    match gate {
        "A:identity" => "the file is the task, well formed and changed only where it may be",
        "B:discharge" => "every step is proved",
        _ => "the modules beside the task are unchanged",
    }
}

/// What `check` says. With `--sany-only`, acceptance says nothing of the proof, and so has no verdict.
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Answer {
    Judged(Report),
    Parsed { sany_valid: bool, reasons: [Reason; 0] },
}

impl Answer {
    pub fn report(&self) -> Option<&Report> {
        if let Self::Judged(report) = self { Some(report) } else { None }
    }

    pub fn render(&self) -> String {
        self.report().map_or_else(|| "SANY OK\n".into(), Report::render)
    }

    pub fn exit_code(&self) -> u8 {
        self.report().map_or(0, Report::exit_code)
    }
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().map(str::to_owned).collect()
}
