//! `generate`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::check::TlapmArgs;
use super::common::{CheckLimitArgs, ToolArgs, jobs_parser, print};
use crate::check::Limits;
use crate::refuse;
use crate::report::document::Document;
use crate::report::progress;
use crate::suite::Mode;
use crate::suite::generate::Dropped;
use crate::support::files::read_text;
use crate::support::parallel;
use crate::validate::{Gates, Generated, Generation, Sources, Verdicts};

#[derive(clap::Args)]
pub struct GenerateArgs {
    /// Only these specifications. The tasks of all others stay as they are
    files: Vec<PathBuf>,
    /// The kind of task. Module tasks take their theorems from the from-scratch tasks beside them, if there are any
    #[arg(long, default_value = "proof-completion")]
    mode: Mode,
    /// The folder of specifications with proofs
    #[arg(long, value_name = "DIR", default_value = "source")]
    source_dir: PathBuf,
    /// Another folder to look for imported modules in
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// Where the tasks and their manifest go [default: benchmark/<mode>]
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// Only specifications whose path in --source-dir contains one of these comma-separated texts
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Make exactly these tasks, proved or not: a file with one id a line
    #[arg(long, value_name = "FILE", conflicts_with = "filter")]
    task_list: Option<PathBuf>,
    /// Write nothing, and say how the tasks that are there differ from fresh ones
    #[arg(long)]
    verify: bool,
    /// Also make tasks of theorems that have no proof
    #[arg(long)]
    allow_no_proof: bool,
    /// Keep tasks that SANY rejects or that are free passes. Needs no toolchain
    #[arg(long)]
    skip_gates: bool,
    /// CPU seconds for PROOF OBVIOUS on one task; 0 = no limit
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().seconds)]
    timeout: u64,
    #[command(flatten)]
    check: CheckLimitArgs,
    /// How many tasks to check at once [default: the number of cores]
    #[arg(long, value_parser = jobs_parser())]
    jobs: Option<usize>,
    /// Check every task afresh
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    tlapm: TlapmArgs,
    #[command(flatten)]
    tools: ToolArgs,
    /// The only layout that is written
    #[arg(long, hide = true)]
    layered: bool,
    #[arg(long, hide = true)]
    legacy: bool,
    #[arg(long, hide = true)]
    shared_model: bool,
}

pub fn generate(arguments: GenerateArgs) -> Result<u8> {
    if arguments.legacy || arguments.shared_model {
        refuse!(
            "--legacy and --shared-model ask for layouts with no manifest, which are read but not written; leave them out to get the layout with a manifest and markers"
        );
    }
    let mode = arguments.mode;
    let folder = arguments.output_dir.clone().unwrap_or_else(|| Path::new("benchmark").join(mode.to_string()));
    let generated = arguments.make_tasks(&folder)?;
    if arguments.verify {
        let differences = generated.differences()?;
        print(
            format!("{}\n{} files of {} differ", differences.join("\n"), differences.len(), folder.display())
                .trim_start(),
        )?;
        return Ok(if differences.is_empty() { 0 } else { super::exit::FAILED });
    }

    print(dropped_table(generated.dropped()))?;
    let (made, dropped, total) = (generated.made(), generated.dropped().len(), generated.total());
    let next = match generated.suite() {
        Some(suite) => format!("Next: tlaps-bench validate --suite {} --mode {}", suite.display(), mode),
        None => format!("--suite finds tasks only in a folder named {0}; use --output-dir DIR/{0}", mode),
    };
    generated.write()?;
    print(format!("Tasks: {made} made, {dropped} dropped, {total} now in {}\n{next}", folder.display()))
}

impl GenerateArgs {
    fn make_tasks(&self, folder: &Path) -> Result<Generated> {
        let open = || {
            let checker = self.tlapm.over(&self.tools).checker()?;
            Verdicts::new(checker, self.check.with_timeout(self.timeout), !self.no_cache)
        };
        let bar = progress::bar(0);
        let tell = |tasks: usize| {
            bar.set_length(tasks as u64);
            bar.inc(1);
            if bar.position() == tasks as u64 {
                bar.reset();
            }
        };
        let generation = Generation {
            mode: self.mode,
            sources: Sources {
                folder: &self.source_dir,
                files: &self.files,
                filter: self.filter.as_deref(),
                include: &self.include,
            },
            output: folder,
            allow_no_proof: self.allow_no_proof,
            only: self.task_list.as_deref().map(listed_ids).transpose()?,
            gates: (!self.skip_gates).then_some(Gates { open: &open, tell: &tell }),
            jobs: self.jobs.unwrap_or_else(parallel::cores),
        };
        let generated = generation.run(!self.verify);
        bar.finish_and_clear();
        generated
    }
}

fn listed_ids(path: &Path) -> Result<BTreeSet<String>> {
    match read_text(path) {
        Ok(text) => Ok(text.lines().map(str::trim).filter(|id| !id.is_empty()).map(Into::into).collect()),
        Err(error) => refuse!("{error:#}; --task-list takes a file of task ids"),
    }
}

fn dropped_table(dropped: &[Dropped]) -> String {
    let mut rows: Vec<_> = dropped.iter().map(|dropped| [dropped.id.clone(), dropped.reason.clone()]).collect();
    if rows.is_empty() {
        return String::new();
    }
    rows.sort();
    let mut document = Document::new(false);
    document.table(["Dropped", "Why"], rows);
    document.finish() + "\n"
}
