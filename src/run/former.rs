//! Format 1 kept a running launch out of its journal, in a marker, a draft and the recorded traffic.

use anyhow::Result;

use super::entry::{Entry, FormerLaunch, Slot, submitted};
use super::folder::{RunFolder, round_folder};
use super::journal::Journal;
use super::next::{Action, Step, next_step};
use super::policy::Policy;
use super::settings::Settings;
use crate::check::MAX_SUBMISSION_BYTES;
use crate::gateway::recorded_usage;
use crate::support::files::{read_prefix, read_text};

/// Puts on record what each launch had paid for, and had written, when its runner was killed.
pub(crate) fn salvage(folder: &RunFolder, journal: &Journal, settings: &Settings) -> Result<()> {
    // With no salvage and no leaving out in the way, the next step is the launch that was running.
    let policy = Policy { goes_on: false, ..Policy::of(settings) };
    for task in &settings.tasks {
        let history = journal.history().task(&task.id).clone();
        let Some(Step { slot, action: Action::Launch { .. } }) = next_step(&task.id, &history, &policy) else {
            continue;
        };
        // It took up a task that was left out as a new attempt.
        let as_a_new_attempt = Slot { attempt: history.attempts.len() + 1, round: 0, ..slot.clone() };
        for slot in [slot, as_a_new_attempt] {
            let agent = folder.root.join(round_folder(&task.id, slot.attempt, slot.round)).join("agent");
            // The marker holds how many launches came before its own.
            let on_record = journal.history().task(&task.id).round(&slot).map_or(0, |round| round.launches.len());
            if !read_text(&agent.join("running")).is_ok_and(|before| before == on_record.to_string()) {
                continue;
            }
            let (draft, usage) = (read_prefix(&agent.join("draft.tla"), MAX_SUBMISSION_BYTES), recorded_usage(&agent));
            journal.append(Entry::Launched(FormerLaunch {
                slot,
                termination: "INTERRUPTED".into(),
                ended: None,
                status: 128 + libc::SIGKILL,
                submission: submitted(draft.ok().map(|bytes| folder.save_submission(&bytes)).transpose()?),
                trouble: None,
                usage,
                refused_requests: 0,
                time_secs: usage.model_time_secs,
                cpu_secs: None,
                peak_memory_bytes: None,
            }))?;
        }
    }
    Ok(())
}
