//! Ctrl-C, a scheduler's SIGTERM, and a terminal that closes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal};

use crate::run::{Halt, StopSignal};

/// The first signal stops the run cleanly, and a second Ctrl-C at once. Until the flag is set there is nothing to save.
pub fn stop_on_signals(stop: Arc<StopSignal>) -> Result<Arc<AtomicBool>> {
    let has_begun = Arc::new(AtomicBool::new(false));
    let hang_up = Some(Signal::SIGHUP).filter(|signal| !is_ignored(*signal));
    let signals: SigSet = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGQUIT].into_iter().chain(hang_up).collect();
    signals.thread_block()?;
    let is_running = has_begun.clone();
    std::thread::spawn(move || {
        let mut is_stopping = false;
        while let Ok(signal) = signals.wait() {
            if !is_running.load(Ordering::SeqCst) || (is_stopping && signal == Signal::SIGINT) {
                std::process::exit(128 + signal as i32);
            }
            is_stopping = true;
            stop.request(Halt::Signal(signal as i32));
        }
    });
    Ok(has_begun)
}

/// As under `nohup`. Blocking a signal would make it arrive all the same.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal as u32 - 1) & 1 == 1)
}
