//! `submit` and `merge`.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::common::print;
use super::results::{conclude, write_summary};
use super::run::RunArgs;
use crate::refuse;
use crate::run::Prepared;
use crate::run::folder::RunFolder;
use crate::run::shard::MAX_SHARDS;
use crate::run::slurm::{self, Jobs, Submission};

#[derive(clap::Args)]
pub(super) struct MergeArgs {
    /// The output folder of each shard
    #[arg(required = true, value_name = "RUN")]
    shards: Vec<PathBuf>,
    /// The folder for the whole run
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub(super) fn merge(MergeArgs { shards, output }: MergeArgs) -> Result<u8> {
    let folder = RunFolder::new(output);
    let merged = crate::run::merge::merge(&shards, &folder)?;
    write_summary(&folder.root, &merged.settings, &merged.records)?;
    conclude(&folder)
}

#[derive(clap::Args)]
pub(super) struct SubmitArgs {
    /// How many jobs to split the run into
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_SHARDS)))]
    shards: u32,
    /// An option for sbatch, such as --sbatch=--time=8:00:00. May be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Show how far the jobs for --output-dir are
    #[arg(long, requires = "output_dir", conflicts_with = "cancel")]
    status: bool,
    /// Cancel the jobs for --output-dir. Submitting again goes on where they were
    #[arg(long, requires = "output_dir")]
    cancel: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub(super) fn submit(arguments: SubmitArgs) -> Result<u8> {
    let request = arguments.run.request();
    let folder = std::path::absolute(request.folder())?;
    if arguments.cancel {
        return slurm::cancel(&folder).and_then(|()| print("cancelled; what was finished is saved"));
    }
    if arguments.status {
        return print(slurm::status(&folder)?);
    }
    if request.shard.is_some() {
        refuse!("submit makes the shards itself; give --shards N instead of --shard");
    }
    slurm::refuse_foreign(&folder)?;
    let run_arguments = shared_arguments(std::env::args().skip(2), arguments.shards)?;
    let mut submission = Submission {
        folder,
        shards: arguments.shards,
        cpus: request.jobs,
        run_arguments,
        sbatch_options: arguments.sbatch,
    };
    if arguments.run.dry_run {
        if let Err(problem) = request.try_credentials() {
            tracing::warn!("a real submission would stop here: {problem:#}");
        }
        return print(format!(
            "{}\n# Then, when every shard has ended:\n{}",
            submission.shard_script()?,
            submission.merge_script()?
        ));
    }
    // Whatever is missing shows now, not after hours in the queue. Downloads also happen here, where there is a network.
    let tasks = Prepared::new(&request, &submission.folder, || arguments.run.tools.checker())?.settings.tasks.len();
    submission.folder = request.reserve(submission.folder);
    let Jobs { array, merge } = submission.submit()?;
    print(format!(
        "submitted {tasks} tasks as array job {array}, and their merge as job {merge}\nfollow them with: tlaps-bench submit --status --output-dir {}",
        submission.folder.display()
    ))
}

/// The words of the command line that each shard's `run` gets. They share the spending cap.
fn shared_arguments(mut words: impl Iterator<Item = String>, shards: u32) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        let (name, attached) =
            word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value.to_owned())));
        match name {
            "--dry-run" | "--resume" | "--finish" | "--force-build" => {}
            "--shards" | "--sbatch" | "--output-dir" => drop(attached.or_else(|| words.next())),
            "--max-cost" => {
                let cap: f64 = attached
                    .or_else(|| words.next())
                    .and_then(|cap| cap.parse().ok())
                    .context("--max-cost needs a number")?;
                kept.push(format!("--max-cost={}", cap / f64::from(shards)));
            }
            _ => kept.push(word),
        }
    }
    Ok(kept)
}
