//! `validate`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::check::TlapmArgs;
use super::common::{CheckLimitArgs, TaskArgs, ToolArgs, jobs_parser, print};
use super::exit::FAILED;
use super::verdicts::{Judged, Untouched, Verdicts};
use crate::check::{Checker, Code, Limits, RULES_VERSION, Verdict};
use crate::report::progress;
use crate::report::table::{Document, printable};
use crate::suite::reference::human_proof;
use crate::suite::{Entry, Selection, Suite, Task};
use crate::support::files::{files_under, read_text, write_atomic};
use crate::support::{json_name, parallel};
use crate::tla::template::BEGIN_PROOF;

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
    /// Do not check that the untouched tasks fail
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    /// The manifest and the files disagree, or the judges cannot read the task.
    Broken,
    /// The untouched task passes.
    Trivial,
    Fail,
    /// The human proof rests on a lemma that has none.
    Omitted,
    NoProof,
    Error,
    Pass,
}

struct Finding {
    subject: String,
    status: Status,
    cause: Option<Code>,
    detail: String,
    ran_tools: bool,
}

impl Finding {
    fn new(subject: &str, status: Status, detail: impl Into<String>) -> Self {
        Self { subject: subject.to_owned(), status, cause: None, detail: detail.into(), ran_tools: false }
    }
}

pub fn validate(arguments: ValidateArgs) -> Result<u8> {
    let selection = &arguments.tasks.selection();
    let suite = arguments.tasks.suite.open(arguments.tasks.mode)?;
    let mut entries = selection.apply(&suite)?;
    // A long proof that started last would leave the other cores idle.
    entries.sort_by_key(|entry| Reverse(entry.reference_proof_steps));
    let tools = arguments.tlapm.over(&arguments.tools);
    let verdicts =
        Verdicts::new(tools.checker()?, arguments.check.with_timeout(arguments.timeout), !arguments.no_cache)?;
    let mut findings = each(&entries, arguments.jobs, |entry| examine(&suite, entry, &verdicts, !arguments.skip_gates));
    if arguments.rerun {
        arguments.rerun(&suite, &tools, &mut findings)?;
    }
    if selection.is_everything() {
        findings.extend(unlisted_tasks(&suite)?.into_iter().chain(broken_core_list(&suite)));
    }
    findings.sort_by(|a, b| (a.status, &a.subject).cmp(&(b.status, &b.subject)));

    let report = |markdown| report(&suite, &verdicts.checker, entries.len(), &findings, markdown);
    let fresh = findings.iter().filter(|finding| finding.ran_tools).count();
    print(format!("\n{}", report(false)))?;
    write_atomic(&arguments.output, report(true))?;
    print(format!("\nReport: {} (tasks checked afresh: {fresh})", arguments.output.display()))?;
    Ok(if findings.iter().all(|finding| finding.status == Status::Pass) { 0 } else { FAILED })
}

impl ValidateArgs {
    fn rerun(&self, suite: &Suite, tools: &ToolArgs, findings: &mut Vec<Finding>) -> Result<()> {
        let failed = findings.extract_if(.., |finding| matches!(finding.status, Status::Fail | Status::Error));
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
        findings.extend(each(&entries, self.jobs, |entry| examine(suite, entry, &verdicts, !self.skip_gates)));
        Ok(())
    }
}

fn each(entries: &[&Entry], jobs: usize, examine: impl Fn(&Entry) -> Finding + Sync) -> Vec<Finding> {
    let bar = progress::bar(entries.len());
    let findings = parallel::map(entries, jobs, |entry| {
        let finding = examine(entry);
        bar.inc(1);
        let line = format!("[{}/{}] {:<8} {}", bar.position(), entries.len(), json_name(&finding.status), entry.id);
        bar.suspend(|| drop(print(printable(&line))));
        finding
    });
    bar.finish_and_clear();
    findings
}

