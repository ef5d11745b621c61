//! Two runs, task by task.

use std::collections::BTreeMap;

use serde::Serialize;

use super::item::Item;
use super::statistics::{Share, difference_interval, percent};

/// Over the tasks that both runs have a score for.
#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    pub tasks: usize,
    pub only_first: usize,
    pub only_second: usize,
    /// The first run's task pass rate less the second's, in points.
    pub difference: f64,
    pub interval: [f64; 2],
}

impl Comparison {
    pub fn of(first: &[Item], second: &[Item]) -> Self {
        let others: BTreeMap<_, _> = second.iter().map(|item| ((item.record.mode, item.id), item.passed)).collect();
        let mut groups: BTreeMap<_, Share> = BTreeMap::new();
        let (mut tasks, mut only_first, mut only_second) = (0, 0, 0);
        for item in first {
            let Some(&other) = others.get(&(item.record.mode, item.id)) else { continue };
            tasks += 1;
            only_first += usize::from(item.passed && !other);
            only_second += usize::from(other && !item.passed);
            let group = groups.entry(item.group()).or_default();
            group.part += f64::from(i8::from(item.passed) - i8::from(other));
            group.whole += 1.0;
        }
        let difference = percent(only_first as f64 - only_second as f64, tasks as f64);
        Self {
            tasks,
            only_first,
            only_second,
            difference,
            interval: difference_interval(&groups.into_values().collect::<Vec<_>>(), only_first, only_second),
        }
    }
}
