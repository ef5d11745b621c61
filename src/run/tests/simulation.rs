//! Random runs, played against a world that keeps its own accounts.

use std::collections::HashMap;

use fastrand::Rng;
use proptest::prelude::*;
use serde_json::json;

use super::{POLICY, graded, launch, started};
use crate::agent::Spent;
use crate::check::{Code, Verdict};
use crate::ending::{Cause, Owner};
use crate::gateway::Usage;
use crate::run::entry::{Entry, Launch, Slot};
use crate::run::history::History;
use crate::run::journal::Line;
use crate::run::next::{Action, Step, next_step, start_of};
use crate::run::policy::Policy;
use crate::run::record::Record;
use crate::run::settings::Settings;
use crate::support::digest::Digest;

const TASKS: [&str; 2] = ["A.tla", "B.tla"];
const CAUSES: [Cause; 14] = {
    use Cause::*;
    [
        Finished,
        Finished,
        Finished,
        Timeout,
        ContextLimit,
        Outage,
        RateLimit,
        Quota,
        BadKey,
        Interrupted,
        AgentKilled,
        MaxCost,
        MachineFault,
        Unknown,
    ]
};

/// What really happened in one round.
#[derive(Default)]
struct Truth {
    file: Option<Digest>,
    seconds: u64,
    model_has_ended: bool,
    passed: Option<bool>,
    troubles_in_this_pass: usize,
}

struct World {
    random: Rng,
    policy: Policy,
    journal: Vec<Entry>,
    history: History,
    rounds: HashMap<(String, usize, usize), Truth>,
    retries_granted: HashMap<&'static str, usize>,
    tokens_served: u64,
}

fn passes(file: Digest) -> bool {
    file.hex().starts_with(['0', '1', '2'])
}

impl World {
    fn played(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let policy = Policy {
            attempts: random.usize(1..3),
            continuations: random.usize(0..2),
            retries: random.usize(0..3),
            ..POLICY
        };
        let (journal, history, rounds, retries_granted) = Default::default();
        let mut world = Self { random, policy, journal, history, rounds, retries_granted, tokens_served: 0 };
        world.finish();
        for _ in 0..world.random.usize(0..3) {
            world.resume();
            world.finish();
        }
        world
    }

    fn write(&mut self, entry: Entry) {
        self.journal.push(entry.clone());
        self.history.apply(entry);
    }

    fn truth(&mut self, slot: &Slot) -> &mut Truth {
        self.rounds.entry((slot.task.clone(), slot.attempt, slot.round)).or_default()
    }

    fn resume(&mut self) {
        let chosen: Vec<&str> = TASKS.into_iter().filter(|_| self.random.bool()).collect();
        chosen.iter().for_each(|task| *self.retries_granted.entry(task).or_default() += 1);
        self.rounds.values_mut().for_each(|truth| truth.troubles_in_this_pass = 0);
        let tasks = Some(chosen.into_iter().map(str::to_owned).collect());
        self.write(Entry::Began { pass: self.history.pass + 1, tasks });
    }

    fn finish(&mut self) {
        for _ in 0..1000 {
            let due = TASKS.iter().filter_map(|task| next_step(task, self.history.task(task), &self.policy));
            let Some(step) = self.random.choice(due.collect::<Vec<_>>()) else { return self.write(Entry::Finished) };
            self.take(step);
            // A kill: all that is not in the journal is gone.
            if self.random.u8(..16) == 0 {
                self.history = self.journal.iter().cloned().collect();
            }
        }
        panic!("the run does not end");
    }

    fn take(&mut self, Step { slot, action }: Step) {
        let last = self.history.task(&slot.task).round(&slot).and_then(|round| round.launches.last()).cloned();
        match action {
            Action::Launch { .. } => self.launch(&slot),
            Action::Recover => self.write(Entry::Ended(last.unwrap())),
            Action::Grade | Action::Salvage => self.grade(&slot, last.unwrap().submission.unwrap()),
            Action::LeaveOut => {
                let retries = self.policy.retries;
                let truth = self.truth(&slot);
                assert!(!truth.model_has_ended && truth.troubles_in_this_pass == retries + 1, "it escapes its score");
                self.write(Entry::LeftOut { slot, theorems: 0 })
            }
        }
    }

