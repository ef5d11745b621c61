//! What a run shows while it works: a line for each verdict, and on a terminal a bar below them.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::scorecard::{dollars, duration};
use super::table::printable;
use crate::check::Verdict;
use crate::run::{Event, Happening};

/// Draws only on a terminal.
pub fn bar(length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:24} {pos}/{len}  {wide_msg}").expect("the template is valid");
    ProgressBar::new(length as u64).with_style(style)
}

pub struct Progress {
    bar: ProgressBar,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    began: Timestamp,
    pending: usize,
    running: usize,
    verdicts: BTreeMap<Verdict, usize>,
    spent: f64,
}

impl Default for Progress {
    fn default() -> Self {
        Self { bar: bar(0), state: Mutex::default() }
    }
}

impl Progress {
    pub fn show(&self, event: &Event) {
        let mut state = self.state.lock().unwrap();
        match &event.what {
            Happening::Began { pending, total, spent } => {
                (state.began, state.pending, state.spent) = (event.at, *pending, *spent);
                self.bar.set_length(*pending as u64);
                self.bar.enable_steady_tick(Duration::from_secs(1));
                self.line(&format!("{pending} of {total} tasks to do"));
            }
            Happening::Started { .. } => state.running += 1,
            Happening::Notice { task, message } => self.line(&format!("{task}: {message}")),
            Happening::Finished { record, spent } => {
                (state.running, state.spent) = (state.running - 1, *spent);
                *state.verdicts.entry(record.check_verdict).or_default() += 1;
                self.bar.inc(1);
                let cost = record
                    .equivalent_cost_usd
                    .filter(|cost| *cost > 0.0)
                    .map(|cost| format!("  {}", dollars(Some(cost))))
                    .unwrap_or_default();
                let note = record.error.as_deref().unwrap_or_default();
                self.line(
                    format!(
                        "[{}/{}] {:<8} {}{cost}  {note}",
                        self.bar.position(),
                        state.pending,
                        record.check_verdict,
                        record.benchmark
                    )
                    .trim_end(),
                );
            }
            Happening::Saved { .. } => return,
        }
        let done = self.bar.position() as usize;
        let verdicts = state.verdicts.iter().map(|(verdict, count)| format!("{count} {verdict}"));
        let left = (done > 0).then(|| {
            format!(
                "about {} left",
                duration(Some(
                    event.at.duration_since(state.began).as_secs_f64() * (state.pending - done) as f64 / done as f64
                ))
            )
        });
        let parts: Vec<String> =
            verdicts.chain([format!("{} running", state.running), dollars(Some(state.spent))]).chain(left).collect();
        self.bar.set_message(parts.join(" · "));
    }

    /// A closed pipe must not end a paid run.
    fn line(&self, text: &str) {
        self.bar.suspend(|| drop(writeln!(std::io::stdout(), "{}", printable(text))));
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}
