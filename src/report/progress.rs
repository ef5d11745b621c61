//! What a run shows while it works: a line for each verdict and, on a terminal, its status below them.

use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::status::{Monitor, fitted};
use super::words::{dollars, duration, printable};
use crate::run::{Event, Happening, Record};

const BAR_WIDTH: usize = 24;

fn styled(length: usize, message: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{bar:{BAR_WIDTH}}} {{pos}}/{{len}}  {{{message}}}"));
    ProgressBar::new(length as u64).with_style(style.expect("the template is valid"))
}

/// Draws only on a terminal.
pub fn bar(length: usize) -> ProgressBar {
    styled(length, "wide_msg")
}

pub struct Progress {
    bar: ProgressBar,
    _stops_when_dropped: mpsc::Sender<()>,
}

impl Progress {
    /// `folder` is the run's.
    pub fn of(folder: &Path) -> Self {
        let (bar, (sender, stopped)) = (styled(0, "msg"), mpsc::channel());
        let (drawn, mut monitor) = (bar.clone(), Monitor::of(vec![folder.to_owned()]));
        let draw = move || {
            while stopped.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout) {
                if monitor.refresh().is_ok() && !drawn.is_finished() {
                    drawn.set_message(message(&monitor, &drawn));
                }
            }
        };
        // A run can do without its display.
        if !bar.is_hidden() {
            let _ = std::thread::Builder::new().spawn(draw);
        }
        Self { bar, _stops_when_dropped: sender }
    }

    pub fn show(&self, event: &Event) {
        match &event.what {
            Happening::Began { pending, total } => {
                self.bar.set_length(*pending as u64);
                self.bar.reset_elapsed();
                self.line(&format!("{pending} of {total} tasks to do"));
            }
            Happening::Notice { task, message } => self.line(&format!("{task}: {message}")),
            Happening::Finished { record } => self.finished(record),
            Happening::Saved { .. } => {}
        }
    }

    fn finished(&self, record: &Record) {
        let cost =
            record.equivalent_cost_usd.filter(|cost| *cost > 0.0).map(|cost| format!("  {}", dollars(Some(cost))));
        let (cost, note) = (cost.unwrap_or_default(), record.error.as_deref().unwrap_or_default());
        // Under the lock of standard output, no two jobs print the same number.
        let _in_turn = std::io::stdout().lock();
        self.bar.inc(1);
        let (done, pending) = (self.bar.position(), self.bar.length().unwrap_or(0));
        self.line(
            format!("[{done}/{pending}] {:<8} {}{cost}  {note}", record.check_verdict, record.benchmark).trim_end(),
        );
    }

    /// A closed pipe must not end a paid run.
    fn line(&self, text: &str) {
        let mut out = std::io::stdout().lock();
        self.bar.suspend(|| drop(writeln!(out, "{}", printable(text))));
    }

    pub fn finish(&self) {
        self.bar.finish_and_clear();
    }
}

fn message(monitor: &Monitor, bar: &ProgressBar) -> String {
    let (status, done, pending) = (monitor.status(), bar.position(), bar.length().unwrap_or(0));
    let seconds_left = bar.elapsed().as_secs_f64() * pending.saturating_sub(done) as f64 / done as f64;
    let left = if done > 0 { format!(" · about {} left", duration(Some(seconds_left))) } else { String::new() };
    let (rows, columns) = console::Term::stderr().size();
    let beside_the_bar = usize::from(columns).saturating_sub(BAR_WIDTH + format!(" {done}/{pending}  ").len());
    let table = fitted(&status.table(), columns.into(), usize::from(rows) * 2 / 3);
    format!("{}\n{table}", fitted(&(status.counts() + &left), beside_the_bar, 1)).trim_end().to_owned()
}
