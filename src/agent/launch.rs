//! Runs an agent in its sandbox, with a gateway session, and collects what it leaves.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result};

use super::backend::ANSWER;
use super::blame::{self, Facts};
use super::job::{Job, Spent, Work};
use super::ready::Agent;
use super::transcript::OUTPUT;
use super::watch::{Message, Seen, Watch, Watched};
use super::{output, prompt, transcript, workspace};
use crate::check::{self, Code, MAX_SUBMISSION_BYTES, Reason};
use crate::gateway::{SessionSettings, Tally};
use crate::sandbox::{Exit, HOME, Sandbox, Seed, Stopper, Streams, Unreadable, Volume, WORKSPACE};
use crate::support::excerpt;
use crate::support::files::{decode_text, read_prefix, write_file};

/// Of a workspace that is carried into a continuation, and of each folder that is kept for the user.
const MAX_KEPT_BYTES: u64 = 64 << 20;
const ERRORS: &str = "stderr.txt";

/// An agent that has ended.
struct Finished {
    exit: Exit,
    volume: Volume,
    tally: Tally,
    seen: Seen,
}

impl Agent {
    pub(super) fn launch(&self, job: &Job) -> Result<Work> {
        fs::create_dir_all(job.folder).with_context(|| format!("cannot create {}", job.folder.display()))?;
        let prompt = self.prompt(job.task, !job.carried.is_empty());
        let [(input, mut prompt_pipe), (out, out_pipe), (errors, error_pipe)] =
            [std::io::pipe()?, std::io::pipe()?, std::io::pipe()?];
        let (folder, secrets, stopper) = (job.folder, &self.gateway.settings().secrets, &OnceLock::<Stopper>::new());
        std::thread::scope(|scope| {
            // An agent that never reads its prompt makes this write fail, which is its own affair.
            scope.spawn(move || prompt_pipe.write_all(prompt.as_bytes()));
            let savers = [(out, OUTPUT), (errors, ERRORS)].map(|(pipe, name)| {
                scope.spawn(move || {
                    let saved = output::save(pipe, &folder.join(name), secrets);
                    stopper.get().filter(|_| saved.broke_limit).into_iter().for_each(Stopper::stop);
                    saved
                })
            });
            let finished = self.supervise(job, Streams::new(input, out_pipe, error_pipe), stopper)?;
            let saved = savers.map(|saver| saver.join().expect("saving output does not panic"));
            let work = self.collect(job, finished, saved.iter().any(|stream| stream.broke_limit));
            Ok(Work { mishaps: saved.into_iter().filter_map(|stream| stream.failure).collect(), ..work })
        })
    }

    /// A shell, or the backend's command, on the user's own terminal. Gives its exit status.
    pub(crate) fn interact(&self, job: &Job) -> Result<i32> {
        let finished = self.supervise(job, Streams::inherited()?, &OnceLock::new())?;
        finished.seen.machine_fault.map_or(Ok(finished.exit.status), Err)
    }

    fn supervise(&self, job: &Job, streams: Streams, stopper: &OnceLock<Stopper>) -> Result<Finished> {
        let mut sandbox = Sandbox::new(self.checker.isolation)?;
        let token = session_token()?;
        let spec = self.spec(&mut sandbox, job, &token)?;
        let mut process = sandbox.spawn(spec, streams)?;
        let (stopper, volume) = (stopper.get_or_init(|| process.stopper()).clone(), process.volume());
        job.cancellation.register(stopper.clone());
        let (messages, received) = mpsc::channel();
        let (calls, exits) = (messages.clone(), messages.clone());
        let on_call = Box::new(move |call| drop(calls.send(Message::Gateway(call))));
        let settings = SessionSettings { token, folder: job.folder.to_owned(), replay: job.recording.clone(), on_call };
        let session = self.gateway.open(process.listener.take().context("the sandbox has no gateway")?, settings)?;
        std::thread::Builder::new().spawn(move || exits.send(Message::Exited(process.wait())).is_ok())?;
        let (secrets, file) = (&self.gateway.settings().secrets, self.file_to_submit(job));
        let watch = Watch { job, session: &session, secrets, stopper, volume: &volume, file, messages };
        let Watched { exit, seen } = watch.until_exit(received);
        Ok(Finished { exit, volume, tally: session.close(), seen })
    }

    fn file_to_submit(&self, job: &Job) -> PathBuf {
        if self.options.backend.is_one_shot() { ANSWER.into() } else { workspace::task_path(job.task) }
    }

