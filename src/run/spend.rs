//! What an attempt has used, and what it may use. Budgets and curves compare amounts by the one rule that is here.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::agent::Spent;
use crate::ending::Cause;
use crate::support::json_name;

/// A sum of prices is off in its last digits, which must not decide whether it fits the budget that was typed.
const ROUNDING: f64 = 1e-9;

pub(crate) fn fits(amount: f64, budget: f64) -> bool {
    amount <= budget * (1.0 + ROUNDING)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Cost,
    Tokens,
    Turns,
    Time,
}

impl Measure {
    pub(crate) const ALL: [Self; 4] = [Self::Cost, Self::Tokens, Self::Turns, Self::Time];

    /// How an agent ends when it has used up a budget of this.
    pub(crate) fn limit(self) -> Cause {
        match self {
            Self::Cost => Cause::CostLimit,
            Self::Tokens => Cause::TokenLimit,
            Self::Turns => Cause::TurnLimit,
            Self::Time => Cause::Timeout,
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&json_name(self))
    }
}

/// An amount of each measure. What is absent was not measured or, in a budget, is not limited.
#[serde_with::skip_serializing_none]
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub(crate) cost_usd: Option<f64>,
    /// Input, cached or not, and output.
    pub(crate) tokens: Option<u64>,
    /// Answers of the model.
    pub(crate) turns: Option<u64>,
    pub(crate) time_secs: Option<f64>,
}

/// What counts against a budget: with an estimate for answers that reported no usage, and without what the provider wasted.
impl From<Spent> for Spend {
    fn from(Spent { time_secs, usage }: Spent) -> Self {
        Self {
            cost_usd: usage
                .cost_usd
                .or(usage.estimated_cost_usd)
                .map(|_| usage.cost_for_caps() - usage.wasted.cost_usd),
            tokens: usage.tokens().map(|tokens| tokens.saturating_sub(usage.wasted.tokens)),
            turns: (usage.model_requests > 0).then(|| usage.model_requests.saturating_sub(usage.wasted.requests)),
            time_secs: Some(time_secs),
        }
    }
}

impl Spend {
    pub(crate) fn get(&self, measure: Measure) -> Option<f64> {
        match measure {
            Measure::Cost => self.cost_usd,
            Measure::Tokens => self.tokens.map(|tokens| tokens as f64),
            Measure::Turns => self.turns.map(|turns| turns as f64),
            Measure::Time => self.time_secs,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The part of `budget` of which nothing is left.
    pub(crate) fn uses_up(&self, budget: &Self) -> Option<Measure> {
        self.first_where(budget, |amount, most| fits(most, amount))
    }

    /// The part of `budget` that this is more than.
    pub(crate) fn exceeds(&self, budget: &Self) -> Option<Measure> {
        self.first_where(budget, |amount, most| !fits(amount, most))
    }

    fn first_where(&self, budget: &Self, is_so: fn(f64, f64) -> bool) -> Option<Measure> {
        let amounts = |measure| self.get(measure).zip(budget.get(measure));
        Measure::ALL.into_iter().find(|measure| amounts(*measure).is_some_and(|(amount, most)| is_so(amount, most)))
    }
}

#[test]
fn a_sum_of_prices_meets_the_budget_that_is_typed_for_it() {
    let dollars = |amount| Spend { cost_usd: Some(amount), ..Spend::default() };
    for sum in [0.1 + 0.2, 0.7 - 0.4] {
        assert_eq!(
            (dollars(sum).uses_up(&dollars(0.3)), dollars(sum).exceeds(&dollars(0.3))),
            (Some(Measure::Cost), None)
        );
    }
    assert_eq!(dollars(0.3001).exceeds(&dollars(0.3)), Some(Measure::Cost));
    assert_eq!(dollars(0.2999).uses_up(&dollars(0.3)), None);
}
