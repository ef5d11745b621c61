//! Takes one task from wherever the journal has it to its end.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::folder::{round_folder, shelve, task_folder};
use super::journal::{Entry, Grade, Launch, Round, Slot};
use super::settings::{PlannedTask, limit};
use super::{Event, Halt, Runner, Termination};
use crate::agent::{DRAFT, Ended, Job, Work, prompt};
use crate::check::{self, Code, MAX_SUBMISSION_BYTES, Report, StepCache, Verdict};
use crate::gateway::{Fault, recorded_usage, retry_wait};
use crate::sandbox::{Limits, Seed, WORKSPACE};
use crate::suite::Task;
use crate::support::digest::Digest;
use crate::support::files::{read_prefix, read_text, write_file};

/// Marks an agent's folder until its launch is in the journal. Holds how many launches came before.
const RUNNING: &str = "running";

pub(super) enum Step {
    Work(Slot),
    Grade(Slot),
}

/// What a task carries from one launch to the next while this process lives.
#[derive(Default)]
struct Thread {
    workspace: Vec<Seed>,
    outages: u32,
    quota_waits: u32,
}

impl Runner<'_> {
    pub(super) fn next_step(&self, task: &str) -> Option<Step> {
        let (attempts, (pass, _)) = (self.journal.attempts(task), self.journal.pass());
        let slot = |attempt, round| Slot { task: task.to_owned(), attempt, round, pass };
        let verdicts = || attempts.iter().flatten().filter_map(Round::scored).map(|(_, grade)| grade.verdict);
        for (index, rounds) in attempts.iter().enumerate() {
            for (number, round) in rounds.iter().enumerate() {
                let is_whole = round.launches.last().is_some_and(|launch| launch.termination.is_the_models_own());
                // A submission that the tools failed on is graded again, not paid for again.
                let awaits_grade = round
                    .grade
                    .as_ref()
                    .is_none_or(|grade| grade.reasons == [Code::ToolFailed] && grade.slot.pass < pass);
                if awaits_grade {
                    return Some(if is_whole {
                        Step::Grade(slot(index + 1, number))
                    } else {
                        Step::Work(slot(index + 1, number))
                    });
                }
            }
        }
        let latest = attempts.last().and_then(|rounds| Some((rounds.len(), rounds.last()?.scored()?.1)));
        if let Some((rounds, grade)) = latest
            && grade.slot.pass == pass
            && grade.verdict >= Verdict::Fail
            && rounds <= self.settings.max_continuations as usize
        {
            return Some(Step::Work(slot(attempts.len(), rounds)));
        }
        let grades =
            || attempts.iter().filter_map(|rounds| Some((rounds[0].grade.as_ref()?, rounds[0].scored().is_some())));
        let made = grades().filter(|(grade, counts)| *counts || grade.slot.pass == pass).count();
        let may_retry =
            !verdicts().any(|verdict| verdict == Verdict::Pass) && grades().all(|(grade, _)| grade.slot.pass < pass);
        let wants_another = (made < self.settings.attempts as usize || may_retry)
            && !verdicts().any(|verdict| verdict == Verdict::Skip);
        wants_another.then(|| Step::Work(slot(attempts.len() + 1, 0)))
    }

    pub(super) fn load(&self, planned: &PlannedTask) -> Result<Task> {
        let task = self.suite.load(self.suite.entry(&planned.id).context("it is no longer in the suite")?)?;
        ensure!(
            task.input_hash() == planned.input,
            "its files have changed since the run began; restore them, then pass --resume"
        );
        Ok(task)
    }

    pub(super) fn advance(&self, planned: &PlannedTask) -> Result<()> {
        if self.stop.reason().is_some() {
            return Ok(());
        }
        (self.notify)(Event::Started { task: &planned.id });
        let task = Arc::new(self.load(planned)?);
        self.folder.save_input(&task, self.agent)?;
        let mut thread = Thread::default();
        while let Some(step) = self.next_step(&task.id).filter(|_| !self.stop.cancellation.is_cancelled()) {
            match step {
                Step::Grade(slot) => self.grade(&task, slot)?,
                Step::Work(_) if self.stop.reason().is_some() => break,
                Step::Work(_) if self.agent.gateway.is_over_budget() => self.stop.request(Halt::Budget),
                Step::Work(slot) => self.work(&task, slot, &mut thread)?,
            }
        }
        if let Some(record) = self.journal.record(&self.settings, planned) {
            write_file(
                &self.folder.root.join(task_folder(&task.id)).join("result.json"),
                serde_json::to_string_pretty(&record)? + "\n",
            )?;
            if self.next_step(&task.id).is_none() {
                (self.notify)(Event::Finished { record: &record, spent: self.journal.spent() });
            }
        }
        self.save_if_due()
    }

    fn place(&self, slot: &Slot) -> PathBuf {
        self.folder.root.join(round_folder(&slot.task, slot.attempt, slot.round))
    }

    fn launches(&self, slot: &Slot, round: usize) -> Vec<Launch> {
        let attempts = self.journal.attempts(&slot.task);
        attempts
            .get(slot.attempt - 1)
            .and_then(|rounds| rounds.get(round))
            .map(|round| round.launches.clone())
            .unwrap_or_default()
    }

    fn work(&self, task: &Arc<Task>, slot: Slot, thread: &mut Thread) -> Result<()> {
        let notice = |message: &str| (self.notify)(Event::Notice { task: &task.id, message });
        if !self.conduct.pacing.wait_for_room(self.settings.backend, self.stop, notice) {
            self.stop.request(Halt::Failed("the quota is still used up; pass --resume when it is renewed".into()));
        }
        if self.stop.reason().is_some() {
            return Ok(());
        }
        let place = self.place(&slot);
        let folder = place.join("agent");
        self.salvage(task, &slot, &folder)?;
        shelve(&folder)?;
        write_file(&folder.join(RUNNING), self.launches(&slot, slot.round).len().to_string())?;
        let mut work = self.agent.work(self.job(task, &slot, &folder, thread)?)?;
        // A scheduler signals every process at once, and the agent may die of it before we hear.
        if work.ended.is_none() && work.status > 128 && !self.stop.sleep(Duration::from_millis(500)) {
            work.ended = Some(Ended::Interrupted);
        }
        let (termination, trouble) = termination(&work, self.stop.cancellation.is_cancelled());
        let submission = match &work.submission {
            Ok(bytes) => Ok(self.folder.save_submission(bytes)?),
            Err(reason) => Err(reason.clone()),
        };

        self.journal.append(Entry::Launched(Launch {
            slot: slot.clone(),
            termination,
            ended: work.ended,
            status: work.status,
            submission,
            trouble: trouble.clone(),
            usage: work.tally.usage,
            refused_requests: work.tally.refused,
            time_secs: work.wall.as_secs_f64(),
            cpu_secs: work.cpu.map(|cpu| cpu.as_secs_f64()),
            peak_memory_bytes: work.peak_memory,
        }))?;
        std::fs::remove_file(folder.join(RUNNING))?;
        work.submission.iter().try_for_each(|bytes| write_file(&folder.join("solution.tla"), bytes))?;
        work.last_check.iter().try_for_each(|text| write_file(&place.join("grading/agent_check.result"), text))?;
        thread.workspace = std::mem::take(&mut work.left);
        if termination.is_the_models_own() {
            (thread.outages, thread.quota_waits) = (0, 0);
            return Ok(());
        }
        self.recover(task, slot, &work, &trouble.unwrap_or_default(), thread)
    }

    /// Puts on record what a launch had paid for, and had written, when its runner was killed.
    fn salvage(&self, task: &Task, slot: &Slot, folder: &Path) -> Result<()> {
        let on_record = self.launches(slot, slot.round).len().to_string();
        if !read_text(&folder.join(RUNNING)).is_ok_and(|before| before == on_record) {
            return Ok(());
        }
        let usage = recorded_usage(folder);
        if usage.model_requests == 0 && !folder.join(DRAFT).exists() {
            return Ok(());
        }
        let draft = read_prefix(&folder.join(DRAFT), MAX_SUBMISSION_BYTES)
            .unwrap_or_else(|_| task.file.text.clone().into_bytes());
        self.journal.append(Entry::Launched(Launch {
            slot: slot.clone(),
            termination: Termination::Interrupted,
            ended: Some(Ended::Interrupted),
            status: 128 + libc::SIGKILL,
            submission: Ok(self.folder.save_submission(&draft)?),
            trouble: None,
            usage,
            refused_requests: 0,
            time_secs: usage.model_time_secs,
            cpu_secs: None,
            peak_memory_bytes: None,
        }))
    }

    fn job<'a>(&'a self, task: &'a Arc<Task>, slot: &Slot, folder: &'a Path, thread: &mut Thread) -> Result<Job<'a>> {
        // Work that was paid for and then cut short goes on from where it was, in the time that was left.
        // Not every agent is metered, so an edit counts as payment too.
        let untouched = Digest::of(&task.file.text);
        let was_paid = |launch: &Launch| {
            launch.usage.model_requests > 0 || launch.submission.as_ref().is_ok_and(|digest| *digest != untouched)
        };
        let paid: Vec<Launch> = self
            .launches(slot, slot.round)
            .into_iter()
            .filter(|launch| was_paid(launch) && !self.settings.backend.is_one_shot())
            .collect();
        let earlier_round = slot.round.checked_sub(1).and_then(|round| self.launches(slot, round).pop());
        let start = paid.last().or(earlier_round.as_ref()).and_then(|launch| launch.submission.as_ref().ok());
        let start = start
            .map(|digest| self.folder.submission(*digest))
            .transpose()?
            .filter(|bytes| slot.round > 0 || bytes != task.file.text.as_bytes());
        let mut carried = std::mem::take(&mut thread.workspace);
        let own_file = Path::new(WORKSPACE).join(task.file.name());
        carried.retain(|seed| start.is_some() && seed.path != own_file);
        carried.extend(start.map(|bytes| Seed::new(own_file, bytes)));
        if !carried.is_empty() {
            write_file(
                &folder.join("prompt.txt"),
                prompt(task, self.settings.backend, self.agent.skills.folder(), true),
            )?;
        }
        let used = Duration::from_secs_f64(paid.iter().map(|launch| launch.time_secs).sum());
        let relative = round_folder(&slot.task, slot.attempt, slot.round);
        Ok(Job {
            suite: self.suite,
            task,
            carried,
            may_continue: self.settings.max_continuations > 0,
            folder,
            recording: self.agent.options.replay.as_ref().map(|run| run.join(&relative).join("agent")),
            limits: Limits {
                wall: limit(self.settings.timeout_secs).map(|whole| whole.saturating_sub(used)),
                ..self.conduct.limits
            },
            check_limit: limit(self.settings.check_timeout_secs),
            keep_in: self.conduct.session_dir.as_ref().map(|sessions| sessions.join(&relative)),
            cancellation: &self.stop.cancellation,
        })
    }

    /// After a launch that was cut short for no fault of the model's.
    fn recover(&self, task: &Task, slot: Slot, work: &Work, trouble: &str, thread: &mut Thread) -> Result<()> {
        let notice = |message: String| (self.notify)(Event::Notice { task: &task.id, message: &message });
        let halt = |remedy: &str| self.stop.request(Halt::Failed(format!("{trouble}\n{remedy}, then pass --resume")));
        match &work.tally.fault {
            Some(Fault::BadKey(_)) => halt("Check the key or log in again"),
            Some(Fault::Rejected(_)) => halt("Check --model, --reasoning-effort and the endpoint"),
            Some(Fault::OverBudget) => self.stop.request(Halt::Budget),
            Some(Fault::Quota(_, wait))
                if wait.is_none() || thread.quota_waits >= self.conduct.pacing.quota_max_waits =>
            {
                halt("Add credit or wait for the quota")
            }
            None if work.ended == Some(Ended::Interrupted) => self.stop.request(Halt::Signal(libc::SIGTERM)),
            _ => {}
        }
        // The proof may have been finished before the trouble began.
        if let Some(bytes) = work
            .submission
            .as_ref()
            .ok()
            .filter(|bytes| *bytes != task.file.text.as_bytes() && !self.stop.cancellation.is_cancelled())
        {
            let report = self.check(task, bytes);
            if report.verdict == Verdict::Pass {
                return self.record_grade(slot, &report);
            }
        }
        let wait = match &work.tally.fault {
            _ if self.stop.reason().is_some() => return Ok(()),
            Some(Fault::Quota(_, Some(renewal))) => {
                thread.quota_waits += 1;
                *renewal + retry_wait()
            }
            _ if thread.outages < self.conduct.infra_retries => {
                thread.outages += 1;
                (retry_wait() * (1 << (thread.outages - 1).min(2))).mul_f64(1.0 + fastrand::f64() / 2.0)
            }
            _ => {
                thread.outages = 0;
                return self.record_grade(slot, &check::finish(task, Report::because(Code::NotGraded, trouble)));
            }
        };
        notice(format!("{trouble}; trying again in {:.0} s", wait.as_secs_f64()));
        self.stop.sleep(wait);
        Ok(())
    }

    pub(super) fn check(&self, task: &Task, submission: &[u8]) -> Report {
        let options = check::Options {
            cancellation: Some(self.stop.cancellation.clone()),
            ..check::Options::for_grading(limit(self.settings.check_timeout_secs), self.conduct.jobs)
        };
        self.agent.checker.check(task, submission, &options, &StepCache::default())
    }

    fn grade(&self, task: &Task, slot: Slot) -> Result<()> {
        let launch = self.launches(&slot, slot.round).pop().context("there is nothing to grade")?;
        let report = match launch.submission {
            Ok(digest) => {
                let bytes = self.folder.submission(digest)?;
                write_file(&self.place(&slot).join("agent/solution.tla"), &bytes)?;
                // A tool that was killed from outside gets one more chance, unless the run is being stopped.
                Some(self.check(task, &bytes))
                    .filter(|report| {
                        report.codes() != [Code::ToolFailed] || !self.stop.sleep(Duration::from_millis(500))
                    })
                    .unwrap_or_else(|| self.check(task, &bytes))
            }
            Err(reason) => check::finish(task, Report::failed(vec![reason], Vec::new())),
        };
        if report.codes().contains(&Code::NotGraded)
            || (report.verdict != Verdict::Pass && self.stop.cancellation.is_cancelled())
        {
            self.stop.request(Halt::Signal(libc::SIGTERM));
            return Ok(());
        }
        self.record_grade(slot, &report)
    }

    pub(super) fn record_grade(&self, slot: Slot, report: &Report) -> Result<()> {
        let grading = self.place(&slot).join("grading");
        write_file(&grading.join("check.result"), report.render())?;
        write_file(&grading.join("check.json"), serde_json::to_vec(report)?)?;
        self.journal.append(Entry::Graded(Grade::of(slot, report)))
    }
}

