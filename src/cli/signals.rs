//! Ctrl-C, and a scheduler's SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use nix::sys::signal::{SigSet, Signal};

use crate::run::{Halt, StopSignal};

/// The first signal stops the run cleanly, and a second Ctrl-C at once. Until the flag is set there is nothing to save.
pub fn stop_on_signals(stop: Arc<StopSignal>) -> Result<Arc<AtomicBool>> {
    let has_begun = Arc::new(AtomicBool::new(false));
    let signals: SigSet = [Signal::SIGINT, Signal::SIGTERM].into_iter().collect();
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
