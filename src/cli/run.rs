//! `run`.

mod plan;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use bytesize::ByteSize;
use clap::parser::ValueSource;
use clap::{Args, FromArgMatches};

use super::AT_MAX_COST;
use super::common::{TaskArgs, ToolArgs, jobs_parser, print};
use super::experiment::ExperimentArgs;
use super::resume::CommandLine;
use super::signals::stop_on_signals;
use crate::agent::{self, Agent, Credentials};
use crate::bundle::{self, PackOptions};
use crate::check::{self, Checker, RULES_VERSION};
use crate::gateway::Fingerprints;
use crate::refuse;
use crate::report::progress::Progress;
use crate::report::table::Document;
use crate::report::{Run, Scoring, scorecard};
use crate::run::folder::{BUNDLE, RunFolder, SUMMARY};
use crate::run::settings::{DEFAULT_TIMEOUT_SECS, FORMAT_VERSION, PlannedTask, Settings};
use crate::run::setup::Setup;
use crate::run::shard::Shard;
use crate::run::{Conduct, Event, Flags, Halt, Happening, Opened, Pacing, Record, Resume, Runner, StopSignal, Stored};
use crate::sandbox::{Limits, fitness, host};
use crate::suite::{Entry, Suite};
use crate::support::files::{cache_dir, home_dir, parent, write_atomic};

#[derive(Debug, Clone, clap::Args)]
pub struct RunArgs {
    /// How many tasks to work on at once
    #[arg(long, default_value_t = 1, value_parser = jobs_parser())]
    pub jobs: usize,
    /// Where the results go [default: results/<mode>/<backend>/<time>]
    #[arg(long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,
    /// Finish the run in --output-dir or, if it has finished, try once more what has not passed. Needs no other flag
    #[arg(long, requires = "output_dir")]
    pub resume: bool,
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
    pub shard: Option<Shard>,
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
    agent: agent::Options,
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    pacing: Pacing,
    #[command(flatten)]
    tools: ToolArgs,
    /// Of the run that is being resumed.
    #[arg(skip)]
    earlier: Option<Settings>,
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
    check: super::common::CheckLimitArgs,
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

impl LimitArgs {
    fn for_one_task(&self) -> Result<Limits> {
        if self.task_memory.iter().chain([&self.task_disk]).any(|size| *size < ByteSize::mib(1)) {
            refuse!("--task-memory and --task-disk take a size with a unit, such as 4GiB");
        }
        // It must not shrink with --jobs, or scores would. A quarter stays free for the runner and the checks.
        let most = (host::usable_memory() / 4 * 3).clamp(1 << 30, Limits::default().memory);
        Ok(Limits {
            wall: None,
            cpu: None,
            memory: self.task_memory.map_or(most, |size| size.as_u64()),
            processes: self.task_processes,
            disk: self.task_disk.as_u64(),
        })
    }
}

/// All that a run needs, found before any task starts.
pub struct Prepared {
    suite: Suite,
    agent: Agent,
    pub settings: Settings,
}

impl RunArgs {
    pub fn folder(&self) -> PathBuf {
        let stamp = || jiff::ZonedDateTime::now().strftime("%Y%m%d_%H%M%S").to_string();
        self.output_dir.clone().unwrap_or_else(|| {
            Path::new("results").join(self.tasks.mode.to_string()).join(self.agent.backend.to_string()).join(stamp())
        })
    }

    /// Runs that start in the same second get default folders of their own.
    pub fn reserve(&self, folder: PathBuf) -> PathBuf {
        if self.output_dir.is_some() {
            return folder;
        }
        // Any other failure is reported when the folder is opened.
        let _ = std::fs::create_dir_all(parent(&folder));
        let is_taken =
            |name: &PathBuf| std::fs::create_dir(name).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists);
        let numbered = (2..).map(|number| PathBuf::from(format!("{}_{number}", folder.display())));
        std::iter::once(folder.clone()).chain(numbered).find(|name| !is_taken(name)).expect("some number is free")
    }

    /// What would stop a run before it needs a suite or a toolchain.
    pub fn try_credentials(&self) -> Result<()> {
        Credentials::find(&self.validated_agent()?).map(drop)
    }

    /// The agent's options with the experiment's, once every option has been found sound.
    fn validated_agent(&self) -> Result<agent::Options> {
        let experiment = self.experiment.for_the_agent(self.earlier.as_ref())?;
        let agent = agent::Options { experiment, ..self.agent.clone() };
        agent.validate()?;
        if let Some(script) = self.pacing.usage_script.as_ref().filter(|script| !script.is_file()) {
            refuse!("{} does not exist; check --usage-script", script.display());
        }
        if self.max_continuations > 0 && !self.agent.backend.can_go_on() {
            refuse!("--backend {} answers once, so --max-continuations must be 0", self.agent.backend);
        }
        self.limits.for_one_task().map(|_| agent)
    }

