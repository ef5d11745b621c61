//! Keeps two checks from spending the full budgets on one step at the same time. The second finds it decided.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};

use super::cores::Share;
use crate::support::digest::Digest;

#[derive(Default)]
pub struct Turns {
    taken: Mutex<HashSet<Digest>>,
    ended: Condvar,
}

pub struct Turn<'a> {
    turns: &'a Turns,
    step: Digest,
}

impl Turns {
    /// Leaves its core to others while it waits.
    pub fn take(&self, step: Digest, cores: &Share) -> Turn<'_> {
        while !self.taken.lock().unwrap().insert(step) {
            cores.step_aside(|| drop(self.ended.wait_while(self.taken.lock().unwrap(), |taken| taken.contains(&step))));
        }
        Turn { turns: self, step }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.taken.lock().unwrap().remove(&self.step);
        self.turns.ended.notify_all();
    }
}

#[test]
fn one_check_at_a_time_has_a_step_and_all_get_it() {
    let (turns, cores, busy) = (Turns::default(), super::cores::Cores::default(), [Mutex::new(()), Mutex::new(())]);
    let checks: Vec<usize> = (0..64).map(|check| check % busy.len()).collect();
    let were_alone = crate::support::parallel::map(&checks, 16, |step| {
        cores.hold(1, |share| {
            let _turn = turns.take(Digest::of(step.to_string()), share);
            let alone = busy[*step].try_lock();
            std::thread::sleep(std::time::Duration::from_millis(1));
            alone.is_ok()
        })
    });
    assert_eq!(were_alone, [true; 64]);
}
