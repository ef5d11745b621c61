//! From a task's history and the run's policy to what is done next. Pure.

use std::time::Duration;

use super::entry::{Launch, Slot};
use super::history::{History, Round, State, TaskHistory};
use super::policy::{Policy, charged};
use super::settings::Settings;
use super::spend::Spend;
use crate::check::{Code, Verdict};
use crate::ending::Cause;
use crate::support::digest::Digest;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Step {
    pub slot: Slot,
    pub action: Action,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Action {
    /// Ends a launch whose runner was killed, with what it was last known to have.
    Recover,
    Launch {
        after: Duration,
    },
    Grade,
    /// Sees whether the proof was finished before its launch was cut short.
    Salvage,
    LeaveOut,
}

/// What a launch begins with.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Start {
    pub file: Option<Digest>,
    pub workspace: Option<Digest>,
    pub time_used: Duration,
}

/// `None` once the task has all that it is due in its pass.
pub(crate) fn next_step(id: &str, task: &TaskHistory, policy: &Policy) -> Option<Step> {
    let pass = task.pass();
    let step = |attempt, round, action| Some(Step { slot: Slot { task: id.to_owned(), attempt, round, pass }, action });
    let fresh = Action::Launch { after: Duration::ZERO };
    let has_passed = task.has_verdict(Verdict::Pass);
    for (attempt, rounds) in (1..).zip(&task.attempts) {
        for (number, round) in rounds.iter().enumerate() {
            let is_still_wanted = if number == 0 { task.counted().count() < policy.attempts } else { !has_passed };
            if let Some(action) = within(round, pass, is_still_wanted, policy) {
                return step(attempt, number, action);
            }
        }
        let last_grade = rounds.last().and_then(Round::scored).map(|scored| scored.grade);
        let has_just_failed = last_grade.is_some_and(|grade| grade.verdict >= Verdict::Fail && grade.slot.pass == pass);
        let has_budget_left =
            || Spend::from(charged(task.launches_of(attempt), policy)).uses_up(&policy.budget).is_none();
        if has_just_failed && rounds.len() <= policy.continuations && has_budget_left() {
            return step(attempt, rounds.len(), fresh);
        }
    }
    let is_due_a_retry = !has_passed && task.used_pass < pass;
    let is_due_another = task.attempts.len() < policy.attempts || is_due_a_retry;
    step(task.attempts.len() + 1, 0, fresh).filter(|_| is_due_another && !task.has_verdict(Verdict::Skip))
}

pub(crate) fn has_finished(history: &History, settings: &Settings) -> bool {
    history.has_finished && is_complete(history, settings)
}

pub(crate) fn is_complete(history: &History, settings: &Settings) -> bool {
    let policy = Policy::of(settings);
    settings.own_tasks().iter().all(|task| next_step(&task.id, history.task(&task.id), &policy).is_none())
}

/// What a round still needs. One that was left out is taken up again in a later pass, if `is_still_wanted`.
fn within(round: &Round, pass: u32, is_still_wanted: bool, policy: &Policy) -> Option<Action> {
    let at_once = Action::Launch { after: Duration::ZERO };
    let Some(last) = round.launches.last() else { return Some(at_once) };
    match &round.state {
        State::Open => Some(Action::Recover),
        // A submission that the tools failed on is graded again, not paid for again.
        State::Graded(grade) => {
            (grade.reasons == [Code::ToolFailed] && grade.slot.pass < pass).then_some(Action::Grade)
        }
        State::LeftOut { pass: earlier, .. } => (*earlier < pass && is_still_wanted).then_some(at_once),
        _ if last.ending.is_the_models() => Some(Action::Grade),
        State::Ended if policy.goes_on && last.has_changed && last.submission.is_ok() => Some(Action::Salvage),
        State::Ended | State::Unproved => Some(after_trouble(round, last, pass, policy)),
    }
}

fn after_trouble(round: &Round, last: &Launch, pass: u32, policy: &Policy) -> Action {
    let troubles = count(round, pass, Cause::may_pass);
    if troubles > policy.retries {
        return Action::LeaveOut;
    }
    let after = match last.ending.renewal() {
        Some(renewal) => renewal + policy.retry_wait,
        None if last.ending.cause.may_pass() => policy.retry_wait * (1 << troubles.saturating_sub(1).min(2)),
        None => Duration::ZERO,
    };
    Action::Launch { after }
}

fn count(round: &Round, pass: u32, is_meant: fn(Cause) -> bool) -> usize {
    round.launches.iter().filter(|launch| launch.slot.pass == pass && is_meant(launch.ending.cause)).count()
}

/// Whether the launch that has just ended leaves no point in going on with any task.
pub(crate) fn stops_the_run(round: &Round, policy: &Policy) -> bool {
    let Some(last) = round.launches.last() else { return false };
    match last.ending.cause {
        Cause::BadKey | Cause::Rejected | Cause::MaxCost | Cause::MachineFault | Cause::Interrupted => true,
        // A resumed run may wait as often again.
        Cause::Quota => {
            let used_up = count(round, last.slot.pass, |cause| cause == Cause::Quota);
            last.ending.renewal().is_none() || used_up.is_multiple_of(policy.quota_waits + 1)
        }
        _ => false,
    }
}

pub(crate) fn start_of(task: &TaskHistory, slot: &Slot, policy: &Policy) -> Start {
    let previous = slot.round.checked_sub(1).and_then(|round| task.round(&Slot { round, ..slot.clone() }));
    start(previous, task.round(slot).map_or(&[], |round| &round.launches), policy)
}

/// Work that was paid for and then cut short goes on from where it was, in the time that was left.
pub(crate) fn start(previous_round: Option<&Round>, cut_short: &[Launch], policy: &Policy) -> Start {
    let paid = cut_short.iter().filter(|launch| policy.goes_on && launch.was_paid());
    let latest_first = previous_round.and_then(|round| round.launches.last()).into_iter().chain(paid).rev();
    Start {
        file: latest_first.clone().find_map(|launch| launch.submission.as_ref().ok().copied()),
        workspace: latest_first.clone().find_map(|launch| launch.workspace),
        time_used: Duration::try_from_secs_f64(charged(cut_short.iter(), policy).time_secs).unwrap_or_default(),
    }
}
