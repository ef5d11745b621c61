//! Runs the audit, and puts its questions to the provers.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::ops::Range;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

use super::attempt::Attempt;
use super::cache::StepCache;
use super::prover::{Budget, Seconds, Z3_RESOURCE_UNIT};
use super::round::{Ran, run_tlapm};
use super::sany::stopped;
use super::tools::{Ended, Tools};
use super::verdict::{Code, Reason};
use crate::audit::{self, Doubt, Effort, Failure, Parts, Problem, Question, Record, Statement, Subject};
use crate::tla::SourceFile;
use crate::tla::syntax::{Module, Node};
use crate::toolchain::Prover;

/// tlapm reads a module in more than linear time.
const THEOREMS_PER_MODULE: usize = 50;
/// tlapm's default limits.
const DEFAULT_SECONDS: Seconds = Seconds { smt: 5, zenon: 10, other: 30 };

/// The audit has found nothing to doubt.
pub struct Confirmed(());

pub struct Audit<'a> {
    pub tools: &'a Tools<'a>,
    pub main: &'a Module,
    pub context: &'a [&'a Module],
    pub is_submitted: &'a (dyn Fn(Node) -> bool + Sync),
    pub helpers: &'a [Range<usize>],
    pub parts: Parts,
    pub keep_going: bool,
}

impl Audit<'_> {
    /// Takes from `attempt` the proof of every step that is in doubt.
    pub fn confirm(&self, attempt: &mut Attempt, cache: &StepCache) -> Result<Option<Confirmed>, Reason> {
        let before = self.tools.cpu_used();
        let doubts = self.doubts(attempt)?;
        attempt.settle(&doubts, self.tools.cpu_used().saturating_sub(before), cache);
        Ok(doubts.is_empty().then_some(Confirmed(())))
    }

    pub fn doubts(&self, attempt: &Attempt) -> Result<Vec<Doubt>, Reason> {
        let (proved, exempt, exempt_units) = (&attempt.records(), &attempt.exempt(), &attempt.exempt_units());
        let audited = audit::on_a_deep_stack(|| {
            let before = self.tools.cpu_used();
            let Self { main, context, is_submitted, helpers, parts, keep_going, .. } = *self;
            let subject =
                Subject { main, context, is_submitted, helpers, proved, exempt, exempt_units, parts, keep_going };
            let doubts = audit::audit(&subject, &mut |questions, effort| self.answer(questions, effort));
            let own = clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default();
            let provers = self.tools.cpu_used() - before;
            tracing::debug!("CPU time: tlapm {before:.3?}, the audit {own:.3?}, its provers {provers:.3?}");
            doubts
        });
        match audited {
            Ok(Ok(Ok(doubts))) => Ok(doubts),
            Ok(Ok(Err(Failure::Provers(reason)))) => Err(reason),
            Ok(Ok(Err(Failure::Unreadable { line, why }))) => {
                Err(Reason::new(Code::Unconfirmed, line, format!("the audit cannot follow this step: {why}")))
            }
            Ok(Err(_)) => {
                Err(Reason::new(Code::Unconfirmed, None, "the audit cannot follow this proof; write it more plainly"))
            }
            Err(error) => Err(Reason::new(Code::ToolFailed, None, format!("cannot start the audit: {error}"))),
        }
    }

    fn answer(&self, questions: &[Question], effort: Effort) -> Result<Vec<bool>, Reason> {
        let (mut temporal, mut first_order) = (Vec::new(), Vec::new());
        for question in questions {
            match &question.problem {
                Problem::Temporal(clauses) => temporal.push(clauses.as_str()),
                Problem::FirstOrder(statement) => {
                    first_order.push(Theorem { statement, hint: question.hint, glance: question.glance })
                }
            }
        }
        let mut temporal = self.refute(&temporal, effort)?.into_iter();
        let batches: Vec<_> = first_order.chunks(THEOREMS_PER_MODULE).collect();
        let proved = self.tools.cores.map(&batches, |_, theorems| self.prove(theorems, effort));
        let mut first_order = proved.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten();
        let answer = |question: &Question| match question.problem {
            Problem::Temporal(_) => temporal.next() == Some(true),
            Problem::FirstOrder(_) => first_order.next() == Some(true),
        };
        Ok(questions.iter().map(answer).collect())
    }

    fn refute(&self, problems: &[&str], effort: Effort) -> Result<Vec<bool>, Reason> {
        if problems.is_empty() {
            return Ok(Vec::new());
        }
        let budget = if effort == Effort::Full { Budget::Full(DEFAULT_SECONDS) } else { Budget::Short };
        let failed = |why: String| Reason::new(Code::ToolFailed, None, format!("cannot run ls4: {why}"));
        let Ended { printed: calls, exit } =
            self.tools.ls4(problems, budget).map_err(|error| failed(format!("{error:#}")))?;
        if let Some(reason) = stopped("ls4", &exit).or(calls.iter().find_map(|call| call.fault.clone().map(failed))) {
            return Err(reason);
        }
        if calls.len() != problems.len() {
            return Err(failed(format!("it ended with status {}", exit.status)));
        }
        Ok(calls.iter().map(|call| call.proved).collect())
    }

    fn prove(&self, theorems: &[Theorem], effort: Effort) -> Result<Vec<bool>, Reason> {
        let mut text = "---- MODULE Audit ----\nEXTENDS Integers, Reals, Sequences, TLC\n".to_owned();
        let definitions: BTreeSet<&String> =
            theorems.iter().flat_map(|theorem| &theorem.statement.definitions).collect();
        definitions.iter().for_each(|definition| _ = writeln!(text, "{definition}"));
        let pragmas: Vec<String> = theorems.iter().map(|theorem| theorem.pragma(effort)).collect();
        let distinct = Vec::from_iter(pragmas.iter().collect::<BTreeSet<_>>());
        distinct
            .iter()
            .enumerate()
            .for_each(|(number, pragma)| _ = writeln!(text, "Try{number} == TRUE (*{{ {pragma} }}*)"));
        // A step that cited its prover would have a second obligation for that.
        let (mut line, mut lines) = (text.lines().count(), vec![0; theorems.len()]);
        for (number, pragma) in distinct.iter().enumerate() {
            let _ = writeln!(text, "USE Try{number}");
            line += 1;
            for position in (0..theorems.len()).filter(|position| pragmas[*position] == **pragma) {
                // tlapm carries every earlier theorem through each obligation, and forgets the steps of their proofs.
                let _ =
                    writeln!(text, "THEOREM TRUE <1> {} OBVIOUS <1> QED OMITTED", theorems[position].statement.text);
                line += 1;
                lines[position] = line;
            }
        }
        tracing::trace!("{text}");
        let seconds = theorems.iter().map(Theorem::seconds).max().unwrap_or(DEFAULT_SECONDS);
        let budget = if effort == Effort::Full { Budget::Full(seconds) } else { Budget::Short };
        let Ran { trace, cut_short, .. } =
            run_tlapm(self.tools, &[SourceFile::new("Audit", text + "====\n")], budget, 0)?;
        match cut_short {
            // One theorem that tlapm cannot encode must not cost the others their proofs.
            Some(reason) if reason.code == Code::TlapmRejected && theorems.len() > 1 => {
                let (first, second) = theorems.split_at(theorems.len() / 2);
                Ok([self.prove(first, effort)?, self.prove(second, effort)?].concat())
            }
            Some(reason) if reason.code == Code::TlapmRejected => {
                tracing::debug!("{reason}");
                Ok(vec![false])
            }
            Some(reason) => Err(reason),
            None => {
                let is_proved = |line: usize| {
                    let own = || {
                        trace
                            .obligations
                            .values()
                            .filter(|traced| traced.place.line == line)
                            .map(|traced| traced.proof())
                    };
                    own().all(|proof| proof.is_some()) && own().flatten().any(|proof| proof.prover().is_some())
                };
                Ok(lines.into_iter().map(is_proved).collect())
            }
        }
    }
}

