//! Options and steps that several commands share.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};

use crate::check::Checker;
use crate::sandbox::{Isolation, host};
use crate::suite::{Mode, Selection, Suite, source};
use crate::toolchain::{self, Choice, Toolchain};

#[derive(Debug, Clone, clap::Args)]
pub struct SuiteArg {
    /// official, official-706, starter, or a folder
    #[arg(long, env = "TLAPS_BENCH_SUITE", default_value = "official")]
    pub suite: String,
}

impl SuiteArg {
    pub fn open(&self, mode: Mode) -> Result<Suite> {
        Suite::open(&source::resolve(&self.suite)?, mode)
    }

    /// For commands that can do without, and so never download.
    pub fn folder_if_here(&self) -> Result<Option<PathBuf>> {
        source::resolve_offline(&self.suite)
    }
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Tasks")]
pub struct TaskArgs {
    #[command(flatten)]
    pub suite: SuiteArg,
    /// The kind of task
    #[arg(long, default_value = "proof-completion")]
    pub mode: Mode,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Toolchain")]
pub struct ToolArgs {
    #[command(flatten)]
    pub choice: Choice,
    /// Run with no isolation at all. Results and bundles say so
    #[arg(long)]
    pub no_container: bool,
}

impl ToolArgs {
    pub fn isolation(&self) -> Result<Isolation> {
        if self.no_container {
            return Ok(Isolation::None);
        }
        host::best_isolation().map_err(|error| {
            let is_rootfs = toolchain::find(&self.choice).ok().flatten().is_some_and(|found| found.rootfs().is_some());
            if is_rootfs {
                error
            } else {
                anyhow!("{error:#}\nOr pass --no-container to run with no isolation at all.")
            }
        })
    }

    pub fn toolchain(&self) -> Result<Toolchain> {
        toolchain::ensure(&self.choice)
    }

    pub fn checker(&self) -> Result<Checker> {
        let isolation = self.isolation()?;
        Checker::new(self.toolchain()?, isolation)
    }
}

/// Prints `text` and gives the status 0. A reader that has left, such as `head`, is no error.
pub fn print(text: impl AsRef<str>) -> Result<u8> {
    let text = text.as_ref();
    let ending = if text.ends_with('\n') || text.is_empty() { "" } else { "\n" };
    match write!(std::io::stdout(), "{text}{ending}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

pub fn jobs_parser() -> clap::builder::RangedU64ValueParser<usize> {
    clap::builder::RangedU64ValueParser::new().range(1..=1024)
}

pub fn positive_number(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_start_matches('$').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("write a number above zero, such as 2.5".into())
}
