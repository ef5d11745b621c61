//! A check of a file on disk, which may or may not answer a task: what `check` and `mcp` do.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};

use super::{
    Answer, Cancellation, Checker, Code, Limits, Listener, MAX_SUBMISSION_BYTES, Options, Report, StepCache, finish,
    screen,
};
use crate::suite::find::{Finder, changed_context};
use crate::suite::{Mode, OwnModule, Suite, Task, source};
use crate::support::digest::Digest;
use crate::support::files::{decode_text, read_prefix};
use crate::tla::template::BEGIN_PROOF;

#[derive(Default)]
pub(crate) struct Inquiry {
    pub file: PathBuf,
    pub mode: Option<Mode>,
    /// The id of the task that the file answers, whatever it is named.
    pub task: Option<String>,
    pub no_task: bool,
    /// More folders with modules to import. Implies `no_task`.
    pub include: Vec<PathBuf>,
    /// The folder with the untouched task.
    pub benchmark_dir: Option<PathBuf>,
    /// The untouched task may not come from git, nor be missing.
    pub canonical_replay_required: bool,
    pub sany_only: bool,
    pub full: bool,
    pub no_cache: bool,
    pub keep_verifying: bool,
    pub shards: Option<usize>,
    pub cancellation: Option<Arc<Cancellation>>,
    /// Hears of each failure, in a check that goes on after the first.
    pub listener: Option<Listener>,
}

/// What the inquiries of one process share.
pub(crate) struct Desk {
    /// A suite's name, its repository or its folder.
    suite: String,
    limits: Limits,
    make_checker: Box<dyn Fn() -> Result<Checker> + Send + Sync>,
    /// Made at the first need, and kept warm.
    checker: OnceLock<Checker>,
}

impl Desk {
    pub(crate) fn new(
        suite: String,
        limits: Limits,
        make_checker: impl Fn() -> Result<Checker> + Send + Sync + 'static,
    ) -> Self {
        Self { suite, limits, make_checker: Box::new(make_checker), checker: OnceLock::new() }
    }

    fn checker(&self) -> Result<&Checker> {
        if let Some(checker) = self.checker.get() {
            return Ok(checker);
        }
        let checker = (self.make_checker)()?;
        Ok(self.checker.get_or_init(|| checker))
    }
}

impl Inquiry {
    pub(crate) fn answer(&self, desk: &Desk) -> Result<Answer> {
        let submission = read_prefix(&self.file, MAX_SUBMISSION_BYTES)?;
        let Some(task) = self.pristine_task(&submission, &desk.suite)? else {
            return self.answer_without_a_task(desk);
        };
        let changed = changed_context(&self.file, &task).map(|file| {
            let message = format!("{} is not as the task gives it; restore it", file.name());
            finish(&task, Report::because(Code::ContextChanged, message))
        });
        if let Some(report) = screen(&task, &submission).or(changed) {
            return Ok(Answer::Judged(report));
        }
        let checker = desk.checker()?;
        let (cache, options) = (self.cache(task.input_hash(), checker), self.options(desk));
        Ok(match self.sany_only {
            true => checker.parse(&task, &submission, &options, &cache),
            false => Answer::Judged(checker.check(&task, &submission, &options, &cache)),
        })
    }

    fn answer_without_a_task(&self, desk: &Desk) -> Result<Answer> {
        let module = OwnModule::read(&self.file, &self.include)?;
        let checker = desk.checker()?;
        if let Some(name) = module.missing_import(|name| Checker::is_library(&checker.toolchain, name)) {
            let message = format!("cannot find the module {name}; put it beside the file, or give its folder with -I");
            return Ok(Answer::Judged(Report::because(Code::TaskInvalid, message)));
        }
        if self.sany_only {
            return checker.parse_module(module.file, &module.context);
        }
        tracing::info!("{} is no task, so every proof in it is checked, under its own assumptions", module.file.name());
        let options = Options { keep_going: true, listener: self.listener.clone(), ..self.options(desk) };
        let cache = self.cache(module.context_hash(), checker);
        Ok(Answer::Judged(checker.check_module(&module.file, &module.context, &options, &cache)))
    }

    fn options(&self, desk: &Desk) -> Options {
        Options {
            full: self.full,
            keep_going: self.keep_verifying,
            shards: self.shards,
            cancellation: self.cancellation.clone(),
            listener: self.listener.clone().filter(|_| self.keep_verifying),
            ..Options::within(desk.limits)
        }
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
    fn pristine_task(&self, submission: &[u8], suite: &str) -> Result<Option<Task>> {
        let finder = Finder { file: &self.file, submission, mode: self.mode.unwrap_or_default() };
        if self.no_task || !self.include.is_empty() {
            return Ok(None);
        }
        if let Some(id) = &self.task {
            return Suite::open(&source::resolve(suite)?, finder.mode)?.task(id).map(Some);
        }
        if let Some(folder) = &self.benchmark_dir {
            return finder.in_folder(folder).map(Some);
        }
        let in_suite = source::resolve_offline(suite)?.map(|root| finder.in_suite(&root)).transpose()?.flatten();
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
