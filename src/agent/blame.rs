//! From all that is known of an agent's exit to its one ending.

use std::time::Duration;

use super::backend::{Backend, Kind};
use crate::ending::{Cause, Ending};
use crate::gateway::Tally;
use crate::sandbox::{Exit, Stop};

/// What `sh` exits with when it cannot run a command.
const CANNOT_RUN: [i32; 2] = [126, 127];
/// A command that has worked for longer than this did start.
const START_UP: Duration = Duration::from_secs(30);
/// How interpreters and loaders say that the program itself is not there.
const MISSING: [&str; 6] =
    ["no such file", "not found", "cannot open", "can't open", "cannot find module", "no module named"];

pub(super) struct Facts<'a> {
    pub backend: Backend,
    pub has_model: bool,
    pub exit: Exit,
    pub tally: &'a Tally,
    pub machine_fault: Option<String>,
    pub is_out_of_time: bool,
    /// Its allowance has ended it.
    pub spent_out: Option<Ending>,
    pub broke_output_limit: bool,
    pub run_is_stopping: bool,
    /// It has changed its file, had it checked or, in one shot, left an answer.
    pub has_worked: bool,
    /// The start of what it printed.
    pub said: String,
}

/// The order matters: each cause may bring about the signs of those after it.
pub(super) fn ending(facts: &Facts) -> Ending {
    let Facts { exit, tally, .. } = facts;
    let fault = || tally.fault.clone();
    if let Some(limit) = broken_limit(facts) {
        return limit.into();
    }
    if let Some(why) = &facts.machine_fault {
        return Ending::new(Cause::MachineFault, why);
    }
    if let Some(ending) = &facts.spent_out {
        return ending.clone();
    }
    if facts.backend.is_one_shot() && facts.has_worked && tally.fault.is_none() {
        return Cause::Finished.into();
    }
    if let Some(fault) = fault().filter(|_| tally.has_halted || facts.is_out_of_time) {
        return fault;
    }
    if exit.stop.is_some() || (facts.run_is_stopping && exit.status != 0) {
        return Cause::Interrupted.into();
    }
    if exit.killed_from_outside {
        return Ending::new(Cause::AgentKilled, format!("signal {}", exit.status - 128));
    }
    let own_end = if exit.status == 0 { Cause::Finished } else { Cause::Crashed };
    fault().or_else(|| false_start(facts)).unwrap_or(own_end.into())
}

fn broken_limit(facts: &Facts) -> Option<Cause> {
    match facts.exit.stop {
        _ if facts.broke_output_limit => Some(Cause::OutputLimit),
        Some(Stop::Memory) => Some(Cause::MemoryLimit),
        Some(Stop::Processes) => Some(Cause::ProcessLimit),
        Some(Stop::Disk) => Some(Cause::DiskLimit),
        // An agent that hangs on its provider's last error has not used up its own time.
        _ => (facts.is_out_of_time && facts.tally.fault.as_ref().is_none_or(Ending::is_the_models))
            .then_some(Cause::Timeout),
    }
}

/// For an agent that ended before any model can have had a part in it.
fn false_start(facts: &Facts) -> Option<Ending> {
    let Facts { exit, said, .. } = facts;
    let cannot_run = CANNOT_RUN.contains(&exit.status) && exit.wall < START_UP;
    let lacks_a_file = || MISSING.iter().any(|sign| said.to_lowercase().contains(sign));
    let backend = facts.backend.description();
    let is_suspect = match backend.kind {
        Kind::Command if facts.has_model => exit.status != 0,
        Kind::Command => cannot_run || (exit.status != 0 && exit.wall < START_UP && lacks_a_file()),
        // The gateway cannot tell whether it has asked its model, so only its exit status does.
        _ if backend.is_opaque() => exit.status != 0,
        _ => true,
    };
    let (cause, what) = match cannot_run {
        true => (Cause::MachineFault, "cannot be started"),
        false => (Cause::Unknown, "ended before it had asked its model"),
    };
    (is_suspect && !facts.tally.has_asked && !facts.has_worked)
        .then(|| Ending::new(cause, format!("the agent {what} (status {}): {said}", exit.status)))
}
