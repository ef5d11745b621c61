//! `check`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::common::{SuiteArg, ToolArgs, jobs_parser, print};
use crate::check::{self, Answer, Code, MAX_SUBMISSION_BYTES, Report, StepCache, Verdict};
use crate::run::settings::limit;
use crate::suite::{Mode, SourceFile, Suite, Task, imported_siblings, stem_of};
use crate::support::files::{decode_text, parent, read_prefix, write_file};
use crate::support::parallel;
use crate::tla::lexical::Header;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// The task file, filled in
    file: PathBuf,
    /// The kind of task
    #[arg(long, default_value = "proof-completion")]
    mode: Mode,
    /// The folder with the untouched task and its context [default: the suite's task of that name, or else git's first commit]
    #[arg(long, value_name = "DIR", env = "TLAPS_BENCHMARK_DIR")]
    benchmark_dir: Option<PathBuf>,
    #[command(flatten)]
    suite: SuiteArg,
    /// CPU seconds for the check; 0 = no limit
    #[arg(long, value_name = "SECONDS", env = "TLAPS_CHECK_TIMEOUT", default_value_t = check::DEFAULT_CPU_SECONDS)]
    timeout: u64,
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
    /// How many tlapm processes may retry obligations at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = jobs_parser())]
    shards: Option<usize>,
    /// Refuse to check against anything but --benchmark-dir or the suite
    #[arg(long)]
    canonical_replay_required: bool,
    #[command(flatten)]
    tlapm: TlapmArgs,
    #[command(flatten)]
    tools: ToolArgs,
    /// The default
    #[arg(long, hide = true, conflicts_with = "no_container")]
    container: bool,
    /// Nothing is ever committed
    #[arg(long, hide = true)]
    no_git_track: bool,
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

