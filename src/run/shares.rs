//! Shares out `--max-cost`, so that one task cannot spend what the others need to begin. Pure.
//!
//! Each task that has work left is promised an even share. Beyond its own, a task may take half of what finished tasks
//! have left over. Then it is set aside, and what remains at the end is shared out again.

use std::collections::HashMap;

#[derive(Debug, Default)]
pub(crate) struct Shares {
    /// What is neither spent nor promised. Answers can overshoot, so it may be below zero.
    free: f64,
    /// What each unfinished task has left of its share or, below zero, has taken beyond it.
    balances: HashMap<String, f64>,
}

impl Shares {
    pub(crate) fn new<'a>(left: f64, tasks: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let share = left / tasks.len() as f64;
        Self { free: 0.0, balances: tasks.map(|task| (task.to_owned(), share)).collect() }
    }

    pub(crate) fn charge(&mut self, task: &str, dollars: f64) {
        if let Some(balance) = self.balances.get_mut(task) {
            self.free -= dollars - balance.clamp(0.0, dollars);
            *balance -= dollars;
        }
    }

    pub(crate) fn finish(&mut self, task: &str) {
        self.free += self.balances.remove(task).unwrap_or(0.0).max(0.0);
    }

    /// The last task takes nothing from any other, and is left to the cap itself.
    pub(crate) fn may_ask(&self, task: &str) -> bool {
        self.balances.len() == 1 || self.balances.get(task).is_none_or(|balance| -balance < self.free.max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn in_any_order_a_task_that_needs_no_more_than_its_share_finishes(
            needs in prop::collection::vec(1..40u32, 1..8),
            share in 1..20u32,
            order in prop::collection::vec(0..8usize, 1..30),
        ) {
            let names: Vec<String> = (0..needs.len()).map(|task| task.to_string()).collect();
            let cap = share * needs.len() as u32;
            let mut shares = Shares::new(cap.into(), names.iter().map(String::as_str));
            let (mut spent, mut at_work) = (vec![0; needs.len()], Vec::from_iter(0..needs.len()));
            for turn in order.iter().cycle() {
                if at_work.is_empty() || spent.iter().sum::<u32>() >= cap {
                    break;
                }
                let task = at_work[turn % at_work.len()];
                let may_ask = shares.may_ask(&names[task]);
                if may_ask {
                    shares.charge(&names[task], 1.0);
                    spent[task] += 1;
                }
                if spent[task] == needs[task] {
                    shares.finish(&names[task]);
                }
                if !may_ask || spent[task] == needs[task] {
                    at_work.retain(|other| *other != task);
                }
            }
            for (spent, need) in spent.iter().zip(&needs) {
                prop_assert!(*spent >= share.min(*need));
            }
        }
    }
}
