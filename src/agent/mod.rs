//! Backends: whatever turns a task into a submission.

mod baseline;
mod blame;
mod check_client;
mod cli;
mod grader;
mod install;
mod launch;
pub mod native;
mod output;
mod prompt;
mod provider;
pub mod solutions;
mod surroundings;
mod transcript;
mod watch;
mod workspace;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

pub use self::check_client::{CHECK_COMMAND, check_client_main};
pub use self::grader::Grader;
pub use self::install::Release;
pub use self::prompt::prompt;
use self::provider::Route;
pub use self::workspace::{Skills, task_path};
use crate::check::{Answer, Cancellation, Checker, Code, MAX_SUBMISSION_BYTES, Reason};
use crate::ending::{Cause, Ending};
use crate::gateway::prices::Price;
use crate::gateway::{self, AllowedHost, Gateway, Tally, Usage};
use crate::refuse;
use crate::sandbox::{Exit, Limits, Seed, Volume};
use crate::suite::reference::human_proof;
use crate::suite::{Suite, Task};
use crate::support::files::read_prefix;
use crate::support::json_name;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Backend {
    #[default]
    Codex,
    CodexSingleTurn,
    ClaudeCode,
    Cursor,
    Copilot,
    CopilotOneshot,
    Litellm,
    LitellmOneshot,
    Pi,
    Reference,
    Command,
    Baseline,
}

impl fmt::Display for Backend {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&json_name(self))
    }
}

impl Backend {
    fn default_model(self) -> Option<&'static str> {
        Some(match self {
            Self::Codex | Self::CodexSingleTurn => "gpt-5.5",
            Self::ClaudeCode => "claude-opus-4-8",
            Self::Cursor => "sonnet-4.5",
            Self::Copilot | Self::CopilotOneshot => "claude-opus-4.8",
            Self::Litellm | Self::LitellmOneshot => "claude-sonnet-4-6",
            Self::Pi => "openai/gpt-5.5",
            Self::Reference | Self::Command | Self::Baseline => return None,
        })
    }

    /// The effort that it is started with, when `chosen` was asked for.
    pub fn effort(self, chosen: Option<&str>) -> Option<&str> {
        chosen.or(matches!(self, Self::ClaudeCode | Self::Copilot).then_some("max"))
    }

    /// Answers once, with the whole module, and has no tools.
    pub fn is_one_shot(self) -> bool {
        matches!(self, Self::CodexSingleTurn | Self::CopilotOneshot | Self::LitellmOneshot)
    }

    /// Works in a sandbox, and could do better on a second try.
    pub fn is_launched(self) -> bool {
        !matches!(self, Self::Reference | Self::Baseline)
    }

    /// Can take up the file that an earlier launch left.
    pub fn can_go_on(self) -> bool {
        self.is_launched() && !self.is_one_shot()
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Agent")]
pub struct Options {
    /// What writes the proofs
    #[arg(long, default_value = "codex")]
    pub backend: Backend,
    /// The model [default: the backend's own]
    #[arg(long)]
    pub model: Option<String>,
    /// How hard the model thinks, in the backend's own words
    #[arg(long, value_name = "LEVEL")]
    pub reasoning_effort: Option<String>,
    /// The most tokens in one answer
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub max_output_tokens: Option<u64>,
    /// For `reference`: submit DIR/<task id> instead of the human proof
    #[arg(long, value_name = "DIR")]
    pub solutions: Option<PathBuf>,
    /// For `command`: the shell command to run, with the prompt on its standard input
    #[arg(long, value_name = "CMD")]
    pub agent_command: Option<String>,
    /// Show this folder to the agent, read-only, at the same path
    #[arg(long, value_name = "DIR")]
    pub agent_mount: Vec<PathBuf>,
    /// Give the agent the skills in DIR/<name>/SKILL.md instead of the built-in one
    #[arg(long, value_name = "DIR")]
    pub skills: Option<PathBuf>,
    /// Let the agent reach one more host, through the gateway
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<AllowedHost>,
    /// Stop the run, so that it can be resumed, once it has cost this much
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<f64>,
    /// Dollars for a million tokens, for a model that has no built-in price
    #[arg(long, value_name = "IN,OUT[,READ[,WRITE]]")]
    pub price: Option<Price>,
    /// Run a model with no known price, and leave its cost blank
    #[arg(long)]
    pub allow_unpriced_model: bool,
    /// Answer the agent from this earlier run's recording, with no key or network
    #[arg(long, value_name = "RUN")]
    pub replay: Option<PathBuf>,
}

impl Options {
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref().or(self.backend.default_model()).filter(|_| self.backend.is_launched())
    }

    pub fn effort(&self) -> Option<&str> {
        self.backend.effort(self.reasoning_effort.as_deref())
    }

    /// Refuses what could never work, before anything is looked for or downloaded.
    pub fn validate(&self) -> Result<()> {
        if (self.backend == Backend::Command) != self.agent_command.is_some() {
            refuse!("--backend command and --agent-command go together; give both or neither");
        }
        if self.solutions.is_some() && self.backend != Backend::Reference {
            refuse!("--solutions is for --backend reference");
        }
        if let Some(missing) = self
            .solutions
            .iter()
            .chain(&self.agent_mount)
            .chain(&self.skills)
            .chain(&self.replay)
            .find(|path| !path.exists())
        {
            refuse!("{} does not exist; check the path", missing.display());
        }
        if self.max_cost.is_some_and(|cap| cap.is_nan() || cap <= 0.0) {
            refuse!("--max-cost must be a positive number of dollars");
        }
        if self.backend == Backend::Cursor && self.reasoning_effort.is_some() {
            refuse!("Cursor takes no --reasoning-effort; choose a --model that has the effort in its name");
        }
        if self.backend == Backend::Cursor
            && (self.max_cost.is_some() || self.max_output_tokens.is_some() || self.replay.is_some())
        {
            refuse!(
                "Cursor's traffic cannot be read by the gateway, so --max-cost, --max-output-tokens and --replay do not work with it"
            );
        }
        Ok(())
    }
}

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
    pub grader: &'a Grader,
    pub cancellation: &'a Arc<Cancellation>,
    pub on_note: &'a dyn Fn(Note),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub time_secs: f64,
    pub usage: Usage,
}