    /// The cheap and likely mistakes come first, downloads last.
    pub fn prepare(&self, folder: &Path) -> Result<Prepared> {
        let options = self.validated_agent()?;
        let mut suite = self.tasks.suite.open(self.tasks.mode)?;
        let entries: Vec<Entry> = self.select(&suite)?.into_iter().cloned().collect();
        let entries: Vec<&Entry> = entries.iter().collect();
        self.agent
            .solutions
            .iter()
            .try_for_each(|folder| agent::solutions::refuse_misnamed(folder, &suite, &entries))?;
        let credentials = Credentials::find(&options)?;
        let checker = Arc::new(self.tools.checker()?);
        let for_libraries = checker.clone();
        let libraries = Arc::new(move |name: &str| for_libraries.library(name));
        suite.variant = self.experiment.variant.map(|seed| crate::suite::Variant { seed, libraries });
        let inputs = suite.inspect(&entries, &|name| Checker::is_library(&checker.toolchain, name))?;
        let plan = |(entry, input): (&&Entry, _)| PlannedTask {
            id: entry.id.clone(),
            spec_id: entry.spec_id.clone(),
            input,
            reference_proof_steps: entry.reference_proof_steps,
        };
        let tasks = entries.iter().zip(inputs).map(plan).collect();
        let mut private = suite.private_folders();
        let results = if self.output_dir.is_some() { folder } else { parent(folder) };
        private.extend(
            [results.to_owned(), cache_dir()?].into_iter().chain(self.sessions()).chain(self.agent.replay.clone()),
        );
        let agent = Agent::new(options, credentials, checker.clone(), private)?;
        let settings = Settings {
            format: FORMAT_VERSION,
            rules: RULES_VERSION,
            version: env!("CARGO_PKG_VERSION").into(),
            started: jiff::Timestamp::now(),
            mode: suite.mode,
            backend: self.agent.backend,
            model: self.agent.model().map(str::to_owned),
            reasoning_effort: self.agent.effort().map(str::to_owned),
            max_output_tokens: self.agent.max_output_tokens,
            sampling: agent.options.experiment.sampling.clone(),
            prompt: agent.options.experiment.prompt.clone(),
            budget: self.experiment.budget(),
            agent: if self.skip_preflight { None } else { agent.release()? },
            skills: agent.skills.names(),
            allowed_hosts: agent
                .gateway
                .settings()
                .allowed_hosts
                .iter()
                .map(ToString::to_string)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            setup: Some(Setup::of(&agent, &self.limits.for_one_task()?, self.limits.task_memory.is_some())?),
            price: agent.gateway.settings().price.clone(),
            replayed: self.agent.replay.is_some(),
            toolchain: checker.toolchain.identity.clone(),
            isolation: checker.isolation,
            timeout_secs: self.limits.timeout,
            check_timeout_secs: self.limits.check_timeout,
            check_cpus: Some(self.limits.check.check_cpus).filter(|cpus| *cpus != check::Limits::default().cpus),
            check_memory_bytes: Some(self.limits.check.check_memory)
                .filter(|bytes| *bytes != check::Limits::default().memory_bytes),
            variant: self.experiment.variant,
            attempts: self.attempts,
            max_continuations: self.max_continuations,
            from_task_list: self
                .resumed_whole()
                .map_or(self.tasks.selection.task_list.is_some(), |run| run.from_task_list),
            sample: self.resumed_whole().map_or(self.tasks.selection.sample(), |run| run.sample),
            shard: self.shard,
            tasks,
        };
        Ok(Prepared { suite, agent, settings })
    }

    /// The run that is being resumed, unless tasks have been chosen anew.
    fn resumed_whole(&self) -> Option<&Settings> {
        self.earlier.as_ref().filter(|_| self.tasks.selection.is_everything())
    }

    fn select<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Entry>> {
        let Some(run) = self.resumed_whole() else { return self.tasks.selection.apply(suite) };
        let find = |task: &PlannedTask| match suite.entry(&task.id) {
            Some(entry) => Ok(entry),
            None => refuse!("cannot resume: {} has no {}; give --suite the run's own", self.tasks.suite.suite, task.id),
        };
        run.tasks.iter().map(find).collect()
    }

