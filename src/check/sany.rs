//! SANY's judgement. It catches what tlapm does not, such as a record with a field given twice.

use std::collections::HashSet;
use std::sync::Arc;

use super::library::Parsed;
use super::limits::out_of_time;
use super::toolbox::mentioned_line;
use super::tools::{Modules, Tools};
use super::verdict::{Code, Reason, Report};
use crate::sandbox::{Exit, Stop};
use crate::support::excerpt;
use crate::tla::outline::{Outline, Unit, UnitKind};
use crate::tla::proof::stray_citations;
use crate::tla::slice::slice;
use crate::tla::syntax::{Module, line};

const OF_MODULE: &str = " of module ";

/// SANY has accepted a submission with its context.
#[derive(Clone)]
pub struct Accepted(());

impl Accepted {
    pub(super) fn by_resident(is_accepted: bool) -> Option<Self> {
        is_accepted.then_some(Self(()))
    }
}

pub fn accept(tools: &Tools, modules: &Modules) -> Result<Accepted, Reason> {
    objection(tools, modules).map_or(Ok(Accepted(())), Err)
}

fn objection(tools: &Tools, modules: &Modules) -> Option<Reason> {
    let ran = match tools.sany(modules, false) {
        Ok(ran) => ran,
        Err(error) => return Some(Reason::new(Code::ToolFailed, None, format!("cannot run SANY: {error:#}"))),
    };
    match (stopped("SANY", &ran.exit), complaint(&ran.output)) {
        (Some(reason), _) => Some(reason),
        (None, None) if ran.exit.status == 0 && is_acceptance(&ran.output, modules) => None,
        // SANY takes its own message for a format string.
        (None, Some(_)) if ran.output.contains("java.util.UnknownFormatConversionException") => Some(Reason::new(
            Code::SanyRejected,
            None,
            "SANY rejects an expression that has a %, and cannot say where; look for one that needs brackets, as a % b % c does",
        )),
        (None, Some(start)) => {
            let details = ran.output[start..].split("Residual stack trace").next().unwrap_or_default();
            // What follows a crash's first line only repeats it.
            let details = details.split("\ntla2sany.drivers.FrontEndException").next().unwrap_or_default();
            let is_stack_frame = |line: &str| line.trim_start().starts_with("at ") && line.ends_with(')');
            let details: Vec<&str> =
                details.lines().filter(|line| !line.trim().is_empty() && !is_stack_frame(line)).collect();
            let mut message = format!("SANY rejects the file:\n{}", excerpt(&details.join("\n"), 4000));
            // A syntax error has no module in its own text.
            let being_parsed = last_parsed(&ran.output[..start]).filter(|module| *module != modules[0].module);
            if let Some(module) = being_parsed.filter(|_| module_at_fault(&message).is_none()) {
                message += &format!("\nThat is a line{OF_MODULE}{module}.");
            }
            Some(Reason::new(Code::SanyRejected, mentioned_line(&message), message))
        }
        (None, None) => Some(Reason::new(
            Code::ToolFailed,
            None,
            format!("SANY ended with status {}: {}", ran.exit.status, excerpt(ran.output.trim(), 2000)),
        )),
    }
}

/// The module that the first line in SANY's `message` is of. `None` means the submission.
pub fn module_at_fault(message: &str) -> Option<&str> {
    message.split_once(OF_MODULE)?.1.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()
}

fn last_parsed(output: &str) -> Option<&str> {
    let path = output.rsplit_once("Parsing file ")?.1.split_once(".tla")?.0;
    path.rsplit('/').next()
}

/// Objections that SANY is sure to make, found without starting it.
pub fn foreseen_objections(module: &Module) -> Vec<Reason> {
    let explain = |citation| {
        let message = format!(
            "no step {} is in scope here; cite an earlier step of this proof, or of one around it",
            module.text_of(citation)
        );
        Reason::new(Code::SanyRejected, line(citation), message)
    };
    stray_citations(module).into_iter().map(explain).collect()
}

pub fn report(objections: Vec<Reason>) -> Report {
    let sany_valid = objections.iter().any(|objection| objection.code == Code::SanyRejected).then_some(false);
    Report { sany_valid, ..Report::failed(objections, Vec::new()) }
}

/// Where SANY's first complaint starts.
fn complaint(output: &str) -> Option<usize> {
    let headings =
        ["***Parse Error***", "Lexical error", "Semantic errors:", "*** Errors:", "Fatal errors while parsing"];
    headings.iter().filter_map(|heading| output.find(heading)).min().or_else(|| crash(output))
}

/// Where SANY tells of an exception that the text has caused, as a numeral that is too large does.
/// What the machine can cause is an `Error` to Java, or has to do with files.
fn crash(output: &str) -> Option<usize> {
    let is_the_texts = |line: &&str| {
        line.contains("java.lang.StackOverflowError") || (line.contains("java.lang.") && line.contains("Exception"))
    };
    let line = output.lines().find(is_the_texts).filter(|_| output.contains("\nParsing file "))?;
    Some(output.find(line)? + line.find("java.lang.")?)
}

pub fn is_acceptance(output: &str, modules: &Modules) -> bool {
    complaint(output).is_none() && output.contains(&format!("Semantic processing of module {}\n", modules[0].module))
}

/// For a context that SANY is known to accept, in which only what `main` names can make a difference.
pub fn accept_slice(tools: &Tools, main: &Module, context: &[Arc<Parsed>]) -> Option<Accepted> {
    let outline = Outline::of(main);
    // An instance brings in names that `main` does not spell out, and any of them could clash.
    if outline.units.iter().any(|unit| unit.kind != UnitKind::Extends && !unit.imports.is_empty()) {
        return None;
    }
    let modules: Vec<&Outline> =
        std::iter::once(&outline).chain(context.iter().map(|parsed| &*parsed.outline)).collect();
    let declared: HashSet<String> = main.declared_names().collect();
    let could_clash = |unit: &Unit| unit.names.iter().any(|name| declared.contains(name));
    accept(tools, &slice(&modules, |_| true, could_clash)).ok()
}

/// Why the sandbox ended `tool`. Only limits that are the same on every machine count against the proof.
pub fn stopped(tool: &str, exit: &Exit) -> Option<Reason> {
    let (code, message) = match exit.stop? {
        Stop::CpuTime => return Some(out_of_time()),
        Stop::Memory | Stop::Disk => (
            Code::LimitExceeded,
            format!("{tool} ran out of its memory or disk space; expand fewer definitions in each step"),
        ),
        Stop::WallTime | Stop::Processes => (Code::ToolFailed, format!("{tool} got stuck")),
        Stop::Requested | Stop::Signalled => (Code::NotGraded, "the check was interrupted".to_owned()),
    };
    Some(Reason::new(code, None, message))
}