/// News of an agent that is at work.
pub enum Note<'a> {
    /// Comes many times a second. `file` is set when it may have changed.
    Progress {
        spent: Spent,
        file: Option<&'a [u8]>,
    },
    Check {
        spent: Spent,
        proof: &'a [u8],
        answer: &'a Answer,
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

/// The credentials and the program of a backend. They are the likeliest to be missing, so they come first.
pub struct Credentials {
    route: Option<Route>,
    settings: gateway::Settings,
    program: Option<install::Installed>,
}

impl Credentials {
    pub fn find(options: &Options) -> Result<Self> {
        Self::look_up(options, true)
    }

    /// Whether [`Self::find`] would succeed. Fetches nothing.
    pub fn check(options: &Options) -> Result<()> {
        Self::look_up(options, false).map(drop)
    }

    fn look_up(options: &Options, may_fetch: bool) -> Result<Self> {
        let mut settings = gateway::Settings {
            max_cost: options.max_cost,
            max_output_tokens: options.max_output_tokens,
            allowed_hosts: options.allow_host.clone(),
            ..Default::default()
        };
        let route = options.model().map(|model| provider::connect(options, model, &mut settings)).transpose()?;
        if let Some(route) = route.as_ref().filter(|_| options.backend != Backend::Cursor) {
            settings.price = options.price.or_else(|| Price::of(&route.model));
            if settings.price.is_none()
                && (options.max_cost.is_some() || !(options.allow_unpriced_model || options.replay.is_some()))
            {
                let leave_blank = if options.max_cost.is_some() {
                    ""
                } else {
                    ", or pass --allow-unpriced-model to leave its cost blank"
                };
                bail!(
                    "no price is known for the model {}. Give one with --price INPUT,OUTPUT{leave_blank}",
                    route.model
                );
            }
        }
        Ok(Self { route, settings, program: install::find(options.backend, may_fetch)? })
    }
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
        let skills = Skills::load(&options)?;
        Ok(Self { gateway: Gateway::new(settings)?, options, checker, skills, private, route, program })
    }

    /// Starts the backend's CLI once in a sandbox, to see that it runs there and to learn its version.
    pub fn release(&self) -> Result<Option<Release>> {
        self.program.as_ref().map(|program| program.release(&self.checker)).transpose()
    }

    pub fn work(&self, job: &Job) -> Result<Work> {
        if self.options.backend.is_launched() {
            return self.launch(job);
        }
        let started = Instant::now();
        let submission = match self.options.backend {
            Backend::Baseline => Ok(baseline::search(&self.checker, job.task, job.cancellation)?.into_bytes()),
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
        if self.options.backend == Backend::Baseline {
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
        if let Some(folder) = &self.options.solutions {
            let path = folder.join(&job.task.id);
            return path.is_file().then(|| read_prefix(&path, MAX_SUBMISSION_BYTES)).transpose();
        }
        let entry = job.suite.entry(&job.task.id).context("the task is not in its suite")?;
        Ok(human_proof(job.suite, entry, job.task, &|name| self.checker.library(name))?.map(String::into_bytes))
    }
}
