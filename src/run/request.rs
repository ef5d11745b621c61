//! What the user asks a run to be, and what can be said of that before anything is fetched.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytesize::ByteSize;

use super::folder::RunFolder;
use super::opening::Resume;
use super::pacing::Pacing;
use super::planned::PlannedTask;
use super::settings::Settings;
use super::shard::Shard;
use super::spend::Spend;
use super::stored::Stored;
use crate::agent::{self, Credentials, Experiment, PromptTemplate};
use crate::gateway::Sampling;
use crate::sandbox::{Limits, host};
use crate::suite::{Entry, Mode, Selection, Suite, source};
use crate::support::files::{home_dir, parent};
use crate::{check, refuse};

pub(crate) struct Request {
    /// A suite's name, its repository or its folder.
    pub suite: String,
    pub mode: Mode,
    pub selection: Selection,
    pub shard: Option<Shard>,
    pub variant: Option<u64>,
    /// With no experiment yet: see [`Self::validated_agent`].
    pub agent: agent::Options,
    pub sampling: Sampling,
    pub prompt_file: Option<PathBuf>,
    pub budget: Spend,
    pub attempts: u32,
    pub max_continuations: u32,
    pub timeout_secs: u64,
    pub check_limits: check::Limits,
    pub room: Room,
    pub jobs: usize,
    pub infra_retries: u32,
    pub pacing: Pacing,
    pub skip_preflight: bool,
    pub output_dir: Option<PathBuf>,
    pub session_dir: Option<PathBuf>,
    /// In the home folder, unless `session_dir` says where.
    pub keeps_sessions: bool,
    pub resume: Resume,
    /// Of the run that is being resumed.
    pub earlier: Option<Settings>,
}

/// What one agent may use of the machine.
pub(crate) struct Room {
    pub memory: Option<ByteSize>,
    pub disk: ByteSize,
    pub processes: u64,
}

impl Room {
    pub(super) fn limits(&self) -> Result<Limits> {
        if self.memory.iter().chain([&self.disk]).any(|size| *size < ByteSize::mib(1)) {
            refuse!("--task-memory and --task-disk take a size with a unit, such as 4GiB");
        }
        // It must not shrink with --jobs, or scores would. A quarter stays free for the runner and the checks.
        let most = (host::usable_memory() / 4 * 3).clamp(1 << 30, Limits::default().memory);
        Ok(Limits {
            wall: None,
            cpu: None,
            memory: self.memory.map_or(most, |size| size.as_u64()),
            processes: self.processes,
            disk: self.disk.as_u64(),
        })
    }
}

impl Request {
    /// As a request to go on with `earlier`.
    pub(crate) fn resuming(mut self, earlier: Settings) -> Self {
        // The built-in prices may have changed since.
        let price = earlier.price.clone().filter(|_| earlier.model.as_deref() == self.agent.model());
        self.agent.price = self.agent.price.or(price);
        Self { earlier: Some(earlier), ..self }
    }

    /// The default is named after the present second.
    pub(crate) fn folder(&self) -> PathBuf {
        let stamp = || jiff::ZonedDateTime::now().strftime("%Y%m%d_%H%M%S").to_string();
        self.output_dir.clone().unwrap_or_else(|| {
            Path::new("results").join(self.mode.name()).join(self.agent.backend.name()).join(stamp())
        })
    }

    /// Runs that start in the same second get default folders of their own.
    pub(crate) fn reserve(&self, folder: PathBuf) -> PathBuf {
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
    pub(crate) fn try_credentials(&self) -> Result<()> {
        Credentials::find(&self.validated_agent()?).map(drop)
    }

    /// The agent's options with the experiment's, once every option has been found sound.
    pub(crate) fn validated_agent(&self) -> Result<agent::Options> {
        let agent = agent::Options { experiment: self.experiment()?, ..self.agent.clone() };
        agent.validate()?;
        if let Some(script) = self.pacing.usage_script.as_ref().filter(|script| !script.is_file()) {
            refuse!("{} does not exist; check --usage-script", script.display());
        }
        if self.max_continuations > 0 && !agent.backend.can_go_on() {
            refuse!("--backend {} answers once, so --max-continuations must be 0", agent.backend);
        }
        self.room.limits()?;
        Ok(agent)
    }

    /// A run that is resumed has its prompt on record, whatever has become of the file.
    fn experiment(&self) -> Result<Experiment> {
        let given = self.prompt_file.as_deref().map(PromptTemplate::read).transpose()?;
        Ok(Experiment {
            sampling: self.sampling.clone(),
            prompt: given.or_else(|| self.earlier.as_ref()?.prompt.clone()),
            has_budget: !self.budget.is_empty(),
            has_budget_in_dollars: self.budget.cost_usd.is_some(),
        })
    }

    /// The tasks that it would work on. Reads none of their files.
    pub(crate) fn preview(&self) -> Result<Vec<PlannedTask>> {
        let tasks = match self.resumed_whole() {
            Some(run) => run.own_tasks().into_iter().cloned().collect(),
            None => self.shard.unwrap_or(Shard::WHOLE).preview(&self.selection.apply(&self.open_suite()?)?),
        };
        let stored = if self.earlier.is_some() { Stored::read(&RunFolder::new(self.folder()))? } else { None };
        Ok(match stored {
            Some(run) => run.due(tasks, self.attempts, self.resume),
            None => tasks,
        })
    }

    pub(super) fn open_suite(&self) -> Result<Suite> {
        Suite::open(&source::resolve(&self.suite)?, self.mode)
    }

    /// The run that is being resumed, unless tasks have been chosen anew.
    pub(super) fn resumed_whole(&self) -> Option<&Settings> {
        self.earlier.as_ref().filter(|_| self.selection.is_everything())
    }

    pub(super) fn select<'a>(&self, suite: &'a Suite) -> Result<Vec<&'a Entry>> {
        let Some(run) = self.resumed_whole() else { return self.selection.apply(suite) };
        let find = |task: &PlannedTask| match suite.entry(&task.id) {
            Some(entry) => Ok(entry),
            None => refuse!("cannot resume: {} has no {}; give --suite the run's own", self.suite, task.id),
        };
        run.tasks.iter().map(find).collect()
    }

    pub(super) fn sessions(&self) -> Option<PathBuf> {
        let in_home = || Some(home_dir()?.join(".tlaps-bench/sessions")).filter(|_| self.keeps_sessions);
        self.session_dir.clone().or_else(in_home)
    }
}
