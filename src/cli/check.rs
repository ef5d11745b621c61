//! `check` and `mcp`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::common::{CheckLimitArgs, SuiteArg, ToolArgs, jobs_parser, print};
use crate::agent::mcp;
use crate::check::inquiry::{Desk, Inquiry};
use crate::check::{self, Answer, Code, Listener, Reason, Report};
use crate::suite::Mode;
use crate::support::files::write_file;

#[derive(clap::Args)]
pub(super) struct CheckArgs {
    /// A task file, filled in, or any module with proofs
    file: PathBuf,
    /// The kind of task [default: proof-completion]
    #[arg(long)]
    mode: Option<Mode>,
    /// The task of the suite that the file answers, whatever the file is named
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Check every proof in the file, under its own assumptions. The default where it answers no task
    #[arg(long, conflicts_with_all = ["task", "mode", "canonical_replay_required"])]
    no_task: bool,
    /// Another folder to look for imported modules in. Implies --no-task
    #[arg(short = 'I', value_name = "DIR", conflicts_with_all = ["task", "mode", "canonical_replay_required"])]
    include: Vec<PathBuf>,
    /// The folder with the untouched task and its context [default: the suite's task of that name, or else git's first commit]
    #[arg(long, value_name = "DIR", env = "TLAPS_BENCHMARK_DIR")]
    benchmark_dir: Option<PathBuf>,
    /// Where the verdict is also written [default: <file>.result]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print one JSON object: verdict, reasons and obligations
    #[arg(long)]
    json: bool,
    /// Only parse and resolve names
    #[arg(long)]
    sany_only: bool,
    /// Give tlapm the whole context from the start
    #[arg(long)]
    full: bool,
    /// Prove every step afresh
    #[arg(long)]
    no_cache: bool,
    /// Decide every obligation, instead of stopping at the first that fails
    #[arg(long)]
    keep_verifying: bool,
    /// How many tlapm processes may run at once [default: as many as there are cores, up to --check-cpus]
    #[arg(long, value_name = "N", value_parser = jobs_parser())]
    shards: Option<usize>,
    /// Refuse to check against anything but --benchmark-dir or the suite
    #[arg(long)]
    canonical_replay_required: bool,
    /// The default
    #[arg(long, hide = true, conflicts_with = "no_container")]
    container: bool,
    /// Nothing is ever committed
    #[arg(long, hide = true)]
    no_git_track: bool,
}

/// What `check` and `mcp` share.
#[derive(clap::Args)]
pub(super) struct Setting {
    #[command(flatten)]
    suite: SuiteArg,
    /// CPU seconds for the check, for each of --check-cpus; 0 = no limit
    #[arg(long, value_name = "SECONDS", env = "TLAPS_CHECK_TIMEOUT", default_value_t = check::Limits::default().seconds)]
    timeout: u64,
    #[command(flatten)]
    limits: CheckLimitArgs,
    #[command(flatten)]
    tlapm: TlapmArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

impl Setting {
    fn desk(self) -> Desk {
        let Self { suite, timeout, limits, tlapm, tools } = self;
        Desk::new(suite.suite, limits.with_timeout(timeout), move || tlapm.over(&tools).checker())
    }
}

pub(super) fn mcp(setting: Setting) -> Result<u8> {
    let desk = setting.desk();
    let check = move |request: mcp::Request, cancellation| {
        let mcp::Request { file, keep_verifying, sany_only, include, task, mode } = request;
        let cancellation = Some(cancellation);
        Inquiry { file, keep_verifying, sany_only, include, task, mode, cancellation, ..Inquiry::default() }
            .answer(&desk)
    };
    mcp::serve(check).map(|()| 0)
}

/// The original's way to name a toolchain.
#[derive(Debug, Clone, Default, clap::Args)]
pub(super) struct TlapmArgs {
    /// The tlapm executable of a host installation
    #[arg(long, value_name = "FILE")]
    tlapm: Option<PathBuf>,
    /// Its standard library, if that is elsewhere
    #[arg(long, value_name = "DIR")]
    tlapm_lib: Option<PathBuf>,
}

impl TlapmArgs {
    pub(super) fn over(&self, tools: &ToolArgs) -> ToolArgs {
        let mut tools = tools.clone();
        tools.choice.toolchain =
            self.tlapm.clone().map(|name| which::which(&name).unwrap_or(name)).or(tools.choice.toolchain);
        tools.choice.stdlib = self.tlapm_lib.clone();
        tools
    }
}

pub(super) fn check(arguments: CheckArgs, setting: Setting) -> Result<u8> {
    let report = match arguments.inquiry().answer(&setting.desk()) {
        Err(error) if arguments.json => Answer::Judged(Report::because(Code::ToolFailed, format!("{error:#}"))),
        judged => judged?,
    };
    let text = report.render();
    match write_file(&arguments.output.clone().unwrap_or(arguments.file.with_extension("result")), &text) {
        // A file can be checked in a folder that is not ours to write in.
        Err(error) if arguments.output.is_none() => tracing::debug!("{error:#}"),
        written => written?,
    }
    print(if arguments.json { serde_json::to_string(&report)? } else { text })?;
    Ok(report.exit_code())
}

impl CheckArgs {
    fn inquiry(&self) -> Inquiry {
        let log: Listener = Arc::new(|reason: &Reason| tracing::info!("{}", reason.headline()));
        Inquiry {
            file: self.file.clone(),
            mode: self.mode,
            task: self.task.clone(),
            no_task: self.no_task,
            include: self.include.clone(),
            benchmark_dir: self.benchmark_dir.clone(),
            canonical_replay_required: self.canonical_replay_required,
            sany_only: self.sany_only,
            full: self.full,
            no_cache: self.no_cache,
            keep_verifying: self.keep_verifying,
            shards: self.shards,
            cancellation: None,
            listener: (!self.json).then_some(log),
        }
    }
}