    /// These arguments, completed from the run that they resume, and the flags that it is to keep.
    fn resolved(self) -> Result<(Self, Flags)> {
        let line =
            CommandLine::parse(Self::augment_args(clap::Command::new("run")), std::env::args_os().skip(2).collect())?;
        let stored = if self.resume || self.finish { Stored::read(&RunFolder::new(self.folder()))? } else { None };
        // A mistyped folder must not start a paid run on the defaults.
        if self.resume && stored.is_none() && line.is_bare() {
            refuse!(
                "{} holds no run to resume; check --output-dir, or leave out --resume to start one",
                self.folder().display()
            );
        }
        // One backend's flags are no use to another.
        let has_chosen = line.matches.value_source("backend") == Some(ValueSource::CommandLine);
        let Some(stored) = stored.filter(|run| !has_chosen || run.settings.backend == self.agent.backend) else {
            return Ok((self, line.flags()));
        };
        let line = line.completed_from(&stored)?;
        let mut arguments = Self::from_arg_matches(&line.matches)?;
        // The built-in prices may have changed since.
        let price =
            stored.settings.price.clone().filter(|_| stored.settings.model.as_deref() == arguments.agent.model());
        (arguments.agent.price, arguments.earlier) = (arguments.agent.price.or(price), Some(stored.settings));
        Ok((arguments, line.flags()))
    }

    fn sessions(&self) -> Option<PathBuf> {
        self.session_dir
            .clone()
            .or_else(|| Some(home_dir()?.join(".tlaps-bench/sessions")).filter(|_| self.keep_container))
    }
}

pub fn run(arguments: RunArgs) -> Result<u8> {
    let (arguments, mut flags) = arguments.resolved()?;
    if arguments.dry_run {
        return arguments.show_plan();
    }
    host::limit_heaps();
    fitness::make_room_for(arguments.jobs)?;
    let stop = Arc::new(StopSignal::default());
    let has_begun = stop_on_signals(stop.clone())?;
    let root = arguments.folder();
    let Prepared { suite, agent, settings } = arguments.prepare(&root)?;
    flags.values_mut().flatten().for_each(|value| *value = agent.gateway.settings().secrets.scrub_text(value));
    let root = arguments.reserve(root);
    let resume = [(arguments.resume, Resume::Retry), (arguments.finish, Resume::Finish)]
        .into_iter()
        .find_map(|(asked, resume)| asked.then_some(resume));
    let opened = Opened::new(RunFolder::new(&root), settings, flags, resume.unwrap_or(Resume::No))?;
    // A login is renewed while the run goes on, so this is done again at its end.
    let remember_secrets = || Fingerprints::keep(&agent.gateway.settings().secrets, &root);
    remember_secrets()?;
    let session_dir = arguments.sessions().map(|sessions| sessions.join(root.file_name().unwrap_or_default()));
    let conduct = Conduct {
        jobs: arguments.jobs,
        limits: arguments.limits.for_one_task()?,
        infra_retries: arguments.infra_retries,
        pacing: arguments.pacing,
        session_dir,
    };
    let progress = Progress::of(&root);
    let notify = |event: Event| {
        if let Happening::Saved { settings, records } = event.what
            && let Err(error) = write_summary(&root, settings, records)
        {
            tracing::warn!("{error:#}");
        }
        progress.show(&event);
    };
    has_begun.store(true, std::sync::atomic::Ordering::SeqCst);
    let mut runner = Runner::new(opened, &suite, &agent, conduct, &stop, &notify)?;
    let halt = runner.regrade_under_todays_rules().and_then(|()| runner.execute());
    progress.finish();
    remember_secrets().unwrap_or_else(|error| tracing::warn!("{error:#}"));
    let spent = Some(runner.spent()).filter(|dollars| *dollars > 0.0);
    let cost = spent.map(|_| format!(" It has cost {} so far.", scorecard::dollars(spent))).unwrap_or_default();
    let hint =
        format!("What was done is saved.{cost} To go on: tlaps-bench run --output-dir {} --resume", root.display());
    let (status, more) = match halt? {
        None => return conclude(&runner.folder).and_then(|status| runner.mark_finished().map(|()| status)),
        Some(Halt::Failed(why)) => anyhow::bail!("{why}\n{hint}"),
        Some(halt @ Halt::Budget) => (AT_MAX_COST, format!("{halt}. {hint} --max-cost MORE")),
        Some(halt @ Halt::Signal(number)) => (128 + number as u8, format!("{halt}. {hint}")),
    };
    // The terminal may be gone.
    let _ = print(format!("\nThe run was {more}"));
    Ok(status)
}

pub fn write_summary(root: &Path, settings: &Settings, records: &[Record]) -> Result<()> {
    write_atomic(&root.join(SUMMARY), scorecard::summary(&Run::of("", settings, records.to_vec())))
}

/// Packs a finished run, and prints its scores and its outcome id.
pub fn conclude(folder: &RunFolder) -> Result<u8> {
    let ids = bundle::pack(folder, &folder.root.join(BUNDLE), &PackOptions::default())?;
    let mut out = Document::new(false);
    Run::load(&folder.root)?.score(Scoring::default()).write_facts(&mut out);
    out.fact("Outcome", ids.outcome.to_string());
    out.fact("Results", folder.root.to_string_lossy());
    out.fact("Bundle", folder.root.join(BUNDLE).to_string_lossy());
    print(format!("\n{}", out.finish()))
}
