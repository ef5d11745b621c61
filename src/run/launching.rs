//! Launches an agent, with the journal told before, during and after.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::entry::{Entry, Launch, Slot};
use super::folder::{round_folder, shelve};
use super::next::{self, Start};
use super::policy::charged;
use super::purse::Purse;
use super::runner::Runner;
use super::scribe::Scribe;
use super::settings::limit;
use super::stop::Halt;
use crate::agent::{Job, Note, Work, task_path};
use crate::ending::{Cause, Ending};
use crate::sandbox::Seed;
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::files::write_file;

/// A scheduler signals every process at once, and the agent may die of it before the runner hears.
const SIGNAL_DELAY: Duration = Duration::from_millis(500);

impl Runner<'_> {
    pub(super) fn launch(&self, task: &Arc<Task>, slot: &Slot) -> Result<()> {
        let policy = self.policy(&slot.task);
        let mut start = next::start_of(self.journal.history().task(&slot.task), slot, &policy);
        let mut recording = None;
        if let Some(source) = &self.source {
            let Some(recorded) = source.launch(slot, &policy, &self.folder)? else {
                let ending = Ending::new(Cause::Outage, "the recorded run has no result for this");
                return self.journal.append(Entry::Ended(Launch { ending, ..Launch::unheard_of(slot.clone(), None) }));
            };
            (start, recording) = (Start { workspace: start.workspace, ..recorded.start }, Some(recorded.folder));
        }
        let folder = self.place(slot).join("agent");
        let carried = self.prepare(task, slot, &start, &folder)?;
        let time_limit = limit(self.settings.timeout_secs).map(|whole| whole.saturating_sub(start.time_used));
        let spent_before = charged(self.journal.history().task(&slot.task).launches_of(slot.attempt), &policy);
        let purse = Purse::new(&slot.task, policy.budget, spent_before, &self.shares);
        self.journal.append(Entry::Started {
            slot: slot.clone(),
            from: start.file,
            conditions: self.conditions,
            time_limit_secs: time_limit.map(|time| time.as_secs_f64()),
            memory_limit_bytes: self.conduct.limits.memory,
        })?;

        let first_file = start.file.unwrap_or_else(|| Digest::of(task.file.shown()));
        let (scribe, has_warned) =
            (RefCell::new(Scribe::new(&self.journal, &self.folder, slot, first_file)), Cell::new(false));
        // The agent may be about to finish, and then its end puts everything on record.
        let on_note = |note: Note| match scribe.borrow_mut().take(note) {
            Err(error) if !has_warned.replace(true) => self.notice(&task.id, &format!("{error:#}")),
            _ => {}
        };
        let worked = self.agent.work(&Job {
            suite: self.suite,
            task,
            carried,
            folder: &folder,
            recording,
            limits: self.conduct.limits,
            time_limit,
            allowance: (!policy.budget.is_empty() || self.agent.options.max_cost.is_some()).then_some(&purse),
            grader: &self.grader,
            cancellation: &self.stop.cancellation,
            on_note: &on_note,
        });
        worked.iter().for_each(|work| purse.report(work.spent.usage));
        match worked {
            Ok(work) => self.conclude(slot, work, &folder),
            Err(error) => self.end_open_launch(slot, Ending::new(Cause::MachineFault, format!("{error:#}"))),
        }?;
        self.stop_if_pointless(slot);
        Ok(())
    }

    /// Clears the agent's folder, and gives the earlier work that it starts with.
    fn prepare(&self, task: &Task, slot: &Slot, start: &Start, folder: &Path) -> Result<Vec<Seed>> {
        shelve(folder)?;
        let Some(file) = start.file.map(|digest| self.folder.submission(digest)).transpose()? else {
            return start.workspace.map_or(Ok(Vec::new()), |digest| self.folder.workspace(&task.id, digest));
        };
        if slot.round == 0 && file == task.file.shown().as_bytes() {
            return Ok(Vec::new());
        }
        let mut carried = start.workspace.map_or(Ok(Vec::new()), |digest| self.folder.workspace(&task.id, digest))?;
        carried.retain(|seed| seed.path != task_path(task));
        carried.push(Seed::new(task_path(task), file));
        write_file(&folder.join("prompt.txt"), self.agent.prompt(task, true))?;
        Ok(carried)
    }

    /// The journal comes first. What is only there for people to read cannot undo the work by failing.
    fn conclude(&self, slot: &Slot, mut work: Work, folder: &Path) -> Result<()> {
        if work.ending.cause == Cause::AgentKilled && !self.stop.sleep(SIGNAL_DELAY) {
            work.ending = Cause::Interrupted.into();
        }
        let mut mishaps = std::mem::take(&mut work.mishaps);
        let submission = match &work.submission {
            Ok(bytes) => Ok(self.reserve.ensure(|| self.folder.save_submission(bytes))?),
            Err(reason) => Err(reason.clone()),
        };
        let workspace = (self.settings.max_continuations > 0)
            .then(|| self.folder.save_workspace(&slot.task, &self.agent.workspace_of(&work)))
            .and_then(|saved| saved.map_err(|error| mishaps.push(error)).ok());
        let launch = Launch {
            slot: slot.clone(),
            ending: work.ending.clone(),
            status: work.exit.map_or(0, |exit| exit.status),
            submission,
            has_changed: work.has_changed,
            workspace,
            usage: work.spent.usage,
            time_secs: work.spent.time_secs,
            excused_secs: Some(work.tally.excused.as_secs_f64()).filter(|seconds| *seconds > 0.0),
            refused_requests: work.tally.refused,
            efforts: work.tally.efforts.clone(),
            cpu_secs: work.exit.map(|exit| exit.cpu.as_secs_f64()),
            peak_memory_bytes: work.exit.map(|exit| exit.peak_memory),
        };
        self.reserve.ensure(|| self.journal.jot(Entry::Ended(launch.clone())))?;
        self.journal.sync()?;

        let relative = round_folder(&slot.task, slot.attempt, slot.round);
        let written = [
            work.submission.iter().try_for_each(|bytes| write_file(&folder.join("solution.tla"), bytes)),
            work.last_check
                .iter()
                .try_for_each(|text| write_file(&self.place(slot).join("grading/agent_check.result"), text)),
            self.agent.write_transcript(folder),
            self.conduct.session_dir.iter().try_for_each(|kept| self.agent.keep_session(&work, &kept.join(&relative))),
        ];
        mishaps.extend(written.into_iter().filter_map(Result::err));
        mishaps.iter().for_each(|error| self.notice(&slot.task, &format!("{error:#}; its work is kept all the same")));
        Ok(())
    }

    /// Ends a launch with what the journal last heard of it.
    pub(super) fn end_open_launch(&self, slot: &Slot, ending: Ending) -> Result<()> {
        let mut launch = Launch { ending, ..self.last_launch(slot)? };
        if let Some(draft) = launch.submission.as_ref().ok().filter(|_| launch.has_changed) {
            self.folder.submit_draft(&slot.task, *draft)?;
        }
        // A request may have been under way.
        let was_killed = launch.ending.cause == Cause::RunnerKilled && self.settings.model.is_some();
        launch.usage.unmetered_requests += u64::from(was_killed || launch.usage.model_requests > 0);
        self.journal.append(Entry::Ended(launch))
    }

    pub(super) fn last_launch(&self, slot: &Slot) -> Result<Launch> {
        let history = self.journal.history();
        let round = history.task(&slot.task).round(slot);
        round.and_then(|round| round.launches.last()).cloned().context("the journal has no such launch")
    }

    fn stop_if_pointless(&self, slot: &Slot) {
        let (policy, history) = (self.policy(&slot.task), self.journal.history());
        let round = history.task(&slot.task).round(slot).filter(|round| next::stops_the_run(round, &policy));
        if let Some(last) = round.and_then(|round| round.launches.last()) {
            self.stop.request(Halt::after(&last.ending));
        }
    }
}