    fn collect(&self, job: &Job, Finished { exit, volume, tally, seen }: Finished, broke_output_limit: bool) -> Work {
        let time = seen.elapsed.saturating_sub(tally.excused);
        let is_late = |limit: Duration| seen.at_deadline.is_some() && time > limit;
        let is_out_of_time = seen.is_out_of_time || job.time_limit.is_some_and(is_late);
        let overdraft = job.allowance.and_then(|allowance| allowance.overdraft(tally.usage));
        let within_budget = seen.at_last_request.filter(|_| overdraft.is_some());
        let in_time = seen.at_deadline.filter(|_| is_out_of_time);
        let file =
            within_budget.or(in_time).unwrap_or_else(|| volume.read(self.file_to_submit(job), MAX_SUBMISSION_BYTES));
        let has_changed = match self.options.backend.is_one_shot() {
            true => file.is_ok(),
            false => file.as_deref() != Ok(workspace::starting_text(job.task, &job.carried)),
        };
        let is_in_question = exit.stop.is_none() && exit.status != 0;
        let machine_fault =
            seen.machine_fault.or_else(|| is_in_question.then(|| job.grader.confirm_the_machine().err()).flatten());
        let ending = blame::ending(&Facts {
            backend: self.options.backend,
            has_model: self.route.is_some(),
            exit,
            tally: &tally,
            machine_fault: machine_fault.map(|fault| format!("{fault:#}")),
            is_out_of_time,
            spent_out: overdraft.or(seen.refusal),
            broke_output_limit,
            run_is_stopping: job.cancellation.is_cancelled(),
            has_worked: has_changed || seen.last_check.is_some(),
            said: first_words(job.folder),
        });
        Work {
            submission: self.submission(job, file),
            ending,
            has_changed,
            spent: Spent { time_secs: time.as_secs_f64(), usage: tally.usage },
            exit: Some(exit),
            tally,
            last_check: seen.last_check,
            volume: Some(volume),
            mishaps: Vec::new(),
        }
    }

    fn submission(&self, job: &Job, file: Result<Vec<u8>, Unreadable>) -> Result<Vec<u8>, Reason> {
        let mut bytes = if self.options.backend.is_one_shot() {
            let answer = file.map_err(|unreadable| explain(unreadable, "the model's answer"))?;
            prompt::module_in(job.task, &decode_text(&answer))?
        } else {
            file.map_err(|unreadable| explain(unreadable, "the task file"))?
        };
        self.gateway.settings().secrets.scrub(&mut bytes);
        Ok(bytes)
    }

    /// The files that the agent left in `folder` of its sandbox.
    fn left_in(&self, work: &Work, folder: &str) -> Vec<Seed> {
        let mut files = work.volume.as_ref().map(|volume| volume.snapshot(folder, MAX_KEPT_BYTES)).unwrap_or_default();
        files.iter_mut().for_each(|file| self.gateway.settings().secrets.scrub(&mut file.content));
        files
    }

    pub(crate) fn workspace_of(&self, work: &Work) -> Vec<Seed> {
        self.left_in(work, WORKSPACE)
    }

    /// Copies the agent's home and workspace into `folder`.
    pub(crate) fn keep_session(&self, work: &Work, folder: &Path) -> Result<()> {
        let mut files = [HOME, WORKSPACE].into_iter().flat_map(|kept| self.left_in(work, kept));
        files.try_for_each(|file| write_file(&folder.join(file.path.strip_prefix("/")?), file.content))
    }

    /// From what is in a job's folder, unless it is there already.
    pub(crate) fn write_transcript(&self, folder: &Path) -> Result<()> {
        let file = folder.join("transcript.txt");
        if !self.options.backend.is_launched() || file.exists() {
            return Ok(());
        }
        let (backend, secrets) = (self.options.backend.description(), &self.gateway.settings().secrets);
        transcript::write(&backend, folder, &folder.join(OUTPUT), &file, secrets).context("cannot write the transcript")
    }
}

fn first_words(folder: &Path) -> String {
    let start = |name| excerpt(decode_text(&read_prefix(&folder.join(name), 600).unwrap_or_default()).trim(), 500);
    [ERRORS, OUTPUT, "refused.log"].map(start).join(" ").trim().to_owned()
}

fn explain(unreadable: Unreadable, what: &str) -> Reason {
    match unreadable {
        Unreadable::Missing => Reason::new(Code::NoSubmission, None, format!("{what} is missing")),
        Unreadable::NotRegular => {
            Reason::new(Code::NoSubmission, None, format!("{what} is a link, a pipe or a folder, not a regular file"))
        }
        Unreadable::TooLarge => check::too_large(),
    }
}

fn session_token() -> Result<String> {
    let mut random = [0; 16];
    std::io::Read::read_exact(&mut fs::File::open("/dev/urandom")?, &mut random)?;
    Ok(format!("sk-bench-{}", hex::encode(random)))
}
