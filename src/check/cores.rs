//! Shares the machine's cores among checks. Each check has one, and borrows those that are idle.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::thread::Scope;

use crate::support::parallel;

pub struct Cores {
    state: Mutex<State>,
    released: Condvar,
}

struct State {
    free: usize,
    /// Checks that have no core yet. Nothing is lent while there are any.
    waiting: usize,
}

impl Default for Cores {
    fn default() -> Self {
        Self::new(parallel::cores())
    }
}

impl Cores {
    fn new(free: usize) -> Self {
        Self { state: Mutex::new(State { free, waiting: 0 }), released: Condvar::new() }
    }

    /// Waits for a core, and does `work` with up to `most` in all.
    pub fn hold<T>(&self, most: usize, work: impl FnOnce(&Share) -> T) -> T {
        self.take();
        let result = work(&Share { cores: self, spare: AtomicUsize::new(most.saturating_sub(1)) });
        self.release();
        result
    }

    fn take(&self) {
        let mut state = self.state.lock().unwrap();
        state.waiting += 1;
        state = self.released.wait_while(state, |state| state.free == 0).unwrap();
        (state.free, state.waiting) = (state.free - 1, state.waiting - 1);
    }

    fn release(&self) {
        self.state.lock().unwrap().free += 1;
        self.released.notify_one();
    }
}

/// One check's use of the cores.
pub struct Share<'a> {
    cores: &'a Cores,
    /// How many more it may borrow.
    spare: AtomicUsize,
}

/// One call of [`Share::map`].
struct Mapping<'a, T, R> {
    share: &'a Share<'a>,
    items: &'a [T],
    work: &'a (dyn Fn(usize, &T) -> R + Sync),
    progress: Mutex<Progress<R>>,
}

struct Progress<R> {
    next: usize,
    workers: usize,
    results: Vec<(usize, R)>,
}

impl Share<'_> {
    /// Applies `work` to each item and its position. Items start in order, and results keep it.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(usize, &T) -> R + Sync) -> Vec<R> {
        let progress = Mutex::new(Progress { next: 0, workers: 1, results: Vec::new() });
        let mapping = Mapping { share: self, items, work: &work, progress };
        std::thread::scope(|scope| mapping.work(scope));
        let mut results = mapping.progress.into_inner().unwrap().results;
        results.sort_by_key(|(position, _)| *position);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// Gives up this thread's core until `wait` has ended.
    pub fn step_aside(&self, wait: impl FnOnce()) {
        self.cores.release();
        wait();
        self.cores.take();
    }

    fn borrow(&self) -> bool {
        let mut state = self.cores.state.lock().unwrap();
        let is_lent = state.free > 0 && state.waiting == 0 && self.spare.load(Ordering::Relaxed) > 0;
        if is_lent {
            state.free -= 1;
            self.spare.fetch_sub(1, Ordering::Relaxed);
        }
        is_lent
    }

    fn give_back(&self) {
        self.spare.fetch_add(1, Ordering::Relaxed);
        self.cores.release();
    }
}

impl<T: Sync, R: Send> Mapping<'_, T, R> {
    /// The last worker to leave passes its core to the caller, so none is held while it only waits.
    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        loop {
            let mut progress = self.progress.lock().unwrap();
            let position = progress.next;
            let is_wanted_elsewhere = progress.workers > 1 && self.share.cores.state.lock().unwrap().waiting > 0;
            if position == self.items.len() || is_wanted_elsewhere {
                progress.workers -= 1;
                if progress.workers > 0 {
                    self.share.give_back();
                }
                return;
            }
            progress.next += 1;
            if progress.next < self.items.len() && self.share.borrow() {
                progress.workers += 1;
                scope.spawn(|| self.work(scope));
            }
            drop(progress);
            let result = (self.work)(position, &self.items[position]);
            self.progress.lock().unwrap().results.push((position, result));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(40))]

        #[test]
        fn nested_work_never_has_more_cores_than_there_are(free in 1..5usize, most in 1..5usize, checks in 1..4usize, size in 0..6usize) {
            let (cores, busy, peak) = (Cores::new(free), AtomicUsize::new(0), AtomicUsize::new(0));
            let items: Vec<usize> = (0..size).collect();
            let leaf = |outer: usize, inner: usize| {
                peak.fetch_max(busy.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
                std::thread::sleep(std::time::Duration::from_micros(100));
                busy.fetch_sub(1, Ordering::SeqCst);
                outer * size + inner
            };
            let check = |_: &()| cores.hold(most, |share| share.map(&items, |outer, _| share.map(&items, |inner, _| leaf(outer, inner))));
            for results in parallel::map(&vec![(); checks], checks, check) {
                prop_assert!(results.concat().into_iter().eq(0..size * size));
            }
            prop_assert!(peak.into_inner() <= free.min(most * checks));
            prop_assert_eq!(cores.state.lock().unwrap().free, free);
        }
    }
}
