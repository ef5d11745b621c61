//! `generate`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::check::TlapmArgs;
use super::common::{CheckLimitArgs, ToolArgs, jobs_parser, print};
use super::verdicts::{Untouched, Verdicts};
use crate::check::Limits;
use crate::refuse;
use crate::report::progress;
use crate::report::table::Document;
use crate::suite::generate::{Options, Output, Source, Tasks};
use crate::suite::{Mode, Suite};
use crate::support::files::{parent, read_text};
use crate::support::{excerpt, parallel};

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
    /// Keep tasks that SANY rejects or that PROOF OBVIOUS solves. Needs no toolchain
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
    let mut options = arguments.options()?;
    let (sources, mode) = (arguments.sources()?, arguments.mode);
    let folder = arguments.output_dir.clone().unwrap_or_else(|| Path::new("benchmark").join(mode.to_string()));
    let mut output = Output::open(&folder, mode)?;
    if !arguments.verify {
        output.claim()?;
    }
    let chosen_before = output.theorem_manifest().filter(|_| options.only.is_none());
    let chosen_before =
        chosen_before.map(|path| Suite::open(parent(parent(&path)), Mode::ProofFromScratch)).transpose()?;
    if let Some(theorems) = &chosen_before {
        options.only = Some(theorems.entries.iter().map(|entry| entry.id.clone()).collect());
    }

    let (mut tasks, specifications) = Tasks::read(&sources, &options, arguments.jobs())?;
    match (&chosen_before, &options.only) {
        (Some(theorems), _) => tasks.keep_those_of(theorems),
        (None, Some(listed)) => refuse_unknown(listed, &tasks)?,
        (None, None) => {}
    }
    if arguments.filter.is_some() || !arguments.files.is_empty() {
        output.keep_others(&specifications)?;
    }
    if chosen_before.is_none() {
        tasks.drop_repeats(&output.kept.posed);
        arguments.gate(&mut tasks)?;
    }
    if mode == Mode::ProofFromScratchModule {
        tasks = tasks.into_modules(&specifications, &options);
        arguments.gate(&mut tasks)?;
    }
    if arguments.verify {
        let differences = output.differences(&tasks, &specifications)?;
        print(
            format!("{}\n{} files of {} differ", differences.join("\n"), differences.len(), folder.display())
                .trim_start(),
        )?;
        return Ok(if differences.is_empty() { 0 } else { super::exit::FAILED });
    }

    print(dropped_table(&tasks))?;
    let total = tasks.posed.len() + output.kept.posed.len();
    ensure!(
        total > 0,
        "no theorem became a task, so nothing was written; {}",
        match mode {
            Mode::ProofCompletion => "a task needs a named theorem with a proof",
            _ => "a task needs a THEOREM with a proof, or --allow-no-proof",
        }
    );
    let next = match output.suite() {
        Some(suite) => format!("Next: tlaps-bench validate --suite {} --mode {}", suite.display(), mode),
        None => format!("--suite finds tasks only in a folder named {0}; use --output-dir DIR/{0}", mode),
    };
    output.write(&tasks, &specifications, &arguments.source_dir)?;
    let (made, dropped) = (tasks.posed.len(), tasks.dropped.len());
    print(format!("Tasks: {made} made, {dropped} dropped, {total} now in {}\n{next}", folder.display()))
}

impl GenerateArgs {
    fn jobs(&self) -> usize {
        self.jobs.unwrap_or_else(parallel::cores)
    }

    fn options(&self) -> Result<Options> {
        if self.legacy || self.shared_model {
            refuse!(
                "--legacy and --shared-model ask for layouts with no manifest, which are read but not written; leave them out to get the layout with a manifest and markers"
            );
        }
        let only = match self.task_list.as_deref().map(read_text).transpose() {
            Ok(text) => {
                text.map(|text| text.lines().map(str::trim).filter(|id| !id.is_empty()).map(Into::into).collect())
            }
            Err(error) => refuse!("{error:#}; --task-list takes a file of task ids"),
        };
        Ok(Options { mode: self.mode.min(Mode::ProofFromScratch), allow_no_proof: self.allow_no_proof, only })
    }

