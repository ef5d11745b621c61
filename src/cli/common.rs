//! Options and steps that several commands share.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use bytesize::ByteSize;

use crate::check::{Checker, Limits};
use crate::sandbox::{Isolation, best_isolation};
use crate::suite::{Mode, Selection, Suite, problem_sets, source};
use crate::toolchain::{self, Choice};

#[derive(Debug, Clone, clap::Args)]
pub(super) struct SuiteArg {
    /// official, official-706, newest, starter, a git repository as URL@COMMIT, or a folder
    #[arg(long, env = "TLAPS_BENCH_SUITE", default_value = "official")]
    pub suite: String,
}

impl SuiteArg {
    pub(super) fn open(&self, mode: Mode) -> Result<Suite> {
        Suite::open(&source::resolve(&self.suite)?, mode)
    }

    /// For commands that can do without, and so never download.
    pub(super) fn folder_if_here(&self) -> Result<Option<PathBuf>> {
        source::resolve_offline(&self.suite)
    }
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Tasks")]
pub(super) struct TaskArgs {
    #[command(flatten)]
    pub suite: SuiteArg,
    /// The kind of task. A named problem set implies module tasks
    #[arg(
        long,
        default_value = "proof-completion",
        default_value_ifs = problem_sets::NAMES.map(|name| ("task_list", name, "proof-from-scratch-module"))
    )]
    pub mode: Mode,
    #[command(flatten)]
    selection: SelectionArgs,
}

impl TaskArgs {
    pub(super) fn selection(&self) -> Selection {
        self.selection.clone().into()
    }
}

#[derive(Debug, Clone, clap::Args)]
struct SelectionArgs {
    /// Only tasks whose id contains one of these comma-separated texts
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Only these tasks, in this order: `core`, a problem set (`current`, `retired` or `next`), or a file with one id a line
    #[arg(long, value_name = "FILE")]
    task_list: Option<String>,
    /// Only N of those tasks, drawn at random
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    sample: Option<u64>,
    /// Which sample to draw [default: 0]
    #[arg(long, value_name = "S", requires = "sample")]
    seed: Option<u64>,
}

impl From<SelectionArgs> for Selection {
    fn from(arguments: SelectionArgs) -> Self {
        let SelectionArgs { filter, task_list, sample, seed } = arguments;
        Self { filter, task_list, sample, seed }
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
pub(super) struct ChoiceArgs {
    /// A rootfs, an exported archive, a tlapm installation, or `none` to try agents with no provers [default: found automatically]
    #[arg(long, value_name = "PATH", env = "TLAPS_BENCH_TOOLCHAIN")]
    pub toolchain: Option<PathBuf>,
    /// Work out the toolchain's digest and run its canaries again
    #[arg(long)]
    pub force_build: bool,
    #[arg(skip)]
    pub stdlib: Option<PathBuf>,
}

impl From<ChoiceArgs> for Choice {
    fn from(arguments: ChoiceArgs) -> Self {
        let ChoiceArgs { toolchain, force_build, stdlib } = arguments;
        Self { toolchain, force_build, stdlib }
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Toolchain")]
pub(super) struct ToolArgs {
    #[command(flatten)]
    pub choice: ChoiceArgs,
    /// Run with no isolation at all. Results and bundles say so
    #[arg(long)]
    pub no_container: bool,
}

impl ToolArgs {
    pub(super) fn choice(&self) -> Choice {
        self.choice.clone().into()
    }

    pub(super) fn isolation(&self) -> Result<Isolation> {
        if self.no_container {
            return Ok(Isolation::None);
        }
        best_isolation().map_err(|error| {
            let is_rootfs =
                toolchain::find(&self.choice()).ok().flatten().is_some_and(|found| found.rootfs().is_some());
            if is_rootfs {
                error
            } else {
                anyhow!("{error:#}\nOr pass --no-container to run with no isolation at all.")
            }
        })
    }

    pub(super) fn checker(&self) -> Result<Checker> {
        let isolation = self.isolation()?;
        Checker::new(toolchain::ensure(&self.choice())?, isolation)
    }
}

/// The limits of one check, but for its time, whose flag differs between commands.
#[derive(Debug, Clone, clap::Args)]
pub(super) struct CheckLimitArgs {
    /// The most cores that one check uses. It gets that many times its timeout in CPU time, on any machine
    #[arg(long, value_name = "N", default_value_t = Limits::default().cpus, value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub check_cpus: u32,
    /// Memory for each tlapm of a check, with its prover
    #[arg(long, value_name = "SIZE", default_value = "12GiB", value_parser = check_memory)]
    pub check_memory: u64,
}

fn check_memory(size: &str) -> Result<u64, String> {
    match size.parse::<ByteSize>()? {
        size if size < ByteSize::gb(1) => {
            Err(format!("{size} is too little for the provers; give at least 1GB, with its unit"))
        }
        size => Ok(size.as_u64()),
    }
}

impl CheckLimitArgs {
    pub(super) fn with_timeout(&self, seconds: u64) -> Limits {
        Limits { seconds, cpus: self.check_cpus, memory_bytes: self.check_memory }
    }
}

/// Prints `text` and gives the status 0. A reader that has left, such as `head`, is no error.
pub(super) fn print(text: impl AsRef<str>) -> Result<u8> {
    let text = text.as_ref();
    let ending = if text.ends_with('\n') || text.is_empty() { "" } else { "\n" };
    match write!(std::io::stdout(), "{text}{ending}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

pub(super) fn jobs_parser() -> clap::builder::RangedU64ValueParser<usize> {
    clap::builder::RangedU64ValueParser::new().range(1..=1024)
}

pub(super) fn positive_number(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_start_matches('$').parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("write a number above zero, such as 2.5".into())
}
