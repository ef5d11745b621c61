//! Attends one running agent: keeps its time, reports its progress, and has its checks made one at a time.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use super::job::{Job, Note, Spent};
use crate::check::{Answer, Cancellation, MAX_SUBMISSION_BYTES, Reason, StepCache};
use crate::ending::Ending;
use crate::gateway::{Call, Secrets, Session, Tally};
use crate::sandbox::{Exit, Stamp, Stopper, Unreadable, Volume};

/// Ahead of a check's answer. An agent that reads none of them must not fill our memory.
const MAX_FAILURES_TOLD: usize = 200;
const TICK: Duration = Duration::from_millis(100);
/// A turn of the loop that takes longer than this shows that the runner was suspended, or its disk was.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub(super) enum Message {
    Gateway(Call),
    Checked(Result<Answer>),
    Exited(Result<Exit>),
}

struct Request {
    query: String,
    file: Bytes,
    reply: UnboundedSender<String>,
}

struct Checking {
    request: Request,
    began: Instant,
    cancellation: Arc<Cancellation>,
}

/// What the watch saw.
#[derive(Default)]
pub(super) struct Seen {
    pub elapsed: Duration,
    pub is_out_of_time: bool,
    /// The file as it was when time ran out, if the agent was let go on because that was in doubt.
    pub at_deadline: Option<Result<Vec<u8>, Unreadable>>,
    /// The file as it was before the model's last answer, which may prove to be over the budget.
    pub at_last_request: Option<Result<Vec<u8>, Unreadable>>,
    /// Why it was not let ask again.
    pub refusal: Option<Ending>,
    pub machine_fault: Option<anyhow::Error>,
    /// What `check_proof_bin` last told it.
    pub last_check: Option<String>,
}

pub(super) struct Watch<'a> {
    pub job: &'a Job<'a>,
    pub session: &'a Session<'a>,
    pub secrets: &'a Secrets,
    pub stopper: Stopper,
    pub volume: &'a Volume,
    /// The file that becomes the submission.
    pub file: PathBuf,
    pub messages: Sender<Message>,
}

struct State {
    started: Instant,
    seen: Seen,
    cache: Arc<StepCache>,
    running: Option<Checking>,
    waiting: Option<Request>,
    /// Of the file, when it was last read.
    stamp: Option<Stamp>,
}

fn spent_by(tally: &Tally, state: &State) -> Spent {
    Spent { time_secs: state.started.elapsed().saturating_sub(tally.excused).as_secs_f64(), usage: tally.usage }
}

pub(super) struct Watched {
    pub exit: Exit,
    pub seen: Seen,
}