    fn sources(&self) -> Result<Vec<Source>> {
        let mut sources = match &self.files[..] {
            [] => Source::all_under(&self.source_dir)?,
            files => files.iter().map(|file| Source::named(file, &self.source_dir)).collect::<Result<_>>()?,
        };
        if sources.is_empty() {
            refuse!(
                "{} has no .tla file; give --source-dir the folder of your specifications",
                self.source_dir.display()
            );
        }
        if let Some(filter) = &self.filter {
            let (parts, all) = (filter.split(',').map(str::trim).filter(|part| !part.is_empty()), sources.len());
            let example = sources.iter().map(|source| source.id.clone()).min().unwrap_or_default();
            sources.retain(|source| parts.clone().any(|part| source.id.contains(part)));
            if sources.is_empty() {
                refuse!(
                    "--filter {filter:?} matches none of the {all} specifications; it looks at paths such as {example}"
                );
            }
        }
        sources.sort();
        sources.dedup_by(|a, b| a.path.canonicalize().ok() == b.path.canonicalize().ok() && a.id == b.id);
        if let Some([a, b]) = sources.array_windows().find(|[a, b]| a.id == b.id) {
            refuse!(
                "{} and {} would both be {}; put them under one --source-dir",
                a.path.display(),
                b.path.display(),
                a.id
            );
        }
        Ok(Source::originals_first(sources))
    }

    /// Gives each untouched task to the grader.
    fn gate(&self, tasks: &mut Tasks) -> Result<()> {
        if self.skip_gates || tasks.posed.is_empty() {
            return Ok(());
        }
        let verdicts = Verdicts::new(
            self.tlapm.over(&self.tools).checker()?,
            self.check.with_timeout(self.timeout),
            !self.no_cache,
        )?;
        let bar = progress::bar(tasks.posed.len());
        let objections = parallel::map(&tasks.posed, self.jobs(), |posed| {
            let judged = verdicts.check(&posed.task, &posed.task.file.text);
            bar.inc(1);
            match judged.as_untouched() {
                Untouched::Unproved => Ok(None),
                Untouched::Proved => Ok(Some("PROOF OBVIOUS already proves it".to_owned())),
                Untouched::Invalid(why) => Ok(Some(why)),
                Untouched::Unknown(why) => {
                    bail!(
                        "cannot check {}, so nothing was written: {why}. `tlaps-bench doctor` may show why",
                        posed.entry.id
                    )
                }
            }
        });
        bar.finish_and_clear();
        let mut objections = objections.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
        tasks.drop_where(|_| objections.next().flatten());
        Ok(())
    }
}

fn refuse_unknown(listed: &BTreeSet<String>, tasks: &Tasks) -> Result<()> {
    let posed = tasks.posed.iter().map(|posed| &posed.entry.id);
    let found: BTreeSet<&String> = posed.chain(tasks.dropped.iter().map(|dropped| &dropped.id)).collect();
    let unknown: Vec<&str> = listed.iter().filter(|id| !found.contains(id)).map(String::as_str).collect();
    if !unknown.is_empty() {
        refuse!("no theorem gives {}; correct --task-list, or --mode", excerpt(&unknown.join(", "), 2000));
    }
    Ok(())
}

fn dropped_table(tasks: &Tasks) -> String {
    let mut rows: Vec<_> = tasks.dropped.iter().map(|dropped| [dropped.id.clone(), dropped.reason.clone()]).collect();
    if rows.is_empty() {
        return String::new();
    }
    rows.sort();
    let mut document = Document::new(false);
    document.table(["Dropped", "Why"], rows);
    document.finish() + "\n"
}