    fn launch(&mut self, slot: &Slot) {
        let start = start_of(self.history.task(&slot.task), slot, &self.policy);
        let previous = slot.round.checked_sub(1).map(|round| Slot { round, ..slot.clone() });
        let inherited = previous.and_then(|slot| self.truth(&slot).file);
        let (retries, blank) = (self.policy.retries, Digest::of("blank, and no proof"));
        let truth = self.truth(slot);
        assert!(
            !truth.model_has_ended && truth.passed.is_none() && truth.troubles_in_this_pass <= retries,
            "an extra try"
        );
        let mut file = truth.file.or(inherited).unwrap_or(blank);
        assert_eq!((start.file.unwrap_or(blank), start.time_used.as_secs()), (file, truth.seconds), "work is lost");
        self.write(started(slot, start.file));
        let mut so_far = Spent::default();
        for _ in 0..self.random.u8(..3) {
            let tokens = self.random.u64(1..1000);
            (self.tokens_served, file) = (self.tokens_served + tokens, Digest::of(self.random.u64(..).to_string()));
            so_far.usage = so_far.usage + Usage { model_requests: 1, input_tokens: Some(tokens), ..Usage::default() };
            so_far.time_secs += 1.0;
            let truth = self.truth(slot);
            (truth.file, truth.seconds) = (Some(file), truth.seconds + 1);
            self.write(Entry::Progressed { slot: slot.clone(), so_far, draft: Some(file), amid_answer: false });
        }
        let is_killed = self.random.u8(..6) == 0;
        if let Some(cause) = self.random.choice(CAUSES).filter(|_| !is_killed) {
            let truth = self.truth(slot);
            truth.model_has_ended = cause.owner() == Owner::Model;
            truth.troubles_in_this_pass += usize::from(cause.may_pass());
            let (Spent { time_secs, usage }, has_changed) = (so_far, so_far.time_secs > 0.0);
            self.write(Entry::Ended(Launch { usage, time_secs, has_changed, ..launch(slot, cause, file) }));
        }
    }

    fn grade(&mut self, slot: &Slot, file: Digest) {
        let truth = self.truth(slot);
        if !truth.model_has_ended && !passes(file) {
            return self.write(Entry::Unproved { slot: slot.clone() });
        }
        assert!(truth.passed.replace(passes(file)).is_none(), "scored twice");
        self.write(graded(slot, file, (!passes(file)).then_some(Code::MissingProof)));
    }

    fn records(&self) -> Vec<Record> {
        let digest = Digest::of("");
        let settings = json!({
            "format": 2, "rules": 3, "version": "", "started": "2020-01-01T00:00:00Z", "mode": "proof-completion",
            "backend": "command", "skills": [], "allowed_hosts": [], "replayed": false, "isolation": "none",
            "toolchain": {"digest": digest, "provers": []}, "timeout_secs": 0, "check_timeout_secs": 0,
            "attempts": self.policy.attempts, "max_continuations": self.policy.continuations, "from_task_list": false,
            "tasks": TASKS.map(|id| json!({"id": id, "spec_id": id, "input": digest})),
        });
        Record::all_of(&serde_json::from_value::<Settings>(settings).unwrap(), &self.history)
    }

    fn tokens_shown(&self) -> u64 {
        self.records().iter().filter_map(|record| record.input_tokens).sum()
    }
}

proptest! {
    #![proptest_config(crate::seeded(10_000))]

    #[test]
    fn no_task_is_lost_scored_twice_or_given_an_extra_try(seed in any::<u64>()) {
        let world = World::played(seed);
        let records = world.records();
        prop_assert_eq!(records.len(), TASKS.len());
        for (task, record) in TASKS.into_iter().zip(&records) {
            let own = || world.rounds.iter().filter(|((id, ..), _)| id == task);
            let ended = own().filter(|(_, truth)| truth.model_has_ended || truth.passed.is_some()).count();
            prop_assert!(record.attempts.len() == ended && !record.is_unfinished());
            let passed_outright = own().any(|((_, _, round), truth)| *round == 0 && truth.passed == Some(true));
            prop_assert_eq!(record.check_verdict == Verdict::Pass, passed_outright);
            let tries = own().filter(|((_, _, round), _)| *round == 0).count();
            let most = world.policy.attempts + world.retries_granted.get(task).unwrap_or(&0);
            prop_assert!((world.policy.attempts..=most).contains(&tries));
            prop_assert!(own().all(|((_, _, round), _)| *round <= world.policy.continuations));
        }
        prop_assert_eq!(records.iter().filter_map(|record| record.input_tokens).sum::<u64>(), world.tokens_served);
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn the_loss_of_any_one_line_changes_no_score(seed in any::<u64>(), lost in any::<prop::sample::Index>()) {
        let mut world = World::played(seed);
        let scores = |world: &World| world.records().into_iter().map(|record| record.attempts).collect::<Vec<_>>();
        let whole = scores(&world);
        world.journal.remove(lost.index(world.journal.len()));
        let reread = |entry: &Entry| serde_json::from_str::<Line>(&Line::now(entry.clone()).text().unwrap()).unwrap().entry;
        world.history = world.journal.iter().map(reread).collect();
        // It may have to grade again.
        world.rounds.values_mut().for_each(|truth| truth.passed = None);
        for task in TASKS {
            let step = next_step(task, world.history.task(task), &world.policy);
            step.into_iter().filter(|step| matches!(step.action, Action::Grade | Action::Salvage)).for_each(|step| world.take(step));
        }
        prop_assert_eq!((scores(&world), world.tokens_shown()), (whole, world.tokens_served));
    }
}
