//! `run`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use bytesize::ByteSize;
use clap::parser::ValueSource;
use clap::{Args, FromArgMatches};

use super::agent::AgentArgs;
use super::common::{CheckLimitArgs, TaskArgs, ToolArgs, jobs_parser, print};
use super::exit::AT_MAX_COST;
use super::experiment::ExperimentArgs;
use super::plan;
use super::results::{conclude, write_summary};
use super::resume::CommandLine;
use crate::report::progress::Progress;
use crate::report::words;
use crate::run::folder::RunFolder;
use crate::run::settings::DEFAULT_TIMEOUT_SECS;
use crate::run::shard::Shard;
use crate::run::{Event, Flags, Halt, Happening, Pacing, Prepared, Request, Resume, Room, Signals, Stored};
use crate::sandbox::{fitness, host};
use crate::{check, refuse};

#[derive(Debug, Clone, clap::Args)]
pub(super) struct RunArgs {
    /// How many tasks to work on at once
    #[arg(long, default_value_t = 1, value_parser = jobs_parser())]
    jobs: usize,
    /// Where the results go [default: results/<mode>/<backend>/<time>]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Finish the run in --output-dir or, if it has finished, try once more what has not passed. Needs no other flag
    #[arg(long, requires = "output_dir")]
    resume: bool,
    /// Like --resume, but leave a finished run as it is
    #[arg(long, requires = "output_dir", conflicts_with = "resume")]
    finish: bool,
    /// Show the plan, with what it is likely to cost, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// For --dry-run: the runs to go by [default: the same agent's beside --output-dir, or else the published ones]
    #[arg(long, value_name = "PATH")]
    estimate_from: Vec<PathBuf>,
    /// Do only part I of N, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Independent attempts at each task, for pass@k
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    attempts: u32,
    /// After a failure, let a fresh agent go on in the same workspace, up to N times
    #[arg(long, value_name = "N", default_value_t = 0)]
    max_continuations: u32,
    /// Launches to add when the provider is out of service
    #[arg(long, value_name = "N", default_value_t = 3)]
    infra_retries: u32,
    /// Keep each agent's home and workspace under this folder
    #[arg(long, value_name = "DIR")]
    session_dir: Option<PathBuf>,
    /// Keep them under ~/.tlaps-bench/sessions
    #[arg(long)]
    keep_container: bool,
    /// Do not start the agent's CLI once before the run
    #[arg(long)]
    skip_preflight: bool,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    agent: AgentArgs,
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    pacing: PacingArgs,
    #[command(flatten)]
    pub tools: ToolArgs,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Limits")]
struct LimitArgs {
    /// Seconds that the agent has for a task; 0 = no limit
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT_SECS)]
    timeout: u64,
    /// CPU seconds for one check, for each of --check-cpus; 0 = no limit
    #[arg(long, value_name = "SECONDS", default_value_t = check::Limits::default().seconds)]
    check_timeout: u64,
    #[command(flatten)]
    check: CheckLimitArgs,
    /// Memory for one agent, such as 4GiB [default: 16GiB, or three quarters of what this job may use]
    #[arg(long, value_name = "SIZE")]
    task_memory: Option<ByteSize>,
    /// Space for all the files of one agent. They are held in memory
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    task_disk: ByteSize,
    /// Processes and threads for one agent
    #[arg(long, value_name = "N", default_value_t = 2048, value_parser = clap::value_parser!(u64).range(8..=1_000_000))]
    task_processes: u64,
}

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Pacing")]
struct PacingArgs {
    /// A script that prints {"five_hour": {"utilization", "resets_at"}, "seven_day": {...}}
    #[arg(long, value_name = "FILE")]
    usage_script: Option<PathBuf>,
    /// Wait while the script reports more of the 5-hour quota used than this; 0 = never [default: 95, for claude_code 80]
    #[arg(long, value_name = "PERCENT")]
    quota_5h: Option<f64>,
    /// The same for the 7-day quota
    #[arg(long, value_name = "PERCENT", default_value_t = 95.0)]
    quota_7d: f64,
    /// How often a task may wait for a quota before the run stops
    #[arg(long, value_name = "N", default_value_t = 6)]
    quota_max_waits: u32,
    /// Launch no agent while less memory than this is free
    #[arg(long, value_name = "GB", default_value_t = 0.0)]
    min_free_gb: f64,
}

impl From<PacingArgs> for Pacing {
    fn from(arguments: PacingArgs) -> Self {
        let PacingArgs { usage_script, quota_5h, quota_7d, quota_max_waits, min_free_gb } = arguments;
        Self { usage_script, quota_5h, quota_7d, quota_max_waits, min_free_gb }
    }
}

