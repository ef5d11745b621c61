//! Splits a selection into parts of about equal work, the same way on every node.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::planned::PlannedTask;
use crate::suite::Entry;
use crate::support::digest::Digest;

/// Slurm's default bound on the size of an array.
pub(crate) const MAX_SHARDS: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('/').and_then(|(index, count)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        });
        parsed
            .filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= MAX_SHARDS)
            .ok_or(format!("write I/N, with I from 1 to N and N at most {MAX_SHARDS}"))
    }
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 1, count: 1 };

    /// Its part of `entries`, for a list. No task's files are read, so the hashes mean nothing.
    pub(crate) fn preview(self, entries: &[&Entry]) -> Vec<PlannedTask> {
        let unread = Digest::of("");
        let planned: Vec<_> = entries.iter().map(|entry| PlannedTask::of(entry, unread)).collect();
        self.pick(&planned).into_iter().cloned().collect()
    }

    /// Deals the longest proofs first, each to the shard that has least so far. Keeps the order of `tasks`.
    pub(crate) fn pick(self, tasks: &[PlannedTask]) -> Vec<&PlannedTask> {
        // Even a one-line proof takes an agent some time.
        const BASE_STEPS: u64 = 10;
        let weight = |task: &PlannedTask| task.reference_proof_steps.unwrap_or(0).min(1 << 20) + BASE_STEPS;
        let mut order: Vec<usize> = (0..tasks.len()).collect();
        order.sort_by_key(|index| (Reverse(weight(&tasks[*index])), &tasks[*index].id));
        let mut loads: BinaryHeap<_> = (1..=self.count.clamp(1, MAX_SHARDS)).map(|shard| Reverse((0, shard))).collect();
        order.retain(|index| {
            let mut lightest = loads.peek_mut().expect("there is a shard");
            lightest.0.0 += weight(&tasks[*index]);
            lightest.0.1 == self.index
        });
        order.sort_unstable();
        order.into_iter().map(|index| &tasks[index]).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn shards_partition_the_tasks_evenly_in_any_order(steps in prop::collection::vec(0..200u64, 0..60), count in 1..8u32) {
            let task = |(index, steps): (usize, &u64)| PlannedTask { id: format!("{index:02}"), spec_id: String::new(), input: Digest::of(""), reference_proof_steps: Some(*steps) };
            let tasks: Vec<_> = steps.iter().enumerate().map(task).collect();
            let reversed: Vec<_> = tasks.iter().rev().cloned().collect();
            let shards: Vec<_> = (1..=count).map(|index| Shard { index, count }.pick(&tasks)).collect();
            let mut all: Vec<_> = shards.concat();
            all.sort_by_key(|task| &task.id);
            prop_assert!(all.into_iter().eq(&tasks));
            let loads: Vec<u64> = shards.iter().map(|shard| shard.iter().map(|task| task.reference_proof_steps.unwrap() + 10).sum()).collect();
            prop_assert!(loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 210);
            let first = Shard { index: 1, count };
            prop_assert!(first.pick(&reversed).into_iter().rev().eq(shards[0].iter().copied()));
        }
    }
}
