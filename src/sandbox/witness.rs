//! Tells a command that was killed from outside from one that was killed by its own processes.
//!
//! An exit status does not name the sender, so the init is notified of every deadly signal that is sent inside.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Those by which a user, a scheduler or the kernel's out-of-memory killer ends a process.
pub(crate) const DEADLY: [i32; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGKILL, libc::SIGTERM];
/// Each call that sends a signal, and which of its arguments the signal is.
pub(crate) const SENDERS: [(i64, u8); 6] = [
    (libc::SYS_kill, 1),
    (libc::SYS_tkill, 1),
    (libc::SYS_tgkill, 2),
    (libc::SYS_pidfd_send_signal, 1),
    (libc::SYS_rt_sigqueueinfo, 1),
    (libc::SYS_rt_tgsigqueueinfo, 2),
];
/// How long a program may take to clean up after a signal.
const AFTERMATH: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Witness {
    last_sent: HashMap<i32, Instant>,
}

impl Witness {
    /// False if the call is not one that sends a signal.
    pub(crate) fn see(&mut self, call: &libc::seccomp_data) -> bool {
        let sender = SENDERS.iter().find(|(number, _)| *number == i64::from(call.nr));
        self.last_sent.extend(sender.map(|(_, argument)| (call.args[usize::from(*argument)] as i32, Instant::now())));
        sender.is_some()
    }

    pub(crate) fn is_from_outside(&self, status: i32) -> bool {
        let signal = status - 128;
        DEADLY.contains(&signal) && self.last_sent.get(&signal).is_none_or(|sent| sent.elapsed() > AFTERMATH)
    }
}
