//! `status`.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::report::follow::Following;
use crate::report::status::{Monitor, fitted};

#[derive(clap::Args)]
pub(super) struct StatusArgs {
    /// A run's folder, or a folder with runs or shards below it
    #[arg(required = true, value_name = "RUN")]
    paths: Vec<PathBuf>,
    /// Print one JSON object; with --watch, one on each line
    #[arg(long)]
    json: bool,
    /// Show it again every two seconds, until the run ends
    #[arg(long)]
    watch: bool,
    /// Print the transcript of the task whose id contains TASK as it grows, until the task ends
    #[arg(long, value_name = "TASK", conflicts_with_all = ["json", "watch"])]
    follow: Option<String>,
}

pub(super) fn status(StatusArgs { paths, json, watch, follow }: StatusArgs) -> Result<u8> {
    let mut monitor = Monitor::of(paths);
    monitor.refresh()?;
    if let Some(task) = follow {
        let mut following = Following::of(monitor, &task)?;
        while write(&following.news()?)? && !following.has_ended() {
            std::thread::sleep(Duration::from_millis(300));
        }
        return Ok(0);
    }
    let terminal = console::Term::stdout();
    loop {
        let (status, (rows, columns)) = (monitor.status(), terminal.size());
        let text = match (json, watch) {
            (true, _) => serde_json::to_string(&status)?,
            (false, true) if terminal.is_term() => {
                terminal.clear_screen()?;
                fitted(&status.text(), columns.into(), usize::from(rows).saturating_sub(1))
            }
            (false, true) => status.text() + "\n",
            (false, false) => status.text(),
        };
        if !write(&(text + "\n"))? || !watch || monitor.is_at_rest() {
            return Ok(0);
        }
        std::thread::sleep(Duration::from_secs(2));
        monitor.refresh()?;
    }
}

/// False once the reader has left.
fn write(text: &str) -> Result<bool> {
    let mut out = std::io::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}
