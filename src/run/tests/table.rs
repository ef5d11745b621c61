//! What follows each history.

use std::time::Duration;

use super::{POLICY, graded, launch, started};
use crate::check::Code;
use crate::ending::{Cause, Ending};
use crate::run::entry::{Entry, Launch, Slot};
use crate::run::history::History;
use crate::run::next::{Action, Start, next_step, start_of, stops_the_run};
use crate::run::policy::Policy;
use crate::support::digest::Digest;

/// Each word is one entry: a cause ends a launch, and `+` after it means that the file was edited.
fn history(story: &str, policy: &Policy) -> (History, Slot) {
    let (mut history, mut slot) = (History::default(), Slot { task: "T".into(), attempt: 1, round: 0, pass: 1 });
    for (number, word) in story.split_whitespace().enumerate() {
        slot = next_step("T", history.task("T"), policy).map_or(slot, |step| step.slot);
        let file = Digest::of(number.to_string());
        history.apply(match word {
            "started" => started(&slot, None),
            "unproved" => Entry::Unproved { slot: slot.clone() },
            "left_out" => Entry::LeftOut { slot: slot.clone(), theorems: 0 },
            "PASS" => graded(&slot, file, None),
            "FAIL" => graded(&slot, file, Some(Code::MissingProof)),
            "SKIP" => graded(&slot, file, Some(Code::NoReference)),
            "TOOL" => graded(&slot, file, Some(Code::ToolFailed)),
            "end" => Entry::Finished,
            "resume" => Entry::Began { pass: history.pass + 1, tasks: Some(vec!["T".into()]) },
            "resume_another" => Entry::Began { pass: history.pass + 1, tasks: Some(vec!["U".into()]) },
            "resume_format_1" => Entry::Began { pass: history.pass + 1, tasks: None },
            "renewable_quota" => {
                Entry::Ended(launch(&slot, Ending { renewal_secs: Some(60), ..Cause::Quota.into() }, file))
            }
            _ => {
                let cause: Cause = serde_json::from_value(word.trim_end_matches('+').into()).unwrap();
                Entry::Ended(Launch { has_changed: word.ends_with('+'), time_secs: 7.0, ..launch(&slot, cause, file) })
            }
        });
    }
    (history, slot)
}

fn after(seconds: u64) -> Action {
    Action::Launch { after: Duration::from_secs(seconds) }
}

#[test]
fn each_history_has_its_next_step() {
    use Action::{Grade, LeaveOut, Recover, Salvage};
    let (twice, continued) = (Policy { attempts: 2, ..POLICY }, Policy { continuations: 1, ..POLICY });
    let (patient, one_shot) = (Policy { retries: 9, ..POLICY }, Policy { goes_on: false, ..POLICY });
    // The attempt, the round and the action.
    let table = [
        ("", POLICY, Some((1, 0, after(0)))),
        ("started", POLICY, Some((1, 0, Recover))),
        ("started finished", POLICY, Some((1, 0, Grade))),
        ("timeout+", POLICY, Some((1, 0, Grade))),
        ("context_limit", POLICY, Some((1, 0, Grade))),
        ("malformed_call", POLICY, Some((1, 0, Grade))),
        ("moderation", POLICY, Some((1, 0, Grade))),
        ("hung_up", POLICY, Some((1, 0, Grade))),
        ("crashed FAIL", POLICY, None),
        ("outage", POLICY, Some((1, 0, after(10)))),
        ("outage+", POLICY, Some((1, 0, Salvage))),
        ("outage+", one_shot, Some((1, 0, after(10)))),
        ("outage+ PASS", POLICY, None),
        ("outage+ unproved", POLICY, Some((1, 0, after(10)))),
        ("outage unknown", patient, Some((1, 0, after(20)))),
        ("outage outage outage outage", patient, Some((1, 0, after(40)))),
        ("outage unknown", POLICY, Some((1, 0, LeaveOut))),
        ("outage runner_killed agent_killed", POLICY, Some((1, 0, LeaveOut))),
        ("interrupted max_cost machine_fault bad_key", POLICY, Some((1, 0, after(0)))),
        ("renewable_quota", POLICY, Some((1, 0, after(70)))),
        ("outage outage left_out end", POLICY, None),
        ("outage outage left_out end resume", POLICY, Some((1, 0, after(0)))),
        ("outage outage left_out end resume outage", POLICY, Some((1, 0, after(10)))),
        ("outage outage left_out end resume finished FAIL", POLICY, None),
        ("outage outage left_out", twice, Some((2, 0, after(0)))),
        ("finished PASS", twice, Some((2, 0, after(0)))),
        ("finished SKIP", twice, None),
        ("finished FAIL end resume", POLICY, Some((2, 0, after(0)))),
        ("finished FAIL end resume finished FAIL", POLICY, None),
        ("finished PASS end resume", POLICY, None),
        ("finished FAIL end resume_another", POLICY, None),
        ("finished FAIL end resume_format_1", POLICY, Some((2, 0, after(0)))),
        ("finished FAIL end resume_format_1 end", POLICY, None),
        ("finished TOOL end resume", POLICY, Some((1, 0, Grade))),
        ("finished TOOL end resume FAIL", POLICY, None),
        ("finished FAIL", continued, Some((1, 1, after(0)))),
        ("finished FAIL finished FAIL", continued, None),
        ("finished PASS", continued, None),
        ("finished FAIL outage outage left_out end resume", continued, Some((1, 1, after(0)))),
    ];
    for (story, policy, expected) in table {
        let step = next_step("T", history(story, &policy).0.task("T"), &policy);
        assert_eq!(step.map(|step| (step.slot.attempt, step.slot.round, step.action)), expected, "{story}");
    }
}

#[test]
fn only_what_every_task_would_meet_stops_the_run() {
    let stopping = ["bad_key", "rejected", "quota", "max_cost", "machine_fault", "renewable_quota renewable_quota"];
    let others = ["moderation", "context_limit", "unknown", "outage", "agent_killed", "renewable_quota"];
    for story in stopping.iter().chain(&others) {
        let (history, slot) = history(story, &POLICY);
        assert_eq!(
            stops_the_run(history.task("T").round(&slot).unwrap(), &POLICY),
            stopping.contains(story),
            "{story}"
        );
    }
}

#[test]
fn a_launch_starts_from_the_last_paid_work_in_the_time_left() {
    let (history, slot) = history("interrupted+ unproved interrupted+ unproved outage", &POLICY);
    let paid = Start { file: Some(Digest::of("2")), workspace: None, time_used: Duration::from_secs(14) };
    assert_eq!(start_of(history.task("T"), &slot, &POLICY), paid);
    assert_eq!(start_of(history.task("T"), &slot, &Policy { goes_on: false, ..POLICY }), Start::default());
    let continuation = start_of(history.task("T"), &Slot { round: 1, ..slot }, &POLICY);
    assert_eq!(continuation, Start { file: Some(Digest::of("4")), ..Start::default() });
}
