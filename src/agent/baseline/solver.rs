//! Proves a goal with no temporal operator, depth first, and gives up at the first part that resists.

use super::goal::Goal;
use super::probe::{Prober, Try};
use super::proof::{Proof, Step, Tactic};
use super::scope::Scope;
use super::split::Split;
use super::tactics::Tactics;

/// Trying parts together saves starts of tlapm, but wastes those that follow a hopeless one.
const PARTS_AT_ONCE: usize = 4;

pub(crate) struct Solver<'a> {
    pub scope: &'a Scope<'a>,
    pub prober: Prober<'a>,
}

/// A goal with the tactics to try on it, and the split to fall back on.
struct Plan {
    goal: Goal,
    tactics: Vec<Tactic>,
    split: Option<Split>,
}

impl Solver<'_> {
    pub(crate) fn prove(&mut self, goal: &Goal) -> Option<Proof> {
        let proof = self.follow(self.plan(goal))?;
        Some(closed(goal, goal.opened(), proof))
    }

    /// Like [`Self::prove`], for a goal that may well be false: it costs one failure.
    pub(crate) fn prove_at_once(&mut self, goal: &Goal) -> Option<Proof> {
        let mut plan = self.plan(goal);
        plan.tactics.truncate(1);
        let proof = self.follow(Plan { split: None, ..plan })?;
        Some(closed(goal, goal.opened(), proof))
    }

    fn plan(&self, goal: &Goal) -> Plan {
        let goal = goal.opened();
        let choices = Tactics::new(self.scope, &goal);
        let mut tactics = Vec::from_iter(choices.citing());
        // Several small obligations cost less than a large one that fails, so actions are always taken apart.
        let mut split = goal.by_cases(self.scope, &choices.cited_names());
        if split.is_none() {
            tactics.push(choices.first());
            split = goal.by_conjuncts(self.scope);
        }
        if split.is_none() {
            tactics.extend(choices.last_resorts());
        }
        Plan { goal, tactics, split }
    }

    fn follow(&mut self, Plan { goal, tactics, split }: Plan) -> Option<Proof> {
        if let Some(tactic) = tactics.into_iter().find(|tactic| self.prober.proves(&goal, tactic)) {
            return Some(Proof::By(tactic));
        }
        let Split { parts, unfolded } = split?;
        let mut steps = Vec::new();
        for batch in parts.chunks(PARTS_AT_ONCE) {
            if self.prober.is_spent() {
                return None;
            }
            let plans: Vec<Plan> = batch.iter().map(|part| self.plan(part)).collect();
            let first_tries =
                plans.iter().filter_map(|plan| Some(Try { goal: &plan.goal, tactic: plan.tactics.first()? }));
            self.prober.try_together(&first_tries.collect::<Vec<_>>());
            for plan in plans {
                let part = plan.goal.clone();
                steps.push(step(&goal, part, self.follow(plan)?));
            }
        }
        Some(Proof::Steps(steps, Tactic { definitions: unfolded, ..Tactic::default() }))
    }
}

fn step(parent: &Goal, mut part: Goal, proof: Proof) -> Step {
    Step { assumed: part.assumed.split_off(parent.assumed.len()), claim: part.claim, proof }
}

/// A proof of `goal`, from one of its opened form.
fn closed(goal: &Goal, opened: Goal, proof: Proof) -> Proof {
    if opened.assumed.len() == goal.assumed.len() {
        return proof;
    }
    Proof::Steps(vec![step(goal, opened, proof)], Tactic::default())
}