/// Whose doing the end of a launch was and, if not the model's, what happened.
fn termination(work: &Work, run_is_stopping: bool) -> (Termination, Option<String>) {
    let broke_a_limit = work.ended.is_some_and(|ended| !matches!(ended, Ended::Timeout | Ended::Interrupted));
    match (&work.tally.fault, work.ended, &work.never_started) {
        _ if broke_a_limit => (Termination::Ok, None),
        (Some(fault @ Fault::OverBudget), ..) => (Termination::Interrupted, Some(fault.to_string())),
        (Some(fault @ Fault::Quota(..)), ..) => (Termination::QuotaExhausted, Some(fault.to_string())),
        (Some(fault), ..) => (Termination::InfraError, Some(fault.to_string())),
        (None, Some(Ended::Interrupted), _) => (Termination::Interrupted, None),
        _ if run_is_stopping && work.status != 0 => (Termination::Interrupted, None),
        (None, _, Some(why)) => (Termination::InfraError, Some(why.clone())),
        (None, Some(_), None) => (Termination::Timeout, None),
        (None, None, None) if work.tally.was_left_waiting() => {
            (Termination::InfraError, Some("the agent gave up on a provider that stayed silent".into()))
        }
        (None, None, None) => (Termination::Ok, None),
    }
}
