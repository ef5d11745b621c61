//! `validate`.

use std::path::PathBuf;

use anyhow::Result;

use super::check::TlapmArgs;
use super::common::{CheckLimitArgs, TaskArgs, ToolArgs, jobs_parser, print};
use super::exit::FAILED;
use crate::check::Limits;
use crate::report::words::printable;
use crate::report::{Validation, progress};
use crate::suite::{Entry, Suite};
use crate::support::files::write_atomic;
use crate::support::json_name;
use crate::validate::{Finding, Status, Validator, Verdicts, suite_faults};

#[derive(clap::Args)]
pub struct ValidateArgs {
    /// CPU seconds for one check, for each of --check-cpus; 0 = no limit
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().seconds)]
    timeout: u64,
    #[command(flatten)]
    check: CheckLimitArgs,
    /// How many tasks to check at once
    #[arg(long, default_value_t = 4, value_parser = jobs_parser())]
    jobs: usize,
    /// Where the report goes, as Markdown
    #[arg(long, value_name = "FILE", default_value = "benchmark_report.md")]
    output: PathBuf,
    /// Do not look for free passes
    #[arg(long)]
    skip_gates: bool,
    /// Check everything afresh
    #[arg(long)]
    no_cache: bool,
    /// Afterwards, check each human proof that failed once more
    #[arg(long)]
    rerun: bool,
    /// CPU seconds for that second check; 0 = no limit
    #[arg(long, value_name = "SECONDS", default_value_t = 3 * Limits::default().seconds)]
    rerun_timeout: u64,
    /// Another tlapm for the second check
    #[arg(long, value_name = "FILE")]
    rerun_tlapm: Option<PathBuf>,
    /// Its standard library, if that is elsewhere
    #[arg(long, value_name = "DIR")]
    rerun_tlapm_lib: Option<PathBuf>,
    #[command(flatten)]
    tlapm: TlapmArgs,
    #[command(flatten)]
    tasks: TaskArgs,
    #[command(flatten)]
    tools: ToolArgs,
}

pub fn validate(arguments: ValidateArgs) -> Result<u8> {
    let selection = &arguments.tasks.selection();
    let suite = arguments.tasks.suite.open(arguments.tasks.mode)?;
    let entries = selection.apply(&suite)?;
    let (tasks, tools) = (entries.len(), arguments.tlapm.over(&arguments.tools));
    let verdicts =
        Verdicts::new(tools.checker()?, arguments.check.with_timeout(arguments.timeout), !arguments.no_cache)?;
    let mut findings = arguments.examine(&suite, entries, &verdicts);
    if arguments.rerun {
        arguments.rerun(&suite, &tools, &mut findings)?;
    }
    if selection.is_everything() {
        findings.extend(suite_faults(&suite)?);
    }

    let toolchain = &verdicts.checker.toolchain.identity;
    let validation = Validation { mode: suite.mode, toolchain, tasks, findings: &findings };
    let fresh = findings.iter().filter(|finding| finding.ran_tools).count();
    print(format!("\n{}", validation.write(false)))?;
    write_atomic(&arguments.output, validation.write(true))?;
    print(format!("\nReport: {} (tasks checked afresh: {fresh})", arguments.output.display()))?;
    Ok(if findings.iter().all(|finding| finding.status == Status::Pass) { 0 } else { FAILED })
}

impl ValidateArgs {
    fn examine(&self, suite: &Suite, entries: Vec<&Entry>, verdicts: &Verdicts) -> Vec<Finding> {
        let (tasks, bar) = (entries.len(), progress::bar(entries.len()));
        let validator = Validator { suite, verdicts, seeks_free_passes: !self.skip_gates, jobs: self.jobs };
        let findings = validator.examine(entries, |finding| {
            bar.inc(1);
            let line = format!("[{}/{tasks}] {:<8} {}", bar.position(), json_name(&finding.status), finding.subject);
            bar.suspend(|| drop(print(printable(&line))));
        });
        bar.finish_and_clear();
        findings
    }

    fn rerun(&self, suite: &Suite, tools: &ToolArgs, findings: &mut Vec<Finding>) -> Result<()> {
        let failed = findings.extract_if(.., |finding| finding.is_worth_a_rerun());
        let entries: Vec<&Entry> = failed.filter_map(|finding| suite.entry(&finding.subject)).collect();
        if entries.is_empty() {
            return Ok(());
        }
        let mut tools = tools.clone();
        if let Some(name) = &self.rerun_tlapm {
            tools.choice.toolchain = Some(which::which(name).unwrap_or_else(|_| name.clone()));
            tools.choice.stdlib = None;
        }
        tools.choice.stdlib = self.rerun_tlapm_lib.clone().or(tools.choice.stdlib);
        let verdicts = Verdicts::new(tools.checker()?, self.check.with_timeout(self.rerun_timeout), false)?;
        print("Once more:")?;
        findings.extend(self.examine(suite, entries, &verdicts));
        Ok(())
    }
}
