//! Asks the checker whether tactics prove goals, within a budget that counts obligations and never time.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::goal::Goal;
use super::proof::{PATIENT_SMT, Proof, Step, Tactic};
use crate::check::{Cancellation, Checker, Code, Limits, Options, Searched, Status};
use crate::suite::{Mode, Task};
use crate::tla::SourceFile;
use crate::tla::template::{BEGIN_PROOF, END_PROOF};

const MAX_TRIES: usize = 120;
/// A failure uses up a prover's whole short budget, so these are what a search costs.
const MAX_FAILURES: usize = 14;
/// tlapm itself has no counter, and can take very long to expand a goal.
const CPU_LIMIT: Duration = Duration::from_secs(15);

pub(crate) struct Prober<'a> {
    checker: &'a Checker,
    task: &'a Task,
    /// The task's module, up to the theorem.
    preamble: &'a str,
    cancellation: &'a Arc<Cancellation>,
    /// By the step's text.
    outcomes: HashMap<String, bool>,
    has_timed_out: bool,
}

pub(crate) struct Try<'a> {
    pub goal: &'a Goal,
    pub tactic: &'a Tactic,
}

impl<'a> Prober<'a> {
    pub(crate) fn new(
        checker: &'a Checker,
        task: &'a Task,
        preamble: &'a str,
        cancellation: &'a Arc<Cancellation>,
    ) -> Self {
        Self { checker, task, preamble, cancellation, outcomes: HashMap::new(), has_timed_out: false }
    }

    pub(crate) fn is_spent(&self) -> bool {
        let failures = self.outcomes.values().filter(|proved| !**proved).count();
        failures >= MAX_FAILURES
            || self.outcomes.len() >= MAX_TRIES
            || self.has_timed_out
            || self.cancellation.is_cancelled()
    }

    pub(crate) fn proves(&mut self, goal: &Goal, tactic: &Tactic) -> bool {
        self.try_together(&[Try { goal, tactic }]);
        self.outcomes.get(&step(goal, tactic, 1)) == Some(&true)
    }

    /// Starts tlapm once for all of `tries`, and remembers how each went.
    pub(crate) fn try_together(&mut self, tries: &[Try]) {
        let mut text = format!("{}\nTHEOREM TRUE\n{BEGIN_PROOF}\n", self.preamble);
        let mut placed = Vec::new();
        for Try { goal, tactic } in tries {
            let key = step(goal, tactic, 1);
            if !self.outcomes.contains_key(&key) {
                let first_line = text.lines().count() + 1;
                text += &step(goal, tactic, placed.len() + 1);
                placed.push((key, first_line..=text.lines().count()));
            }
        }
        if placed.is_empty() || self.is_spent() {
            return;
        }
        let is_patient = tries.iter().any(|one| one.tactic.prover == Some(PATIENT_SMT));
        let report = self.check(format!("{text}<1> QED OBVIOUS\n{END_PROOF}\n====\n"), is_patient);
        self.has_timed_out = report.reasons.iter().any(|reason| reason.code == Code::CheckTimeout);
        for (key, lines) in placed {
            let mut own = report.obligations.iter().filter(|one| lines.contains(&one.line)).peekable();
            let proved = own.peek().is_some() && own.all(|one| one.status == Status::Proved);
            tracing::debug!(task = self.task.id, proved, "baseline tried\n{key}");
            self.outcomes.insert(key, proved);
        }
    }

    /// `text` is checked as a task of its own, so that a step can be tried without the rest of its proof.
    fn check(&self, text: String, is_patient: bool) -> Searched {
        let options = Options {
            limits: Limits { seconds: CPU_LIMIT.as_secs(), cpus: 1, ..Limits::default() },
            short_only: !is_patient,
            cancellation: Some(self.cancellation.clone()),
            ..Options::default()
        };
        let file = SourceFile { module: self.task.file.module.clone(), text };
        match Task::new(&self.task.id, Mode::ProofCompletion, file, self.task.context.clone()) {
            Ok(probe) => self.checker.search(&probe, probe.file.text.as_bytes(), &options, None),
            Err(_) => Searched::default(),
        }
    }
}

fn step(goal: &Goal, tactic: &Tactic, number: usize) -> String {
    let step = Step { assumed: goal.assumed.clone(), claim: goal.claim.clone(), proof: Proof::By(tactic.clone()) };
    step.text(1, number, &[])
}
