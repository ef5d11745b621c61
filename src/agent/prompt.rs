//! What an agent is told, and how a one-shot answer becomes a submission.

use askama::Template;

use super::backend::Backend;
use crate::check::{Code, Reason};
use crate::suite::{Mode, PROOF_LIBRARIES, Task};

#[derive(Template)]
#[template(path = "prompt.txt")]
struct Prompt<'a> {
    task: &'a Task,
    has_helpers: bool,
    several_theorems: bool,
    libraries: String,
    one_shot: bool,
    skills: Option<&'a str>,
    continues: bool,
}

pub(crate) fn prompt(task: &Task, backend: Backend, skills: Option<&str>, continues: bool) -> String {
    let has_helpers = task.template.holes.len() > 1;
    let several_theorems = task.mode == Mode::ProofFromScratchModule;
    Prompt {
        task,
        has_helpers,
        several_theorems,
        libraries: PROOF_LIBRARIES.join(", "),
        one_shot: backend.is_one_shot(),
        skills,
        continues,
    }
    .to_string()
}

/// What the backends with no tools are told.
pub(crate) fn one_shot_prompt(task: &Task) -> String {
    prompt(task, Backend::LitellmOneshot, None, false)
}

/// Only the regions of the answer are used, so a slip in copying the rest costs nothing.
pub(crate) fn module_in(task: &Task, answer: &str) -> Result<Vec<u8>, Reason> {
    let is_header = |line: &&str| {
        line.trim_start().starts_with("----")
            && line
                .split(|c: char| c == '-' || c.is_whitespace())
                .filter(|word| !word.is_empty())
                .eq(["MODULE", &task.file.module])
    };
    let lines: Vec<&str> = answer.lines().collect();
    // A model that thinks aloud gives its final version last.
    let rest = &lines[lines.iter().rposition(is_header).unwrap_or(0)..];
    let end = rest.iter().position(|line| line.trim_start().starts_with("====")).map_or(rest.len(), |last| last + 1);
    let module = rest[..end].join("\n") + "\n";
    match task.template.marked_bodies(&module) {
        Some(bodies) => Ok(task.template.fill(&bodies).into_bytes()),
        None if !task.template.marked && rest.first().is_some_and(is_header) => Ok(module.into_bytes()),
        None => {
            Err(Reason::new(Code::NoSubmission, None, "the answer does not hold the module with its editable regions"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tla::SourceFile;

    #[test]
    fn only_the_regions_of_the_last_version_are_taken() {
        let text =
            "---- MODULE T ----\nTHEOREM TRUE\n\\* BEGIN AGENT PROOF\nPROOF OBVIOUS\n\\* END AGENT PROOF\n====\n";
        let task =
            Task::new("T.tla", Mode::ProofCompletion, SourceFile { module: "T".into(), text: text.into() }, Vec::new())
                .unwrap();
        let answer = format!(
            "Given\n{text}I answer:\n```tla\n{}```\nDone.",
            text.replace("PROOF OBVIOUS", "BY x").replace("TRUE", "FALSE")
        );
        assert_eq!(module_in(&task, &answer).unwrap(), text.replace("PROOF OBVIOUS", "BY x").into_bytes());
        assert_eq!(module_in(&task, "I cannot.").unwrap_err().code, Code::NoSubmission);
    }
}
