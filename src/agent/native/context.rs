//! How full the model's context is, and what of a conversation goes into the next when it is compacted.

use super::tools::shortened;
use crate::gateway::format::Message;

/// Proofs and JSON are dense. Counts from the provider replace this guess for all that it has seen.
const BYTES_IN_A_TOKEN: u64 = 3;
/// What the sizes of results go by until the window is known.
const ASSUMED_WINDOW: u64 = 64_000;
const MAX_RESULT_BYTES: u64 = 100_000;
const MAX_RECENT_BYTES: u64 = 120_000;

pub(crate) const ASK_FOR_NOTES: &str = "Your context is nearly full, so this conversation will now be replaced by your notes. \
    Call no tool. Write briefly what you need in order to go on: what is proved, what has failed and why, and what to \
    try next. The files stay as they are.";

pub(crate) struct Context {
    /// In tokens.
    pub window: Option<u64>,
    counted: Option<Count>,
    /// As the last count had it.
    bytes_in_a_token: f64,
}

/// The provider's last count.
#[derive(Clone, Copy)]
struct Count {
    tokens: u64,
    /// Of the request that holds all that it counted.
    bytes: usize,
}

impl Context {
    pub(crate) fn new(window: Option<u64>) -> Self {
        Self { window, counted: None, bytes_in_a_token: BYTES_IN_A_TOKEN as f64 }
    }

    pub(crate) fn begin_again(&mut self) {
        self.counted = None;
    }

    pub(crate) fn count(&mut self, tokens: Option<u64>, request_bytes: usize) {
        self.counted = tokens.filter(|tokens| *tokens > 0).map(|tokens| Count { tokens, bytes: request_bytes });
        if let Some(Count { tokens, bytes }) = self.counted {
            self.bytes_in_a_token = (bytes as f64 / tokens as f64).clamp(1.5, 5.0);
        }
    }

    pub(crate) fn tokens(&self, request_bytes: usize) -> u64 {
        match self.counted {
            Some(Count { tokens, bytes }) => tokens + request_bytes.saturating_sub(bytes) as u64 / BYTES_IN_A_TOKEN,
            None => (request_bytes as f64 / self.bytes_in_a_token) as u64,
        }
    }

    /// The last quarter is for the next answer, or for the notes.
    pub(crate) fn is_nearly_full(&self, request_bytes: usize) -> bool {
        self.window.is_some_and(|window| self.tokens(request_bytes) > window / 4 * 3)
    }

    /// Takes note that a request did not fit. `stated` is the window, if the error named it.
    pub(crate) fn overflowed(&mut self, request_bytes: usize, stated: Option<u64>) {
        let at_most = stated.unwrap_or(self.tokens(request_bytes));
        self.window = Some(self.window.unwrap_or(u64::MAX).min(at_most));
    }

    fn bytes_in_window(&self) -> u64 {
        (self.window.unwrap_or(ASSUMED_WINDOW) as f64 * self.bytes_in_a_token) as u64
    }

    /// For all the results of one turn.
    pub(crate) fn result_bytes(&self) -> usize {
        (self.bytes_in_window() / 6).min(MAX_RESULT_BYTES) as usize
    }

    /// For all that is carried over, beside an opening of `fixed_bytes`. It leaves most of the room free.
    pub(crate) fn carried_bytes(&self, fixed_bytes: usize) -> usize {
        ((self.bytes_in_window() / 4 * 3).saturating_sub(fixed_bytes as u64) / 3).min(MAX_RECENT_BYTES) as usize
    }
}

/// The start of the next conversation. Steps are retold, as signed reasoning is valid only where it was written.
pub(crate) fn opening(prompt: &str, notes: &str, steps: &[Message], room: usize) -> String {
    let notes = shortened(notes.trim(), room / 2);
    let mut left = room.saturating_sub(notes.len());
    let retold = steps.iter().rev().map(|step| shortened(&retold(step), room / 4));
    let mut recent: Vec<String> = retold
        .take_while(|step| left.checked_sub(step.len() + 1).inspect(|rest| left = *rest).is_some())
        .filter(|step| !step.is_empty())
        .collect();
    recent.reverse();
    let mut opening = format!("{prompt}\nYou have been at work on this, and the files hold what you have done.\n");
    for (heading, text) in [("Your notes", notes), ("Your latest steps", recent.join("\n"))] {
        if !text.is_empty() {
            opening += &format!("\n{heading}:\n{text}\n");
        }
    }
    opening
}

fn retold(step: &Message) -> String {
    match step {
        Message::Assistant(turn) => {
            let words = Some(turn.text.trim()).filter(|text| !text.is_empty()).map(|text| format!("You said: {text}"));
            let calls = turn.calls.iter().map(|call| format!("You called {} with {}", call.name, call.arguments));
            words.into_iter().chain(calls).collect::<Vec<_>>().join("\n")
        }
        Message::ToolResult { text, .. } => format!("It gave: {text}"),
        Message::User(text) | Message::System(text) => format!("You were told: {text}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn what_is_carried_over_fits_its_room_and_ends_with_the_last_step(
            notes in "[a∀]{0,900}", results in prop::collection::vec("[b∀]{0,500}", 1..20), room in 0..3000usize,
        ) {
            let result = |text: &String| Message::ToolResult { call_id: String::new(), text: format!("{text}.") };
            let opening = opening("Prove.", &notes, &results.iter().map(result).collect::<Vec<_>>(), room);
            prop_assert!(opening.starts_with("Prove.") && opening.len() <= room + 120);
            prop_assert!(room < 400 || opening.contains("Your latest steps") && opening.ends_with(".\n"));
        }
    }
}
