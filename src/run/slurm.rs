//! A run as a Slurm job array, with a merge that waits for it.
//!
//! Keys reach the jobs in the environment, which `sbatch` exports, and are never in a script.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::folder::{BUNDLE, RESULTS, RunFolder};
use super::shard::MAX_SHARDS;
use super::stored::Stored;
use crate::refuse;
use crate::support::files::{read_text, write_atomic};

const JOB_IDS: &str = "slurm/jobs";
const SHARDS: &str = "shards";

pub(crate) struct Submission {
    /// Absolute. Gets the merged run, with `shards/` and `slurm/` in it.
    pub folder: PathBuf,
    pub shards: u32,
    pub cpus: usize,
    /// The options of `run`, without `--output-dir` and `--shard`.
    pub run_arguments: Vec<String>,
    pub sbatch_options: Vec<String>,
}

/// Slurm's ids.
pub(crate) struct Jobs {
    pub array: String,
    pub merge: String,
}

fn quoted(words: impl IntoIterator<Item = impl AsRef<str>>) -> Result<String> {
    let words: Vec<String> = words.into_iter().map(|word| word.as_ref().to_owned()).collect();
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

impl Submission {
    fn program(&self) -> Result<String> {
        quoted([std::env::current_exe()?.to_string_lossy()])
    }

    fn shards_folder(&self) -> Result<String> {
        quoted([self.folder.join(SHARDS).to_string_lossy()])
    }

    /// Two minutes before the time limit, Slurm sends USR1. The runner then stops cleanly and the job queues itself again.
    pub(crate) fn shard_script(&self) -> Result<String> {
        let (program, arguments, shards, count, cpus) =
            (self.program()?, quoted(&self.run_arguments)?, self.shards_folder()?, self.shards, self.cpus);
        Ok(format!(
            r#"#!/bin/sh
#SBATCH --job-name=tlaps-bench
#SBATCH --array=1-{count}
#SBATCH --cpus-per-task={cpus}
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
{program} run {arguments} --shard "$SLURM_ARRAY_TASK_ID/{count}" --output-dir {shards}/"$SLURM_ARRAY_TASK_ID" --finish &
runner=$!
trap 'kill -TERM $runner; wait $runner || scontrol requeue "${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"; exit' USR1
trap 'kill -TERM $runner; wait $runner; exit' TERM
wait $runner
"#
        ))
    }

    pub(crate) fn merge_script(&self) -> Result<String> {
        let output = quoted([self.folder.to_string_lossy()])?;
        Ok(format!(
            "#!/bin/sh\n#SBATCH --job-name=tlaps-bench-merge\nexec {} merge {}/* -o {output}\n",
            self.program()?,
            self.shards_folder()?
        ))
    }

    pub(crate) fn submit(&self) -> Result<Jobs> {
        ensure!(
            !self.folder.join(JOB_IDS).exists() || queue(&self.folder)?.is_empty(),
            "jobs for {} are still queued; wait for them, or cancel them with `tlaps-bench submit --cancel`",
            self.folder.display()
        );
        let array = self.sbatch("shard", &self.shard_script()?, "shard-%a.log", None)?;
        write_atomic(&self.folder.join(JOB_IDS), &array)?;
        // After a failed shard too, so that the merge's log names what is missing.
        let merge =
            self.sbatch("merge", &self.merge_script()?, "merge.log", Some(format!("--dependency=afterany:{array}")))?;
        write_atomic(&self.folder.join(JOB_IDS), format!("{array},{merge}"))?;
        Ok(Jobs { array, merge })
    }

    fn sbatch(&self, name: &str, script: &str, log: &str, dependency: Option<String>) -> Result<String> {
        let path = self.folder.join(format!("slurm/{name}.sh"));
        write_atomic(&path, script)?;
        let log = format!("--output={}/slurm/{log}", self.folder.to_string_lossy().replace('%', "%%"));
        let said = slurm(
            Command::new("sbatch")
                .args(["--parsable", "--export=ALL", &log])
                .args(&self.sbatch_options)
                .args(dependency)
                .arg(path),
        )?;
        // A federation adds `;cluster`.
        Ok(said.lines().last().and_then(|line| line.split(';').next()).context("sbatch gave no job id")?.to_owned())
    }
}

fn slurm(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.output().with_context(|| {
        format!("cannot run {name}; is this a Slurm login node? With another scheduler, use `run --shard`")
    })?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn job_ids(folder: &Path) -> Result<String> {
    read_text(&folder.join(JOB_IDS)).with_context(|| format!("nothing was submitted for {}", folder.display()))
}

/// One line for each job that is waiting or running.
fn queue(folder: &Path) -> Result<String> {
    let ids = job_ids(folder)?;
    // Asking for an id that Slurm has forgotten is an error, so all of the user's jobs are listed.
    let all =
        slurm(Command::new("squeue").args(["--me", "--all", "--noheader", "--array", "--format=%F %i %T %M %R"]))?;
    Ok(all
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(id, _)| ids.split(',').any(|own| own == *id))
        .flat_map(|(_, rest)| [rest, "\n"])
        .collect())
}

pub(crate) fn cancel(folder: &Path) -> Result<()> {
    slurm(Command::new("scancel").args(job_ids(folder)?.split(',').rev())).map(drop)
}

/// Refuses a folder that the merge would refuse, hours later.
pub(crate) fn refuse_foreign(folder: &Path) -> Result<()> {
    if folder.join(RESULTS).exists() && !folder.join(SHARDS).exists() {
        refuse!(
            "{} holds a run that was not submitted, so the merge would refuse it; choose another --output-dir",
            folder.display()
        );
    }
    Ok(())
}

/// The jobs in the queue, how far each shard is, and whether they have been merged.
pub(crate) fn status(folder: &Path) -> Result<String> {
    let mut text = queue(folder)?;
    if text.is_empty() {
        text += "no job is waiting or running\n";
    }
    for index in 1..=MAX_SHARDS {
        if let Some(run) = Stored::read(&RunFolder::new(folder.join(SHARDS).join(index.to_string())))? {
            let done = run.records().iter().filter(|record| !record.is_unfinished()).count();
            text += &format!("shard {index}: {done} of {} tasks\n", run.settings.own_tasks().len());
        }
    }
    Ok(text + if folder.join(BUNDLE).exists() { "merged" } else { "not merged yet; the logs are in slurm/" })
}
