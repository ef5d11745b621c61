//! `check` and `mcp`.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};

use super::common::{CheckLimitArgs, SuiteArg, ToolArgs, jobs_parser, print};
use crate::agent::mcp;
use crate::check::{self, Answer, Cancellation, Checker, Code, MAX_SUBMISSION_BYTES, Reason, Report, StepCache};
use crate::suite::find::{Finder, changed_context};
use crate::suite::{Mode, OwnModule, Task};
use crate::support::digest::Digest;
use crate::support::files::{decode_text, read_prefix, write_file};
use crate::tla::template::BEGIN_PROOF;

#[derive(Default, clap::Args)]
pub struct CheckArgs {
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
    #[arg(skip)]
    cancellation: Option<Arc<Cancellation>>,
}

/// What `check` and `mcp` share.
#[derive(clap::Args)]
pub struct Setting {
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
    /// Made at the first need, and kept warm.
    #[arg(skip)]
    checker: OnceLock<Checker>,
}

impl Setting {
    fn checker(&self) -> Result<&Checker> {
        if let Some(checker) = self.checker.get() {
            return Ok(checker);
        }
        let checker = self.tlapm.over(&self.tools).checker()?;
        Ok(self.checker.get_or_init(|| checker))
    }
}

pub fn mcp(setting: Setting) -> Result<u8> {
    let check = move |request: mcp::Request, cancellation| {
        let mcp::Request { file, keep_verifying, sany_only, include, task, mode } = request;
        let cancellation = Some(cancellation);
        let asked = CheckArgs {
            file,
            keep_verifying,
            sany_only,
            include,
            task,
            mode,
            json: true,
            cancellation,
            ..CheckArgs::default()
        };
        asked.judge(&setting)
    };
    mcp::serve(check).map(|()| 0)
}

/// The original's way to name a toolchain.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct TlapmArgs {
    /// The tlapm executable of a host installation
    #[arg(long, value_name = "FILE")]
    tlapm: Option<PathBuf>,
    /// Its standard library, if that is elsewhere
    #[arg(long, value_name = "DIR")]
    tlapm_lib: Option<PathBuf>,
}

impl TlapmArgs {
    pub fn over(&self, tools: &ToolArgs) -> ToolArgs {
        let mut tools = tools.clone();
        tools.choice.toolchain =
            self.tlapm.clone().map(|name| which::which(&name).unwrap_or(name)).or(tools.choice.toolchain);
        tools.choice.stdlib = self.tlapm_lib.clone();
        tools
    }
}

pub fn check(arguments: CheckArgs, setting: &Setting) -> Result<u8> {
    let report = match arguments.judge(setting) {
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
    fn judge(&self, setting: &Setting) -> Result<Answer> {
        let submission = read_prefix(&self.file, MAX_SUBMISSION_BYTES)?;
        let Some(task) = self.pristine_task(&submission, &setting.suite)? else {
            return self.judge_without_a_task(setting);
        };
        let changed = changed_context(&self.file, &task).map(|file| {
            let message = format!("{} is not as the task gives it; restore it", file.name());
            check::finish(&task, Report::because(Code::ContextChanged, message))
        });
        if let Some(report) = check::screen(&task, &submission).or(changed) {
            return Ok(Answer::Judged(report));
        }
        let checker = setting.checker()?;
        let (cache, options) = (self.cache(task.input_hash(), checker), self.options(setting));
        Ok(match self.sany_only {
            true => checker.parse(&task, &submission, &options, &cache),
            false => Answer::Judged(checker.check(&task, &submission, &options, &cache)),
        })
    }

    fn judge_without_a_task(&self, setting: &Setting) -> Result<Answer> {
        let module = OwnModule::read(&self.file, &self.include)?;
        let checker = setting.checker()?;
        if self.sany_only {
            return checker.parse_module(module.file, &module.context);
        }
        tracing::info!("{} is no task, so every proof in it is checked, under its own assumptions", module.file.name());
        let options = check::Options { keep_going: true, listener: self.listener(), ..self.options(setting) };
        let cache = self.cache(module.context_hash(), checker);
        Ok(Answer::Judged(checker.check_module(&module.file, &module.context, &options, &cache)))
    }

    fn options(&self, setting: &Setting) -> check::Options {
        check::Options {
            full: self.full,
            keep_going: self.keep_verifying,
            shards: self.shards,
            cancellation: self.cancellation.clone(),
            listener: self.listener().filter(|_| self.keep_verifying),
            ..check::Options::within(setting.limits.with_timeout(setting.timeout))
        }
    }

    fn listener(&self) -> Option<check::Listener> {
        (!self.json).then(|| Arc::new(|reason: &Reason| tracing::info!("{}", reason.headline())) as check::Listener)
    }

    /// A cache that cannot be opened costs only time.
    fn cache(&self, input: Digest, checker: &Checker) -> StepCache {
        if self.no_cache || self.full {
            return StepCache::default();
        }
        StepCache::open(input, &checker.toolchain)
            .inspect_err(|error| tracing::warn!("no step cache: {error:#}"))
            .unwrap_or_default()
    }

    /// `None` for a module that is no task.
    fn pristine_task(&self, submission: &[u8], suite: &SuiteArg) -> Result<Option<Task>> {
        let finder = Finder { file: &self.file, submission, mode: self.mode.unwrap_or_default() };
        if self.no_task || !self.include.is_empty() {
            return Ok(None);
        }
        if let Some(id) = &self.task {
            return suite.open(finder.mode)?.task(id).map(Some);
        }
        if let Some(folder) = &self.benchmark_dir {
            return finder.in_folder(folder).map(Some);
        }
        let in_suite = suite.folder_if_here()?.map(|root| finder.in_suite(&root)).transpose()?.flatten();
        let found = in_suite.or_else(|| finder.in_git().filter(|_| !self.canonical_replay_required));
        let is_meant_for_a_task = self.mode.is_some() || decode_text(submission).contains(BEGIN_PROOF);
        if found.is_none() && (self.canonical_replay_required || (is_meant_for_a_task && !self.sany_only)) {
            bail!(
                "cannot find the untouched task for {}, and without it nothing shows that the theorem is unchanged. Give --suite the suite that has it, or --benchmark-dir its folder; or --no-task to check it as it stands",
                self.file.display()
            );
        }
        Ok(found)
    }
}
