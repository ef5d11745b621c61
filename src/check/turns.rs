//! Keeps two checks from spending the full budgets on one step at the same time. The second finds it decided.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use super::cores::Share;
use crate::support::digest::Digest;

const LOOK_UP_EVERY: Duration = Duration::from_millis(100);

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
    /// Leaves its core to others while it waits. `None` once the check `is_cancelled`.
    pub fn take(&self, step: Digest, cores: &Share, is_cancelled: impl Fn() -> bool) -> Option<Turn<'_>> {
        while !self.taken.lock().unwrap().insert(step) {
            if is_cancelled() {
                return None;
            }
            cores.step_aside(|| {
                let mut taken = self.taken.lock().unwrap();
                while taken.contains(&step) && !is_cancelled() {
                    taken = self.ended.wait_timeout(taken, LOOK_UP_EVERY).unwrap().0;
                }
            });
        }
        Some(Turn { turns: self, step })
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
            let _turn = turns.take(Digest::of(step.to_string()), share, || false);
            let alone = busy[*step].try_lock();
            std::thread::sleep(std::time::Duration::from_millis(1));
            alone.is_ok()
        })
    });
    assert_eq!(were_alone, [true; 64]);
}

#[test]
fn a_cancelled_check_stops_waiting() {
    let (turns, step, asked) = (Turns::default(), Digest::of("step"), std::cell::Cell::new(0));
    let is_cancelled = || asked.replace(asked.get() + 1) > 1;
    super::cores::Cores::default().hold(1, |share| {
        let _held = turns.take(step, share, || false);
        assert!(turns.take(step, share, is_cancelled).is_none());
    });
}
