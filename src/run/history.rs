//! What a journal's entries add up to. Pure.

use std::collections::HashMap;

use super::entry::{Check, Entry, Flags, Grade, Launch, Slot, submitted};
use super::settings::Settings;
use super::trail::{Trail, Version};
use crate::agent::Spent;
use crate::check::{Code, Verdict};
use crate::ending::Cause;
use crate::gateway::Usage;
use crate::support::digest::Digest;

/// Where a round's last launch has got to.
#[derive(Debug, Clone, Default)]
pub(crate) enum State {
    /// It is running, unless its runner was killed.
    Open,
    #[default]
    Ended,
    Unproved,
    Graded(Box<Grade>),
    LeftOut {
        pass: u32,
        theorems: usize,
    },
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Round {
    /// All but the last were cut short.
    pub launches: Vec<Launch>,
    pub state: State,
    /// How many the agent asked for.
    pub checks: u64,
    pub checking_secs: Option<f64>,
    pub last_check: Option<Box<Check>>,
    pub trail: Trail,
}

/// An attempt's rounds.
pub(crate) type Attempt = Vec<Round>;

#[derive(Debug, Clone, Default)]
pub(crate) struct TaskHistory {
    pub attempts: Vec<Attempt>,
    /// The latest pass that it was a part of.
    offered_pass: u32,
    /// The latest pass in which something was done for it.
    pub used_pass: u32,
}

#[derive(Clone)]
pub(crate) struct Plan {
    pub settings: Settings,
    pub flags: Flags,
}

/// A round's last launch, with its grade.
pub(crate) struct Scored<'a> {
    pub launch: &'a Launch,
    pub grade: &'a Grade,
}

#[derive(Default)]
pub(crate) struct History {
    tasks: HashMap<String, TaskHistory>,
    /// Absent in format 1.
    pub plan: Option<Plan>,
    pub pass: u32,
    /// The last pass was seen to its end, bundle and all.
    pub has_finished: bool,
}

/// Of those that are known.
pub(crate) fn total(amounts: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    amounts.into_iter().flatten().reduce(|sum, more| sum + more)
}

impl Round {
    pub(crate) fn scored(&self) -> Option<Scored<'_>> {
        match &self.state {
            State::Graded(grade) => self.launches.last().map(|launch| Scored { launch, grade }),
            _ => None,
        }
    }

    fn open_launch(&mut self) -> Option<&mut Launch> {
        self.launches.last_mut().filter(|_| matches!(self.state, State::Open))
    }

    fn begin(&mut self, launch: Launch) {
        self.launches.push(launch);
        self.state = State::Open;
    }

    fn progress(&mut self, slot: Slot, so_far: Spent, draft: Option<Digest>, amid_answer: bool) {
        if self.open_launch().is_none() {
            self.begin(Launch::unheard_of(slot, None));
        }
        let launch = self.launches.len() - 1;
        let open = &mut self.launches[launch];
        (open.usage, open.time_secs) = (so_far.usage, so_far.time_secs);
        self.trail.settle(launch, so_far.usage);
        if let Some(file) = draft {
            (open.submission, open.has_changed) = (Ok(file), true);
            self.trail.add_version(Version { file, launch, so_far, amid_answer });
        }
    }

    fn check(&mut self, check: Check) {
        self.checks += 1;
        self.checking_secs = total([self.checking_secs, check.took_secs]);
        self.trail.add_check(&check);
        self.last_check = Some(Box::new(check));
    }

    fn end(&mut self, launch: Launch) {
        self.trail.settle(self.launches.len().saturating_sub(1), launch.usage);
        match self.open_launch() {
            Some(open) => *open = launch,
            None => self.launches.push(launch),
        }
        self.state = State::Ended;
    }

    fn grade(&mut self, grade: Grade) {
        // The line on its end is lost.
        if let Some(open) = self.open_launch() {
            (open.ending, open.status, open.submission) = (Cause::Finished.into(), 0, submitted(grade.submission));
        }
        let Some(last) = self.launches.last() else { return };
        if last.ending.is_the_models() || grade.verdict == Verdict::Pass || grade.submission.is_some() {
            self.state = State::Graded(Box::new(grade));
        } else if grade.reasons == [Code::NotGraded] {
            // Format 1's way to leave a task out.
            self.state = State::LeftOut { pass: grade.slot.pass, theorems: grade.theorems.len() };
        }
    }
}

impl TaskHistory {
    pub(crate) fn pass(&self) -> u32 {
        self.offered_pass.max(self.used_pass).max(1)
    }

    pub(crate) fn round(&self, slot: &Slot) -> Option<&Round> {
        self.attempts.get(slot.attempt.checked_sub(1)?)?.get(slot.round)
    }

