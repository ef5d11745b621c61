//! The loop of our own agent: ask, act on why the model stopped, and compact in time.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::client::{Client, Reply};
use super::context::{self, ASK_FOR_NOTES, Context};
use super::history::History;
use super::orders::Orders;
use super::tools;
use crate::ending::{Cause, Ending};
use crate::gateway::format::{Said, Stop, ToolCall, faults};
use crate::support::json_name;

/// Answers in a row that have no call that can be run, and are no proper end either.
const MAX_WASTED_TURNS: u32 = 4;
const MAX_OVERFLOWS: u32 = 4;
/// A model that will not say where it is begins again each time, and would do so at its user's cost until the timeout.
const MAX_COMPACTIONS_WITHOUT_NOTES: u32 = 4;

const CUT_OFF: &str =
    "Your answer was cut off, as it was too long. Go on in smaller steps; edit_file changes part of a file.";
const MALFORMED: &str =
    "A tool call of yours was not run, as it could not be read. Its arguments must be one JSON object.";
const GO_ON: &str = "Go on with the task, or say that you have finished.";

pub(crate) struct Work<'a> {
    orders: &'a Orders,
    client: Client<'a>,
    prompt: &'a str,
    history: History<'a>,
    context: Context,
    /// The model's own, from the last compaction.
    notes: String,
    /// How often in a row it has answered without any.
    missed_notes: u32,
    wasted_turns: u32,
    /// Since the context last had room for more than its opening.
    overflows: u32,
}

impl<'a> Work<'a> {
    pub(crate) fn new(orders: &'a Orders, client: Client<'a>, prompt: &'a str) -> Self {
        let (history, context) = (History::new(orders, prompt), Context::new(orders.context_window));
        Self {
            orders,
            client,
            prompt,
            history,
            context,
            notes: String::new(),
            missed_notes: 0,
            wasted_turns: 0,
            overflows: 0,
        }
    }

    /// An error ends the agent. The gateway has seen the same answers, and so knows the cause.
    pub(crate) async fn until_done(mut self) -> Result<()> {
        loop {
            if self.context.is_nearly_full(self.size()) && self.is_worth_compacting() && self.takes_notes() {
                self.take_notes().await?;
                self.compact();
            }
            match self.client.ask(&self.history.request()).await? {
                Reply::Answer(said, _) if is_done(&said) => {
                    log(&said);
                    return Ok(());
                }
                Reply::Answer(said, tokens) => self.act_on(&said, tokens)?,
                Reply::Refused(refusal) => self.mend(refusal)?,
            }
        }
    }

    fn size(&self) -> usize {
        self.history.request().to_string().len()
    }

    fn act_on(&mut self, said: &Said, tokens: Option<u64>) -> Result<()> {
        log(said);
        let stop = said.stop.in_window(tokens, self.context.window);
        // To ask again would give the model a second try.
        ensure!(stop != Stop::Refusal, "the model has refused");
        if self.history.has_steps() {
            self.overflows = 0;
        }
        let calls = runnable_calls(said);
        let may_gain_room = self.history.has_steps() || !calls.is_empty();
        ensure!(stop != Stop::ContextLimit || may_gain_room, "one answer fills all the context that the task leaves");
        self.history.add_answer(said, &calls);
        self.context.count(tokens, self.size());
        if calls.is_empty() {
            self.waste_turn(&json_name(&stop))?;
        } else {
            let limit = self.context.result_bytes() / calls.len();
            let results: Vec<String> = calls.iter().map(|call| tools::run(call, limit.max(200))).collect();
            results.iter().for_each(|result| println!("{}", json!({"type": "result", "text": logged(result)})));
            self.history.add_results(&calls, &results);
            self.wasted_turns = 0;
        }
        match stop {
            Stop::AnswerLimit | Stop::ContextLimit => self.history.add_user_text(CUT_OFF),
            Stop::MalformedCall => self.history.add_user_text(MALFORMED),
            _ if calls.is_empty() => self.history.add_user_text(GO_ON),
            _ => {}
        }
        if stop == Stop::ContextLimit {
            ensure!(self.takes_notes(), "the context is full, and the model writes no notes");
            self.context.overflowed(self.size(), tokens);
            self.compact();
        }
        Ok(())
    }

