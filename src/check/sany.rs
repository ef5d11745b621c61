//! SANY's judgement. It catches what tlapm does not, such as a record with a field given twice.

use super::toolbox::mentioned_line;
use super::tools::{Modules, Tools};
use super::verdict::{Code, Reason};
use crate::sandbox::Exit;
use crate::sandbox::Stop;
use crate::support::excerpt;

/// `None` if SANY accepts the modules.
pub fn objection(tools: &Tools, modules: &Modules) -> Option<Reason> {
    let ran = match tools.sany(modules, false) {
        Ok(ran) => ran,
        Err(error) => return Some(Reason::new(Code::ToolFailed, None, format!("cannot run SANY: {error:#}"))),
    };
    let finished = ran.output.contains(&format!("Semantic processing of module {}\n", modules[0].0));
    let complaint =
        ["***Parse Error***", "Lexical error", "Semantic errors:", "*** Errors:", "Fatal errors while parsing"]
            .iter()
            .filter_map(|heading| ran.output.find(heading))
            .min();
    match (stopped("SANY", &ran.exit), complaint) {
        (Some(reason), _) => Some(reason),
        (None, None) if ran.exit.status == 0 && finished => None,
        (None, Some(start)) => {
            let details = ran.output[start..].split("Residual stack trace").next().unwrap_or_default();
            let details: Vec<&str> = details.lines().filter(|line| !line.trim().is_empty()).collect();
            let message = format!("SANY rejects the file:\n{}", excerpt(&details.join("\n"), 4000));
            Some(Reason::new(Code::SanyRejected, mentioned_line(&message), message))
        }
        (None, None) => Some(Reason::new(
            Code::ToolFailed,
            None,
            format!("SANY ended with status {}: {}", ran.exit.status, excerpt(ran.output.trim(), 2000)),
        )),
    }
}

/// Why the sandbox ended `tool`. Only limits that are the same on every machine count against the proof.
pub fn stopped(tool: &str, exit: &Exit) -> Option<Reason> {
    let (code, message) = match exit.stop? {
        Stop::CpuTime => (Code::CheckTimeout, "the check used up its CPU time; simplify the slowest steps".to_owned()),
        Stop::Memory | Stop::Disk => (
            Code::LimitExceeded,
            format!("{tool} ran out of its memory or disk space; expand fewer definitions in each step"),
        ),
        Stop::WallTime | Stop::Processes => (Code::ToolFailed, format!("{tool} got stuck")),
        Stop::Requested | Stop::Signalled => (Code::NotGraded, "the check was interrupted".to_owned()),
    };
    Some(Reason::new(code, None, message))
}
