//! Arguments, exit codes and wiring.

mod agent;
mod bundle;
mod check;
mod check_client;
mod common;
mod doctor;
mod exit;
mod experiment;
mod generate;
mod grade;
mod list;
mod plan;
mod results;
mod resume;
mod run;
mod score;
mod shell;
mod status;
mod submit;
mod toolchain;
mod validate;
mod values;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::agent::{CHECK_COMMAND, native};
use crate::sandbox;
use crate::support::env_var;

/// Measures how well AI writes TLA+ proofs, in a rootless sandbox, with results that anyone can reproduce
#[derive(Parser)]
#[command(name = "tlaps-bench", version, max_term_width = 110, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Give tasks to an agent, and grade its proofs
    Run(Box<run::RunArgs>),
    /// Show what each task of a run is doing now, from its folder alone
    Status(status::StatusArgs),
    /// Check one proof. Exits with 0 for a pass, 1 for a failure or a cheat, and 3 if it cannot check
    Check {
        #[command(flatten)]
        arguments: check::CheckArgs,
        #[command(flatten)]
        setting: Box<check::Setting>,
    },
    /// Offer the checker as an MCP tool, on standard input and output
    Mcp(Box<check::Setting>),
    /// Grade candidates for a suite's tasks: JSON lines in, JSON lines out
    Grade(grade::GradeArgs),
    /// Write the conversations of some runs in the chat format, with their rewards
    Export(grade::ExportArgs),
    /// Score runs, bundles or results files, and compare them
    Score(score::ScoreArgs),
    /// Make tasks from specifications with proofs
    Generate(generate::GenerateArgs),
    /// Check that a suite's human proofs pass, its untouched tasks fail and its manifest is whole
    Validate(validate::ValidateArgs),
    /// Write one self-contained HTML page about some runs
    Report(score::ReportArgs),
    /// Pack a run into one file
    Bundle(bundle::BundleArgs),
    /// Check a bundle's hashes, signature and scores
    Verify(bundle::VerifyArgs),
    /// Grade a bundle's submissions again, and compare
    Reproduce(bundle::ReproduceArgs),
    /// Join the shards of a run
    Merge(submit::MergeArgs),
    /// Run on Slurm, as a job array with a merge after it
    Submit(Box<submit::SubmitArgs>),
    /// List the tasks that a selection picks
    List(list::ListArgs),
    /// Show what this machine can do, and how to fix the rest
    Doctor(doctor::DoctorArgs),
    /// Open a shell in a task's sandbox
    Shell(shell::ShellArgs),
    /// Fetch, import, export, show or pin the toolchain
    Toolchain(toolchain::ToolchainArgs),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Man { folder: std::path::PathBuf },
}

pub fn main() -> ExitCode {
    internal().unwrap_or_else(|| {
        log_to_standard_error();
        match Cli::parse().command {
            command @ Some(Command::Check { .. }) => exit::of_a_check(dispatch(command)),
            command => exit::of(dispatch(command)),
        }
    })
}

/// The commands by which this program starts itself in and around sandboxes. They skip the parser, to start fast.
pub fn internal() -> Option<ExitCode> {
    let command = std::env::args_os().nth(1)?;
    let rest = || std::env::args().skip(2).collect::<Vec<_>>();
    let done = match command.to_str()? {
        sandbox::HELPER_COMMAND => sandbox::helper_main(),
        sandbox::PROBE_COMMAND => Ok(()),
        crate::check::PROVER_COMMAND => crate::check::prover_main(rest().first()?, &rest()[1..]),
        native::AGENT_COMMAND => native::agent_main(),
        CHECK_COMMAND => return Some(exit::of_a_check(check_client::check_proof_bin(&rest()))),
        _ => return None,
    };
    Some(exit::of(done.map(|()| 0)))
}

fn log_to_standard_error() {
    let level = env_var("TLAPS_BENCH_LOG").and_then(|level| level.parse().ok());
    let libraries = level.unwrap_or(Level::WARN);
    let levels =
        Targets::new().with_default(libraries).with_target(env!("CARGO_CRATE_NAME"), level.unwrap_or(Level::INFO));
    let lines = tracing_subscriber::fmt::layer().without_time().with_target(false).with_ansi(false);
    tracing_subscriber::registry().with(levels).with(lines.with_writer(std::io::stderr)).init();
}

fn dispatch(command: Option<Command>) -> Result<u8> {
    let Some(command) = command else { return Ok(Cli::command().print_help().map(|()| 0)?) };
    match command {
        Command::Run(arguments) => run::run(*arguments),
        Command::Status(arguments) => status::status(arguments),
        Command::Check { arguments, setting } => check::check(arguments, *setting),
        Command::Mcp(setting) => check::mcp(*setting),
        Command::Grade(arguments) => grade::grade(arguments),
        Command::Export(arguments) => grade::export(arguments),
        Command::Score(arguments) => score::score(arguments),
        Command::Generate(arguments) => generate::generate(arguments),
        Command::Validate(arguments) => validate::validate(arguments),
        Command::Report(arguments) => score::report(arguments),
        Command::Bundle(arguments) => bundle::bundle(arguments),
        Command::Verify(arguments) => bundle::verify(arguments),
        Command::Reproduce(arguments) => bundle::reproduce(arguments),
        Command::Merge(arguments) => submit::merge(arguments),
        Command::Submit(arguments) => submit::submit(*arguments),
        Command::List(arguments) => list::list(arguments),
        Command::Doctor(arguments) => doctor::doctor(arguments),
        Command::Shell(arguments) => shell::shell(arguments),
        Command::Toolchain(arguments) => toolchain::toolchain(arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tlaps-bench", &mut script);
            common::print(String::from_utf8(script)?)
        }
        Command::Man { folder } => Ok(std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
            .map(|()| 0)?),
    }
}

#[test]
fn the_command_line_is_consistent() {
    Cli::command().debug_assert();
}