impl Watch<'_> {
    pub(crate) fn until_exit(&self, messages: Receiver<Message>) -> Watched {
        let mut state = State {
            started: Instant::now(),
            seen: Seen::default(),
            cache: Arc::new(StepCache::in_memory()),
            running: None,
            waiting: None,
            stamp: None,
        };
        let mut turn_began = Instant::now();
        loop {
            let message = messages.recv_timeout(TICK);
            if turn_began.elapsed() > LONGEST_TURN {
                self.session.excuse_since(turn_began + TICK);
            }
            turn_began = Instant::now();
            match message {
                Ok(Message::Exited(exit)) => {
                    state.running.iter().for_each(|check| check.cancellation.cancel());
                    let elapsed = state.started.elapsed();
                    // An error means that the sandbox's own init was killed, which nothing inside can do.
                    let exit = exit.unwrap_or(Exit::of_killed(elapsed));
                    return Watched { exit, seen: Seen { elapsed, ..state.seen } };
                }
                Ok(Message::Gateway(Call::Check { query, file, reply })) => {
                    state.waiting = Some(Request { query, file, reply })
                }
                Ok(Message::Gateway(Call::Asking(hold))) => self.admit(&mut state, hold),
                Ok(Message::Gateway(Call::Answered)) if self.is_overdrawn() => self.stopper.stop(),
                Ok(Message::Gateway(Call::Halt)) => self.stopper.stop(),
                Ok(Message::Checked(answer)) => self.finish_check(&mut state, answer),
                Ok(Message::Gateway(Call::Answered)) | Err(_) => {}
            }
            self.keep_time(&mut state);
            self.report_progress(&mut state);
            self.tend_checks(&mut state);
        }
    }

    fn admit(&self, state: &mut State, hold: oneshot::Sender<Ending>) {
        // An edit within one tick of the clock leaves the stamp as it was.
        state.stamp = None;
        self.report_progress(state);
        let Some(allowance) = self.job.allowance else { return };
        match state.seen.refusal.clone().or_else(|| allowance.refusal(self.session.tally().usage)) {
            Some(refusal) => {
                self.stopper.stop();
                state.seen.refusal = Some(refusal.clone());
                let _ = hold.send(refusal);
            }
            None if state.seen.at_deadline.is_some() => state.seen.at_last_request = state.seen.at_deadline.clone(),
            None => state.seen.at_last_request = Some(self.volume.peek(&self.file, MAX_SUBMISSION_BYTES)),
        }
    }

    fn is_overdrawn(&self) -> bool {
        self.job.allowance.is_some_and(|allowance| allowance.overdraft(self.session.tally().usage).is_some())
    }

    fn keep_time(&self, state: &mut State) {
        let Some(limit) = self.job.time_limit.filter(|_| !state.seen.is_out_of_time) else { return };
        let tally = self.session.tally();
        let used = state.started.elapsed().saturating_sub(tally.excused);
        if used.saturating_sub(tally.in_doubt) > limit {
            state.seen.is_out_of_time = true;
            self.stopper.stop();
        } else if used > limit {
            state.seen.at_deadline.get_or_insert_with(|| self.volume.peek(&self.file, MAX_SUBMISSION_BYTES));
        } else {
            state.seen.at_deadline = None;
        }
    }

    fn report_progress(&self, state: &mut State) {
        let stamp = self.volume.stamp(&self.file);
        let may_have_changed = state.seen.at_deadline.is_none() && std::mem::replace(&mut state.stamp, stamp) != stamp;
        let mut file = may_have_changed.then(|| self.volume.peek(&self.file, MAX_SUBMISSION_BYTES).ok()).flatten();
        file.iter_mut().for_each(|bytes| self.secrets.scrub(bytes));
        // An editor empties a file before it writes it.
        let file = file.as_deref().filter(|bytes| !bytes.is_empty() && !self.is_overdrawn());
        let tally = self.session.tally();
        (self.job.on_note)(Note::Progress { spent: spent_by(&tally, state), file, amid_answer: tally.awaits_answer });
    }

    fn tend_checks(&self, state: &mut State) {
        match &state.running {
            Some(check) if check.request.reply.is_closed() => check.cancellation.cancel(),
            Some(_) => {}
            None => {
                let wanted = state.waiting.take().filter(|request| !request.reply.is_closed());
                state.running = wanted.map(|request| self.start_check(request, state.cache.clone()));
            }
        }
    }

    /// Nothing waits for the thread: a check may be queueing for a core long after its agent has ended.
    fn start_check(&self, request: Request, cache: Arc<StepCache>) -> Checking {
        let checking = Checking { request, began: Instant::now(), cancellation: Arc::default() };
        let (grader, task, messages) = (self.job.grader.clone(), self.job.task.clone(), self.messages.clone());
        let (query, file) = (checking.request.query.clone(), checking.request.file.clone());
        let cancellation = checking.cancellation.clone();
        // Weak, so that the reply ends with the request and not with the thread.
        let (reply, told) = (checking.request.reply.downgrade(), AtomicUsize::new(0));
        let listener = Arc::new(move |reason: &Reason| {
            let reply = reply.upgrade().filter(|_| told.fetch_add(1, Ordering::Relaxed) < MAX_FAILURES_TOLD);
            reply.into_iter().for_each(|reply| drop(reply.send(serde_json::to_string(reason).unwrap_or_default())));
        });
        let check = move || {
            drop(messages.send(Message::Checked(grader.advise(&task, &file, &query, &cache, &cancellation, listener))))
        };
        if let Err(error) = std::thread::Builder::new().spawn(check) {
            let _ =
                self.messages.send(Message::Checked(Err(anyhow::Error::new(error).context("cannot start a check"))));
        }
        checking
    }

    fn finish_check(&self, state: &mut State, answer: Result<Answer>) {
        let Some(Checking { request, began, cancellation }) = state.running.take() else { return };
        match answer {
            Ok(answer) => {
                let mut proof = request.file.to_vec();
                self.secrets.scrub(&mut proof);
                let spent = spent_by(&self.session.tally(), state);
                (self.job.on_note)(Note::Check { spent, proof: &proof, answer: &answer, took: began.elapsed() });
                if !cancellation.is_cancelled() {
                    state.seen.last_check = Some(answer.render());
                }
                let _ = request.reply.send(serde_json::to_string(&answer).unwrap_or_default());
            }
            // With no checker to guide it, the agent would fail for no fault of its own.
            Err(fault) => {
                state.seen.machine_fault = Some(fault);
                self.stopper.stop();
            }
        }
    }
}