/// A command line, with all that it takes over from the run that it resumes.
struct Resolved {
    arguments: RunArgs,
    request: Request,
    /// Those that the run is to keep.
    flags: Flags,
}

impl RunArgs {
    pub(super) fn request(&self) -> Request {
        let limits = &self.limits;
        Request {
            suite: self.tasks.suite.suite.clone(),
            mode: self.tasks.mode,
            selection: self.tasks.selection(),
            shard: self.shard,
            variant: self.experiment.variant,
            agent: self.agent.clone().into(),
            sampling: self.experiment.sampling(),
            prompt_file: self.experiment.prompt.clone(),
            budget: self.experiment.budget(),
            attempts: self.attempts,
            max_continuations: self.max_continuations,
            timeout_secs: limits.timeout,
            check_limits: limits.check.with_timeout(limits.check_timeout),
            room: Room { memory: limits.task_memory, disk: limits.task_disk, processes: limits.task_processes },
            jobs: self.jobs,
            infra_retries: self.infra_retries,
            pacing: self.pacing.clone().into(),
            skip_preflight: self.skip_preflight,
            output_dir: self.output_dir.clone(),
            session_dir: self.session_dir.clone(),
            keeps_sessions: self.keep_container,
            resume: match (self.resume, self.finish) {
                (true, _) => Resume::Retry,
                (false, true) => Resume::Finish,
                (false, false) => Resume::No,
            },
            earlier: None,
        }
    }

    fn resolved(self) -> Result<Resolved> {
        let line =
            CommandLine::parse(Self::augment_args(clap::Command::new("run")), std::env::args_os().skip(2).collect())?;
        let request = self.request();
        let stored = if self.resume || self.finish { Stored::read(&RunFolder::new(request.folder()))? } else { None };
        // A mistyped folder must not start a paid run on the defaults.
        if self.resume && stored.is_none() && line.is_bare() {
            refuse!(
                "{} holds no run to resume; check --output-dir, or leave out --resume to start one",
                request.folder().display()
            );
        }
        // One backend's flags are no use to another.
        let has_chosen = line.matches.value_source("backend") == Some(ValueSource::CommandLine);
        let Some(stored) = stored.filter(|run| !has_chosen || run.settings.backend == request.agent.backend) else {
            return Ok(Resolved { arguments: self, request, flags: line.flags() });
        };
        let line = line.completed_from(&stored)?;
        let arguments = Self::from_arg_matches(&line.matches)?;
        Ok(Resolved { request: arguments.request().resuming(stored.settings), arguments, flags: line.flags() })
    }
}

pub(super) fn run(arguments: RunArgs) -> Result<u8> {
    let Resolved { arguments, request, flags } = arguments.resolved()?;
    if arguments.dry_run {
        return plan::show(&request, &arguments.tools, &arguments.estimate_from);
    }
    host::limit_heaps();
    fitness::make_room_for(request.jobs)?;
    let signals = Signals::catch()?;
    let root = request.folder();
    let prepared = Prepared::new(&request, &root, || arguments.tools.checker())?;
    let root = request.reserve(root);
    let opened = prepared.open(&root, flags, &|warning| tracing::warn!("{warning}"))?;
    let progress = Progress::of(&root);
    let notify = |event: Event| {
        if let Happening::Saved { settings, records } = event.what
            && let Err(error) = write_summary(&root, settings, records)
        {
            tracing::warn!("{error:#}");
        }
        progress.show(&event);
    };
    let mut runner = prepared.runner(opened, &signals, &notify)?;
    let halt = runner.regrade_under_todays_rules().and_then(|()| runner.execute());
    progress.finish();
    prepared.remember_secrets(&root).unwrap_or_else(|error| tracing::warn!("{error:#}"));
    match halt? {
        None => conclude(&runner.folder).and_then(|status| runner.mark_finished().map(|()| status)),
        Some(halt) => say_how_to_go_on(&halt, &root, runner.spent()),
    }
}

fn say_how_to_go_on(halt: &Halt, root: &Path, dollars: f64) -> Result<u8> {
    let cost =
        if dollars > 0.0 { format!(" It has cost {} so far.", words::dollars(Some(dollars))) } else { String::new() };
    let hint =
        format!("What was done is saved.{cost} To go on: tlaps-bench run --output-dir {} --resume", root.display());
    let (status, more) = match halt {
        Halt::Failed(why) => bail!("{why}\n{hint}"),
        Halt::Budget => (AT_MAX_COST, " --max-cost MORE"),
        Halt::Signal(number) => (128 + *number as u8, ""),
    };
    // The terminal may be gone.
    let _ = print(format!("\nThe run was {halt}. {hint}{more}"));
    Ok(status)
}
