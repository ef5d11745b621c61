//! Ctrl-C, a scheduler's SIGTERM, and a terminal that closes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal};

use super::stop::{Halt, StopSignal};

/// The first signal stops the run cleanly, and a second Ctrl-C at once.
#[derive(Default)]
pub(crate) struct Signals {
    stop: StopSignal,
    /// Until then there is nothing to save.
    has_begun: AtomicBool,
}

impl Signals {
    /// Must come before any thread starts, as each inherits what is blocked.
    pub(crate) fn catch() -> Result<Arc<Self>> {
        let hang_up = Some(Signal::SIGHUP).filter(|signal| !is_ignored(*signal));
        let caught: SigSet = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGQUIT].into_iter().chain(hang_up).collect();
        caught.thread_block()?;
        let signals = Arc::new(Self::default());
        let listener = signals.clone();
        std::thread::spawn(move || listener.listen(caught));
        Ok(signals)
    }

    pub(super) fn begin(&self) -> &StopSignal {
        self.has_begun.store(true, Ordering::SeqCst);
        &self.stop
    }

    fn listen(&self, caught: SigSet) {
        let mut is_stopping = false;
        while let Ok(signal) = caught.wait() {
            if !self.has_begun.load(Ordering::SeqCst) || (is_stopping && signal == Signal::SIGINT) {
                std::process::exit(128 + signal as i32);
            }
            is_stopping = true;
            self.stop.request(Halt::Signal(signal as i32));
        }
    }
}

/// As under `nohup`. Blocking a signal would make it arrive all the same.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as u32 - 1) & 1 == 1)
}