pub fn check(arguments: CheckArgs) -> Result<u8> {
    let report = match arguments.judge() {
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
    fn judge(&self) -> Result<Answer> {
        let submission = read_prefix(&self.file, MAX_SUBMISSION_BYTES)?;
        let task = match self.pristine_task(&submission) {
            Err(_) if self.sany_only && self.benchmark_dir.is_none() && !self.canonical_replay_required => {
                let context = imported_siblings(&self.file)?.into_iter().map(|path| SourceFile::read(&path));
                let context = context.collect::<Result<Vec<_>>>()?;
                return self.tlapm.over(&self.tools).checker()?.parse_module(SourceFile::read(&self.file)?, &context);
            }
            found => found?,
        };
        if let Some(report) = check::screen(&task, &submission).or_else(|| self.changed_context(&task)) {
            return Ok(Answer::Judged(report));
        }
        let checker = self.tlapm.over(&self.tools).checker()?;
        let cache =
            if self.no_cache || self.full { StepCache::default() } else { StepCache::load(&task, &checker.toolchain)? };
        let shards = self.shards.unwrap_or_else(parallel::cores);
        let options = check::Options {
            cpu_limit: limit(self.timeout),
            full: self.full,
            keep_going: self.keep_verifying,
            shards,
            ..Default::default()
        };
        let report = match self.sany_only {
            true => checker.parse(&task, &submission, &options, &cache),
            false => Answer::Judged(checker.check(&task, &submission, &options, &cache)),
        };
        if !matches!(&report, Answer::Judged(report) if report.verdict == Verdict::Error)
            && let Err(error) = cache.save(&task, &checker.toolchain)
        {
            tracing::warn!("{error:#}");
        }
        Ok(report)
    }

    /// The check itself never reads the modules beside the file, but whoever edited them should hear of it.
    fn changed_context(&self, task: &Task) -> Option<Report> {
        let words =
            |text: &str| text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        let differs = |file: &&SourceFile| {
            SourceFile::read(&parent(&self.file).join(file.name()))
                .is_ok_and(|beside| words(&beside.text) != words(&file.text))
        };
        let changed = task.context.iter().find(differs)?;
        Some(check::finish(
            task,
            Report::because(
                Code::ContextChanged,
                format!("{} is not as the task gives it; restore it", changed.name()),
            ),
        ))
    }

    fn pristine_task(&self, submission: &[u8]) -> Result<Task> {
        let stem = self.file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        // A run keeps each submission as solution.tla.
        let names: Vec<String> = std::iter::once(stem.clone())
            .chain(Header::read(&decode_text(submission)).map(|header| header.name))
            .collect();
        if let Some(folder) = &self.benchmark_dir {
            return self.task_in_folder(folder, &names)?.with_context(|| {
                format!("{} has no untouched {stem}.tla; give --benchmark-dir the task's own folder", folder.display())
            });
        }
        if let Some(root) = self.suite.folder_if_here()? {
            let fits = |task: &Task| task.template.locate(&decode_text(submission)).is_ok();
            let found = self.task_in_suite(&root, self.mode, &names, submission)?;
            let is_its_mode = |mode: &Mode| matches!(self.task_in_suite(&root, *mode, &names, submission), Ok(Some(task)) if fits(&task));
            if !found.as_ref().is_some_and(fits)
                && let Some(mode) = Mode::ALL.into_iter().filter(|mode| *mode != self.mode).find(is_its_mode)
            {
                bail!("{stem}.tla is a task of another mode; give --mode {mode}");
            }
            if let Some(task) = found {
                return Ok(task);
            }
        }
        match self.task_in_git(&stem).filter(|_| !self.canonical_replay_required) {
            Some(task) => Ok(task),
            None => bail!(
                "cannot find the untouched task for {stem}.tla, and without it nothing shows that the theorem is unchanged. Give --suite the suite that has it, or --benchmark-dir its folder"
            ),
        }
    }

    fn task_in_folder(&self, folder: &Path, names: &[String]) -> Result<Option<Task>> {
        let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
        // Inside a suite, the manifest knows context that is not beside the task.
        if let Some(root) = folder
            .ancestors()
            .take(4)
            .find(|folder| folder.join("manifest.json").exists() && folder.ends_with(self.mode.to_string()))
            .map(parent)
        {
            let suite = Suite::open(root, self.mode)?;
            if let Some(entry) = suite.entries.iter().find(|entry| {
                names.iter().any(|name| name == stem_of(&entry.id)) && suite.folder.join(&entry.id).starts_with(&folder)
            }) {
                return suite.load(entry).map(Some);
            }
        }
        let Some(path) = names.iter().map(|name| folder.join(format!("{name}.tla"))).find(|path| path.is_file()) else {
            return Ok(None);
        };
        let task = Task::with_siblings(&path, self.mode)?;
        // Compared with itself, a file would pass whatever had been done to its theorem.
        if path.canonicalize()? == self.file.canonicalize()? && !task.is_untouched() {
            bail!(
                "{} is the file that is being checked; give --benchmark-dir a folder with the untouched task",
                path.display()
            );
        }
        Ok(Some(task))
    }

    /// Several tasks may share a file name. The folder, and then the fixed text, tell them apart.
    fn task_in_suite(&self, root: &Path, mode: Mode, names: &[String], submission: &[u8]) -> Result<Option<Task>> {
        if !Suite::has_mode(root, mode) {
            return Ok(None);
        }
        let suite = Suite::open(root, mode)?;
        let path = std::path::absolute(&self.file)?;
        let namesakes = suite.entries.iter().filter(|entry| names.iter().any(|name| name == stem_of(&entry.id)));
        let mut tasks = namesakes.map(|entry| suite.load(entry)).collect::<Result<Vec<_>>>()?;
        let narrowings: [&dyn Fn(&Task) -> bool; 3] = [
            &|task| path.ends_with(&task.id),
            &|task| task.template.locate(&decode_text(submission)).is_ok(),
            &|task| self.changed_context(task).is_none(),
        ];
        for fits in narrowings {
            if tasks.len() > 1 && tasks.iter().any(fits) {
                tasks.retain(fits);
            }
        }
        if let [first, second, ..] = &tasks[..] {
            bail!(
                "this file could be {} or {}; give --benchmark-dir the folder of the one that you mean",
                first.id,
                second.id
            );
        }
        Ok(tasks.pop())
    }

    /// An agent's workspace is a repository whose first commit is the task.
    fn task_in_git(&self, stem: &str) -> Option<Task> {
        let git = |arguments: &[&str]| {
            let output = Command::new("git").arg("-C").arg(parent(&self.file)).args(arguments).output().ok()?;
            output.status.success().then(|| decode_text(&output.stdout))
        };
        let roots = git(&["rev-list", "--max-parents=0", "HEAD"])?;
        let first = roots.lines().last()?;
        let read = |module: &str| {
            Some(SourceFile { module: module.to_owned(), text: git(&["show", &format!("{first}:./{module}.tla")])? })
        };
        let listing = git(&["ls-tree", "--name-only", first])?;
        let context = listing
            .lines()
            .filter_map(|name| name.strip_suffix(".tla"))
            .filter(|module| *module != stem)
            .filter_map(read)
            .collect();
        Task::new(&format!("{stem}.tla"), self.mode, read(stem)?, context).ok()
    }
}