struct Theorem<'a> {
    statement: &'a Statement,
    hint: Option<&'a Record>,
    glance: u64,
}

impl Theorem<'_> {
    /// The prover that proved the step comes first.
    fn pragma(&self, effort: Effort) -> String {
        let by = |prover: Prover| format!("by (prover:\"{}\")", prover.method());
        let others = match effort {
            Effort::Glance => {
                let units = self.glance.next_power_of_two() as f64 / Z3_RESOURCE_UNIT as f64;
                return format!("by (prover:\"{}\"; timeout:\"r{units:.6}\")", Prover::Z3.method());
            }
            _ if self.has_a_large_numeral() => return by(Prover::Z3),
            Effort::Short => &Prover::DEFAULT_ORDER[..2],
            Effort::Full => &Prover::DEFAULT_ORDER[..],
        };
        let own = self.hint.and_then(|hint| match (hint.prover?, &hint.tactic) {
            (prover @ Prover::Isabelle, Some(tactic)) => {
                Some(format!("by (prover:\"{}\"; tactic:\"{tactic}\")", prover.method()))
            }
            (prover, _) => Some(by(prover)),
        });
        let others = others.iter().map(|prover| by(*prover)).filter(|other| Some(other) != own.as_ref());
        own.iter().cloned().chain(others).collect::<Vec<_>>().join(" ")
    }

    /// For Zenon and Isabelle tlapm writes numerals in unary, in quadratic time.
    fn has_a_large_numeral(&self) -> bool {
        let mut words = self.statement.text.split(|c: char| !c.is_ascii_alphanumeric());
        words.any(|word| word.len() > 4 && word.bytes().all(|digit| digit.is_ascii_digit()))
    }

    /// No less than the step itself had, or took.
    fn seconds(&self) -> Seconds {
        let mut seconds = DEFAULT_SECONDS;
        if let Some(Record { prover: Some(prover), seconds: had, work, .. }) = self.hint {
            let took = work.zip(prover.work_per_second()).map(|(work, rate)| (2 * work).div_ceil(rate) as u32);
            let limit = seconds.of(Some(*prover));
            *limit = had.max(&took).unwrap_or(0).max(*limit);
        }
        seconds
    }
}
