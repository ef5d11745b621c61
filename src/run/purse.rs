//! What one launch may spend: the rest of its attempt's budget, and its task's share of `--max-cost`.

use std::cell::Cell;
use std::sync::Mutex;

use super::shares::Shares;
use super::spend::Spend;
use crate::agent::{Allowance, Spent};
use crate::ending::{Cause, Ending};
use crate::gateway::Usage;

pub(crate) struct Purse<'a> {
    task: &'a str,
    budget: Spend,
    /// By the attempt's earlier launches.
    spent_before: Spent,
    shares: &'a Mutex<Shares>,
    /// The dollars of this launch that the shares have been told of.
    reported: Cell<f64>,
}

impl<'a> Purse<'a> {
    pub(crate) fn new(task: &'a str, budget: Spend, spent_before: Spent, shares: &'a Mutex<Shares>) -> Self {
        Self { task, budget, spent_before, shares, reported: Cell::new(0.0) }
    }

    /// `usage` is the launch's so far.
    pub(crate) fn report(&self, usage: Usage) {
        let more = usage.cost_for_caps() - self.reported.replace(usage.cost_for_caps());
        if more > 0.0 {
            self.shares.lock().unwrap().charge(self.task, more);
        }
    }

    fn with(&self, usage: Usage) -> Spend {
        (self.spent_before + Spent { usage, time_secs: 0.0 }).into()
    }
}

impl Allowance for Purse<'_> {
    fn refusal(&self, usage: Usage) -> Option<Ending> {
        self.report(usage);
        let own = Spend::from(Spent { usage, time_secs: 0.0 });
        if self.budget.tokens.is_some() && own.turns > Some(0) && own.tokens.is_none() {
            return Some(Ending::new(
                Cause::Rejected,
                "it reports no usage, so --task-tokens cannot hold; use --task-turns",
            ));
        }
        let used_up = self.with(usage).uses_up(&self.budget).map(|measure| measure.limit());
        used_up
            .or_else(|| (!self.shares.lock().unwrap().may_ask(self.task)).then_some(Cause::SetAside))
            .map(Ending::from)
    }

    fn overdraft(&self, usage: Usage) -> Option<Ending> {
        self.with(usage).exceeds(&self.budget).map(|measure| measure.limit().into())
    }
}