/// The first thing that is wrong with a task.
fn examine(suite: &Suite, entry: &Entry, verdicts: &Verdicts, tries_untouched: bool) -> Finding {
    let inspected = suite.inspect(&[entry], &|name| Checker::is_library(&verdicts.checker.toolchain, name));
    let task = match inspected.and_then(|_| suite.load(entry)) {
        Ok(task) => task,
        Err(error) => return Finding::new(&entry.id, Status::Broken, format!("{error:#}")),
    };
    let untouched = tries_untouched.then(|| verdicts.check(&task, &task.file.text));
    let mut finding = match untouched.as_ref().map(Judged::as_untouched) {
        Some(Untouched::Proved) => Finding::new(&entry.id, Status::Trivial, "the untouched task passes"),
        Some(Untouched::Invalid(why)) => Finding::new(&entry.id, Status::Broken, why),
        Some(Untouched::Unknown(why)) => Finding::new(&entry.id, Status::Error, why),
        Some(Untouched::Unproved) | None => examine_human_proof(suite, entry, &task, verdicts),
    };
    finding.ran_tools |= untouched.is_some_and(|judged| !judged.was_known);
    finding
}

fn examine_human_proof(suite: &Suite, entry: &Entry, task: &Task, verdicts: &Verdicts) -> Finding {
    let judged = match human_proof(suite, entry, task, &|name| verdicts.checker.library(name)) {
        Ok(Some(proof)) => verdicts.check(task, &proof),
        Ok(None) => return Finding::new(&entry.id, Status::NoProof, why_no_proof(suite, entry)),
        Err(error) => return Finding::new(&entry.id, Status::Error, format!("{error:#}")),
    };
    let status = match (judged.verdict, judged.code()) {
        (Verdict::Pass, _) => Status::Pass,
        (Verdict::Error, _) => Status::Error,
        (_, Some(Code::AddedOmitted | Code::UnprovedTheorem | Code::MissingProof)) => Status::Omitted,
        _ => Status::Fail,
    };
    Finding { cause: judged.code(), ran_tools: !judged.was_known, ..Finding::new(&entry.id, status, judged.summary()) }
}

fn why_no_proof(suite: &Suite, entry: &Entry) -> String {
    match suite.sources() {
        None => format!("there is no source folder beside {} or beside benchmark", suite.mode),
        Some(folder) if !folder.join(&entry.spec_id).is_file() => format!("source/{} is missing", entry.spec_id),
        Some(_) => format!("source/{} has no proof of it, or one with gaps", entry.spec_id),
    }
}

fn unlisted_tasks(suite: &Suite) -> Result<Vec<Finding>> {
    let listed: HashSet<&String> = suite.entries.iter().flat_map(Entry::paths).collect();
    let paths = files_under(&suite.folder)?.into_iter().map(|path| path.to_string_lossy().into_owned());
    let is_task = |path: &String| read_text(&suite.folder.join(path)).is_ok_and(|text| text.contains(BEGIN_PROOF));
    let unlisted = paths.filter(|path| path.ends_with(".tla") && !listed.contains(path) && is_task(path));
    Ok(unlisted.map(|path| Finding::new(&path, Status::Broken, "it has markers, but is not in the manifest")).collect())
}

fn broken_core_list(suite: &Suite) -> Option<Finding> {
    let core = Selection { task_list: Some("core".to_owned()), ..Selection::default() };
    let error = suite.folder.join("core.txt").exists().then(|| core.apply(suite).err())??;
    Some(Finding::new("core.txt", Status::Broken, format!("{error:#}")))
}

fn report(suite: &Suite, checker: &Checker, tasks: usize, findings: &[Finding], markdown: bool) -> String {
    let mut document = Document::new(markdown);
    document.heading(1, &format!("Validation of {}", suite.mode));
    let passed = findings.iter().filter(|finding| finding.status == Status::Pass).count();
    document.fact("Valid tasks", format!("{passed} of {tasks}"));
    document.fact("Toolchain", checker.toolchain.identity.digest.to_string());
    document.fact("Provers", checker.toolchain.identity.prover_names());
    document.fact("Rules", RULES_VERSION.to_string());
    let wrong: Vec<&Finding> = findings.iter().filter(|finding| finding.status != Status::Pass).collect();
    if !wrong.is_empty() {
        document.heading(2, "What is wrong");
        let row = |finding: &&Finding| [json_name(&finding.status), finding.subject.clone(), finding.detail.clone()];
        document.table(["Status", "Task", "Why"], wrong.iter().map(row));
        let mut causes = BTreeMap::<_, usize>::new();
        wrong.iter().for_each(|finding| *causes.entry((finding.status, finding.cause)).or_default() += 1);
        document.heading(2, "By cause");
        let rows =
            causes.iter().map(|((status, cause), count)| [json_name(status), json_name(cause), count.to_string()]);
        document.table(["Status", "Reason code", "Tasks"], rows);
    }
    document.finish()
}