    fn waste_turn(&mut self, why: &str) -> Result<()> {
        self.wasted_turns += 1;
        ensure!(self.wasted_turns < MAX_WASTED_TURNS, "{MAX_WASTED_TURNS} answers in a row were of no use: {why}");
        Ok(())
    }

    fn note_overflow(&mut self, refusal: &Ending) -> Result<()> {
        self.context.overflowed(self.size(), refusal.detail.as_deref().and_then(faults::window_in));
        self.overflows += 1;
        ensure!(self.overflows < MAX_OVERFLOWS, refusal.clone());
        Ok(())
    }

    fn mend(&mut self, refusal: Ending) -> Result<()> {
        match refusal.cause {
            Cause::ContextLimit if self.takes_notes() => {
                let too_large = self.size();
                self.note_overflow(&refusal)?;
                self.compact();
                ensure!(self.size() < too_large, refusal);
            }
            // The server could not read what the model wrote, and gives us none of it.
            Cause::MalformedCall => {
                self.waste_turn(&refusal.to_string())?;
                self.history.add_answer(&Said::in_events(self.orders.dialect, &[]), &[]);
                self.history.add_user_text(MALFORMED);
            }
            _ => bail!(refusal),
        }
        Ok(())
    }

    fn takes_notes(&self) -> bool {
        self.missed_notes < MAX_COMPACTIONS_WITHOUT_NOTES
    }

    /// Where the task alone takes most of the window, notes after every turn would gain nothing.
    fn is_worth_compacting(&self) -> bool {
        let fixed = self.fixed_size();
        self.size() > fixed + (2 * self.context.carried_bytes(fixed)).max(fixed / 4)
    }

    /// Of a request that holds only the task and the tools.
    fn fixed_size(&self) -> usize {
        History::new(self.orders, self.prompt).request().to_string().len()
    }

    /// A model that writes none keeps its earlier ones.
    async fn take_notes(&mut self) -> Result<()> {
        let mut asking = self.history.clone();
        asking.add_user_text(ASK_FOR_NOTES);
        match self.client.ask(&asking.request()).await? {
            Reply::Answer(said, _) => {
                ensure!(said.stop != Stop::Refusal, "the model has refused");
                self.overflows = 0;
                if said.turn.text.trim().is_empty() {
                    self.missed_notes += 1;
                } else {
                    (self.notes, self.missed_notes) = (said.turn.text, 0);
                }
            }
            Reply::Refused(refusal) if refusal.cause == Cause::ContextLimit => self.note_overflow(&refusal)?,
            Reply::Refused(refusal) => ensure!(refusal.cause == Cause::MalformedCall, refusal),
        }
        Ok(())
    }

    /// Each overflow in a row carries over less, and the third nothing.
    fn compact(&mut self) {
        let room = self.context.carried_bytes(self.fixed_size());
        let opening = match self.overflows {
            0 | 1 => context::opening(self.prompt, &self.notes, &self.history.steps(), room),
            2 => context::opening(self.prompt, &self.notes, &[], room / 2),
            _ => self.prompt.to_owned(),
        };
        let compacted = History::new(self.orders, &opening);
        let is_smaller = compacted.request().to_string().len() < self.size();
        self.history = if is_smaller { compacted } else { History::new(self.orders, self.prompt) };
        self.context.begin_again();
        println!("{}", json!({"type": "compaction", "context_window": self.context.window}));
    }
}

fn is_done(said: &Said) -> bool {
    said.stop == Stop::Finished && !said.turn.text.trim().is_empty()
}

fn runnable_calls(said: &Said) -> Vec<ToolCall> {
    let was_cut_off = matches!(said.stop, Stop::AnswerLimit | Stop::ContextLimit);
    // A server may close the brackets of a call that was cut off, which would then write half a file.
    let whole = &said.turn.calls[..said.turn.calls.len().saturating_sub(was_cut_off.into())];
    whole.iter().filter(|call| !call.is_malformed()).cloned().collect()
}

/// The recording has it all, and a long task must not end at the limit on output.
fn logged(text: &str) -> String {
    tools::shortened(text, 1000)
}

pub(crate) fn log(said: &Said) {
    let calls: Vec<_> =
        said.turn.calls.iter().map(|call| json!({"name": call.name, "arguments": logged(&call.arguments)})).collect();
    println!("{}", json!({"type": "answer", "text": logged(&said.turn.text), "calls": calls, "stop": said.stop}));
}