    pub(crate) fn rounds(&self) -> impl Iterator<Item = &Round> + Clone {
        self.attempts.iter().flatten()
    }

    pub(crate) fn launches(&self) -> impl Iterator<Item = &Launch> + Clone {
        self.rounds().flat_map(|round| &round.launches)
    }

    pub(crate) fn launches_of(&self, attempt: usize) -> impl Iterator<Item = &Launch> {
        self.launches().filter(move |launch| launch.slot.attempt == attempt)
    }

    /// The attempts that are in the score.
    pub(crate) fn counted(&self) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(|rounds| rounds[0].scored().is_some())
    }

    pub(crate) fn has_verdict(&self, verdict: Verdict) -> bool {
        self.rounds().filter_map(Round::scored).any(|scored| scored.grade.verdict == verdict)
    }
}

impl History {
    pub(crate) fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Planned { settings, flags } => self.replan(*settings, flags),
            Entry::Began { pass, tasks } => self.begin(pass, tasks),
            Entry::Started { slot, from, .. } => {
                self.has_finished = false;
                self.round(&slot).begin(Launch::unheard_of(slot.clone(), from));
            }
            Entry::Progressed { slot, so_far, draft, amid_answer } => {
                self.round(&slot).progress(slot.clone(), so_far, draft, amid_answer)
            }
            Entry::Checked(check) => self.round(&check.slot).check(check),
            Entry::Ended(launch) => self.round(&launch.slot).end(launch),
            Entry::Launched(former) => {
                self.has_finished = false;
                self.round(&former.slot).end(former.into());
            }
            Entry::Unproved { slot } => self.round(&slot).state = State::Unproved,
            Entry::Graded(grade) => self.round(&grade.slot).grade(grade),
            Entry::LeftOut { slot, theorems } => self.round(&slot).state = State::LeftOut { pass: slot.pass, theorems },
            Entry::Finished => {
                self.has_finished = true;
                // Format 1 offered each pass to all tasks, selected or not.
                self.tasks.values_mut().for_each(|task| task.offered_pass = 0);
            }
        }
    }

    fn replan(&mut self, settings: Settings, flags: Flags) {
        // Only submissions are graded again under new rules.
        if self.plan.as_ref().is_some_and(|earlier| earlier.settings.rules != settings.rules) {
            let rounds = self.tasks.values_mut().flat_map(|task| task.attempts.iter_mut().flatten());
            rounds.for_each(|round| round.trail.forget_checks());
        }
        self.plan = Some(Plan { settings, flags });
    }

    fn begin(&mut self, pass: u32, tasks: Option<Vec<String>>) {
        (self.pass, self.has_finished) = (self.pass.max(pass), false);
        for id in tasks.unwrap_or_else(|| self.tasks.keys().cloned().collect()) {
            self.tasks.entry(id).and_modify(|task| task.offered_pass = pass);
        }
    }

    fn round(&mut self, slot: &Slot) -> &mut Round {
        fn at<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
            let index = index.min(items.len());
            items.extend((index == items.len()).then(T::default));
            &mut items[index]
        }
        self.pass = self.pass.max(slot.pass);
        let task = self.tasks.entry(slot.task.clone()).or_default();
        task.used_pass = task.used_pass.max(slot.pass);
        at(at(&mut task.attempts, slot.attempt.saturating_sub(1)), slot.round)
    }

    pub(crate) fn task(&self, id: &str) -> &TaskHistory {
        static UNTOUCHED: TaskHistory = TaskHistory { attempts: Vec::new(), offered_pass: 0, used_pass: 0 };
        self.tasks.get(id).unwrap_or(&UNTOUCHED)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Whether any agent has got somewhere.
    pub(crate) fn holds_results(&self) -> bool {
        let mut launches = self.tasks.values().flat_map(TaskHistory::launches);
        launches.any(|launch| launch.was_paid() || launch.ending.is_the_models())
    }

    /// Until then, there is nothing that other conditions could be mixed with.
    pub(crate) fn holds_work(&self) -> bool {
        let is_open = |round: &Round| matches!(round.state, State::Open);
        self.holds_results() || self.tasks.values().flat_map(TaskHistory::rounds).any(is_open)
    }

    /// Of every launch, whatever became of it.
    pub(crate) fn usage(&self) -> Usage {
        self.tasks.values().flat_map(TaskHistory::launches).map(|launch| launch.usage).sum()
    }
}

impl FromIterator<Entry> for History {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut history = Self::default();
        entries.into_iter().for_each(|entry| history.apply(entry));
        history
    }
}
