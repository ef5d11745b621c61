//! The tasks that were asked for last, each with the steps that are decided for it.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::check::StepCache;
use crate::suite::{Suite, Task};

const MAX_TASKS: usize = 1000;
/// Of all the tasks together. Past this, those that have waited longest are forgotten.
const MAX_BYTES: usize = 128 << 20;

pub struct Warm {
    pub task: Task,
    pub steps: StepCache,
}

impl Warm {
    fn bytes(&self) -> usize {
        2 * self.task.files().map(|file| file.text.len()).sum::<usize>() + self.steps.bytes()
    }
}

pub struct Tasks<'a> {
    suite: &'a Suite,
    /// The latest comes first.
    recent: Mutex<VecDeque<Arc<Warm>>>,
}

impl<'a> Tasks<'a> {
    pub fn of(suite: &'a Suite) -> Self {
        Self { suite, recent: Mutex::default() }
    }

    pub fn get(&self, id: &str) -> Result<Arc<Warm>> {
        let mut recent = self.recent.lock().unwrap();
        let known = recent.iter().position(|warm| warm.task.id == id).and_then(|position| recent.remove(position));
        let warm = match known {
            Some(warm) => warm,
            None => Arc::new(Warm { task: self.suite.task(id)?, steps: StepCache::in_memory() }),
        };
        recent.push_front(warm.clone());
        let mut bytes = 0;
        let fits = |warm: &&Arc<Warm>| {
            bytes += warm.bytes();
            bytes <= MAX_BYTES
        };
        let kept = recent.iter().take(MAX_TASKS).take_while(fits).count();
        recent.truncate(kept);
        Ok(warm)
    }
}
