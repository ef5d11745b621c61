//! `grade` and `export`.

use std::io::{BufReader, stdin, stdout};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::common::{CheckLimitArgs, SuiteArg, ToolArgs, jobs_parser, print};
use crate::agent::Grader;
use crate::check::Limits;
use crate::report::{export, find};
use crate::run::folder::keep_inputs;
use crate::suite::Mode;
use crate::support::files::write_atomic_with;
use crate::support::parallel;
use crate::{refuse, reward};

#[derive(clap::Args)]
pub(super) struct GradeArgs {
    #[command(flatten)]
    suite: SuiteArg,
    /// The kind of task
    #[arg(long, default_value = "proof-completion")]
    mode: Mode,
    /// How many candidates to have in hand at once [default: twice the number of cores]
    #[arg(long, value_parser = jobs_parser())]
    jobs: Option<usize>,
    /// CPU seconds for one check, for each of --check-cpus; 0 = no limit
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().seconds)]
    check_timeout: u64,
    #[command(flatten)]
    limits: CheckLimitArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub(super) fn grade(arguments: GradeArgs) -> Result<u8> {
    let suite = arguments.suite.open(arguments.mode)?;
    let grader =
        Grader::new(Arc::new(arguments.tools.checker()?), arguments.limits.with_timeout(arguments.check_timeout));
    let jobs = arguments.jobs.unwrap_or(2 * parallel::cores());
    reward::serve(&suite, &grader, jobs, BufReader::new(stdin()), stdout()).map(|()| 0)
}

#[derive(clap::Args)]
pub(super) struct ExportArgs {
    /// Runs' folders or bundles, or folders that hold some
    #[arg(required = true)]
    runs: Vec<PathBuf>,
    /// Only the attempts that passed
    #[arg(long)]
    passed: bool,
    /// The file to write, with one JSON object a line
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub(super) fn export(ExportArgs { runs, passed, output }: ExportArgs) -> Result<u8> {
    let found = find::runs_at(&runs)?.runs;
    keep_inputs(&found.iter().filter_map(|run| run.path.clone()).collect::<Vec<_>>(), &output)?;
    let count = write_atomic_with(&output, |out| {
        let count = export::write(&found, passed, out)?;
        if count.written == 0 {
            refuse!(
                "there is no {}attempt with a recorded conversation, so nothing was written. Only what went through the gateway is recorded",
                if passed { "passing " } else { "graded " }
            );
        }
        Ok(count)
    })?;
    let unrecorded =
        (count.unrecorded > 0).then(|| format!("; {} more have no recorded conversation", count.unrecorded));
    print(format!("{} attempts in {}{}", count.written, output.display(), unrecorded.unwrap_or_default()))
}
