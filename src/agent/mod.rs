//! Backends: whatever turns a task into a submission.

mod backend;
mod baseline;
mod blame;
mod check_client;
mod credentials;
mod environment;
mod experiment;
mod grader;
mod install;
mod launch;
pub mod mcp;
pub mod native;
mod options;
mod output;
mod prompt;
mod provider;
mod shell;
pub mod solutions;
mod surroundings;
mod template;
pub mod transcript;
mod watch;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use self::backend::Backend;
use self::backend::Kind;
pub use self::check_client::{CHECK_COMMAND, MCP_FLAG, Question};
pub use self::credentials::Credentials;
pub use self::experiment::{Allowance, Experiment};
pub use self::grader::Grader;
pub use self::install::Release;
pub use self::options::Options;
pub use self::prompt::{module_in, one_shot_prompt};
use self::provider::Route;
pub use self::shell::open_shell;
pub use self::template::PromptTemplate;
pub use self::workspace::{Skills, task_path};
use crate::check::{Answer, Cancellation, Checker, Code, MAX_SUBMISSION_BYTES, Reason};
use crate::ending::{Cause, Ending};
use crate::gateway::{Gateway, Tally, Usage};
use crate::sandbox::{Exit, Limits, Seed, Volume};
use crate::suite::reference::human_proof;
use crate::suite::{Suite, Task};
use crate::support::files::read_prefix;

/// A backend that is ready to work.
pub struct Agent {
    pub options: Options,
    pub gateway: Gateway,
    pub checker: Arc<Checker>,
    pub skills: Skills,
    /// Folders that must stay hidden even if a mount would show them.
    pub private: Vec<PathBuf>,
    route: Option<Route>,
    program: Option<install::Installed>,
}

/// One launch on one task.
pub struct Job<'a> {
    pub suite: &'a Suite,
    pub task: &'a Arc<Task>,
    /// Earlier work to go on from. Empty for a fresh start.
    pub carried: Vec<Seed>,
    /// Gets the agent's output.
    pub folder: &'a Path,
    /// The same folder in the run that is being replayed.
    pub recording: Option<PathBuf>,
    pub limits: Limits,
    /// On the agent's own time, which leaves out what the provider or the machine wastes.
    pub time_limit: Option<Duration>,
    pub allowance: Option<&'a dyn Allowance>,
    pub grader: &'a Grader,
    pub cancellation: &'a Arc<Cancellation>,
    pub on_note: &'a dyn Fn(Note),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub time_secs: f64,
    pub usage: Usage,
}

impl std::ops::Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { time_secs: self.time_secs + other.time_secs, usage: self.usage + other.usage }
    }
}

impl std::iter::Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| sum + part)
    }
}

/// News of an agent that is at work.
pub enum Note<'a> {
    /// Comes many times a second. `file` is set when it may have changed.
    Progress {
        spent: Spent,
        file: Option<&'a [u8]>,
        amid_answer: bool,
    },
    Check {
        spent: Spent,
        proof: &'a [u8],
        answer: &'a Answer,
        took: Duration,
    },
}

pub struct Work {
    pub submission: Result<Vec<u8>, Reason>,
    pub ending: Ending,
    /// Its file is not the one that it started from.
    pub has_changed: bool,
    pub spent: Spent,
    /// Absent where the backend needs no sandbox.
    pub exit: Option<Exit>,
    pub tally: Tally,
    /// What `check_proof_bin` last told it.
    pub last_check: Option<String>,
    /// Output that could not be saved.
    pub mishaps: Vec<anyhow::Error>,
    volume: Option<Volume>,
}

impl Agent {
    pub fn new(
        options: Options,
        credentials: Credentials,
        checker: Arc<Checker>,
        mut private: Vec<PathBuf>,
    ) -> Result<Self> {
        private.extend(checker.toolchain.human_proofs());
        let Credentials { route, settings, program } = credentials;
        if let Some(Route { model, listing, .. }) = route.as_ref().filter(|route| route.listing.is_retired()) {
            tracing::warn!("{model} is listed as retired since {}", listing.retires.unwrap_or_default());
        }
        let skills = Skills::load(&options)?;
        Ok(Self { gateway: Gateway::new(settings)?, options, checker, skills, private, route, program })
    }

    /// Starts the backend's CLI once in a sandbox, to see that it runs there and to learn its version.
    pub fn release(&self) -> Result<Option<Release>> {
        self.program.as_ref().map(|program| program.release(&self.checker)).transpose()
    }

    pub fn prompt(&self, task: &Task, continues: bool) -> String {
        let default = prompt::prompt(task, self.options.backend, self.skills.folder(), continues);
        match &self.options.experiment.prompt {
            Some(template) => template.fill(task, &default, continues),
            None => default,
        }
    }

    pub fn work(&self, job: &Job) -> Result<Work> {
        if self.options.backend.is_launched() {
            return self.launch(job);
        }
        let started = Instant::now();
        let kind = self.options.backend.description().kind;
        let submission = match kind {
            Kind::Search => Ok(baseline::search(&self.checker, job.task, job.cancellation)?.into_bytes()),
            _ => self.reference(job)?.ok_or_else(|| {
                let absent = if self.options.solutions.is_some() {
                    format!("--solutions has no {}", job.task.id)
                } else {
                    "the suite has no complete proof of it".into()
                };
                Reason::new(Code::NoReference, None, absent)
            }),
        };
        // A search takes a broken prover for one that finds nothing.
        if kind == Kind::Search {
            job.grader.confirm_the_machine()?;
        }
        Ok(Work {
            submission,
            ending: if job.cancellation.is_cancelled() { Cause::Interrupted } else { Cause::Finished }.into(),
            has_changed: true,
            spent: Spent { time_secs: started.elapsed().as_secs_f64(), usage: Usage::default() },
            exit: None,
            tally: Tally::default(),
            last_check: None,
            mishaps: Vec::new(),
            volume: None,
        })
    }

    fn reference(&self, job: &Job) -> Result<Option<Vec<u8>>> {
        let entry = job.suite.entry(&job.task.id).context("the task is not in its suite")?;
        if let Some(path) = self.options.solutions.as_ref().map(|folder| folder.join(&entry.id)) {
            return path
                .is_file()
                .then(|| job.suite.translated(entry, read_prefix(&path, MAX_SUBMISSION_BYTES)?))
                .transpose();
        }
        Ok(human_proof(job.suite, entry, job.task, &|name| self.checker.library(name))?.map(String::into_bytes))
    }
}
