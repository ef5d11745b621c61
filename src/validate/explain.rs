//! A verdict in the terms of a specification's author, who has no file with the task's lines.

use std::collections::HashSet;

use super::verdicts::Judged;
use crate::check::{Code, Reason, mentioned_line, module_at_fault};
use crate::suite::Task;
use crate::support::excerpt;
use crate::tla::rename::names;
use crate::tla::respell::misread_parts;
use crate::tla::syntax::{Module, descendants};

/// Why `submission` has not passed.
pub fn explain(judged: &Judged, task: &Task, submission: &str) -> String {
    let Some(reason) = &judged.reason else { return String::new() };
    let place = line_at_fault(reason, task, submission).map(|line| format!("at `{}`, ", one_line(line, 80)));
    let remedy = match reason.code {
        Code::SanyRejected | Code::TaskInvalid if reason.message.contains("SANY rejects") => {
            Some("tlapm alone may let that pass, but it is not TLA+: mend the specification".to_owned())
        }
        Code::ObligationFailed => ambiguous_text(task, submission).map(|text| {
            format!("tlapm alone reads `{text}` otherwise than SANY, whose reading counts: give it brackets")
        }),
        _ => None,
    };
    let remedy = remedy.map(|remedy| format!(" ({remedy})"));
    [place, Some(one_line(&reason.to_string(), 240)), remedy].into_iter().flatten().collect()
}

fn line_at_fault<'a>(reason: &Reason, task: &'a Task, submission: &'a str) -> Option<&'a str> {
    let (module, line) = match reason.code {
        // The line in tlapm's complaint may be one of any module.
        Code::TlapmRejected => return None,
        Code::SanyRejected | Code::TaskInvalid => {
            (module_at_fault(&reason.message), reason.line.or(mentioned_line(&reason.message))?)
        }
        _ => (None, reason.line?),
    };
    let text = match module.filter(|name| *name != task.file.module) {
        Some(name) => &task.context.iter().find(|file| file.module == name)?.text,
        None if reason.code == Code::TaskInvalid => &task.file.text,
        None => submission,
    };
    text.lines().nth(line.checked_sub(1)?)
}

/// The first text that the two parse differently, in the submission or in what it names of the task.
fn ambiguous_text(task: &Task, submission: &str) -> Option<String> {
    let main = Module::parse(submission).ok()?;
    let named: HashSet<&str> = names(main.root()).map(|name| main.text_of(name)).collect();
    let first_in = |module: &Module| {
        let is_named = |name| named.contains(module.text_of(name));
        let units = module.units().filter(|unit| unit.child_by_field_name("name").is_none_or(is_named));
        let node = units.flat_map(descendants).find(|node| !misread_parts(*node).is_empty())?;
        Some(one_line(module.text_of(node), 80))
    };
    first_in(&main).or_else(|| task.context.iter().find_map(|file| first_in(&file.parse().ok()?)))
}

fn one_line(text: &str, most: usize) -> String {
    excerpt(&text.split_whitespace().collect::<Vec<_>>().join(" "), most)
}
