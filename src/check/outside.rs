//! Finds a submission's regions, and tells a harmless slip in the text around them from a change to the task.

use std::borrow::Cow;
use std::ops::Range;

use super::verdict::{Code, Reason};
use crate::suite::{Mode, Task};
use crate::support::excerpt;
use crate::tla::lexical::plain_code;
use crate::tla::proof::proof_of;
use crate::tla::syntax::{Module, Node, descendants, tokens};
use crate::tla::template::{Region, Template, without_remarks};

pub struct Located<'a> {
    /// The submission, perhaps without its comments.
    pub text: Cow<'a, str>,
    pub regions: Vec<Region>,
}

impl<'a> Located<'a> {
    fn new(text: impl Into<Cow<'a, str>>, template: &Template, ranges: Vec<Range<usize>>) -> Self {
        let regions = template.holes.iter().cloned().zip(ranges).map(|(hole, range)| Region { hole, range });
        Self { text: text.into(), regions: regions.collect() }
    }
}

pub fn locate<'a>(task: &Task, submission: &'a str) -> Result<Located<'a>, Reason> {
    let departure = match task.template.locate(submission) {
        Ok(ranges) => return Ok(Located::new(submission, &task.template, ranges)),
        Err(departure) => departure,
    };
    if submission.contains('\0') {
        return Err(Reason::new(
            Code::BadCharacter,
            None,
            "the file holds NUL bytes, as UTF-16 does; save it as UTF-8",
        ));
    }
    let (given, code) = (without_remarks(&task.file.text), without_remarks(submission));
    if let Ok(template) = Template::parse(&without_dividers(&given), task.mode != Mode::ProofCompletion)
        && let Ok(ranges) = template.locate(&without_dividers(&code))
    {
        return Ok(Located::new(code, &template, ranges));
    }
    let remedy = format!(
        "only the editable regions may change; restore the task's line `{}`",
        excerpt(&departure.expected, 200)
    );
    let is_slip = only_adds_helpers(&given, &code).unwrap_or(false);
    Err(Reason::new(if is_slip { Code::OutsideRegion } else { Code::FixedTextChanged }, departure.line, remedy))
}

/// Every byte keeps its place.
fn without_dividers(text: &str) -> String {
    let is_divider = |line: &str| line.trim().len() >= 4 && line.trim().bytes().all(|byte| byte == b'-');
    text.split_inclusive('\n').map(|line| if is_divider(line) { line.replace('-', " ") } else { line.into() }).collect()
}

/// Whether `submission` still says all that `task` does, and assumes nothing more.
fn only_adds_helpers(task: &str, submission: &str) -> Option<bool> {
    // The parser gets only text that is within the limits.
    let inside = submission.split_once("MODULE")?.1.rsplit_once("\n====")?.0;
    plain_code(inside).ok()?;
    let (task, submission) = (Module::parse(task).ok()?, Module::parse(submission).ok()?);
    let is_counted = |unit: &Node| !matches!(unit.kind(), "single_line" | "double_line" | "extends");
    let mut given = task.units().filter(is_counted).map(|unit| statement(&task, unit)).peekable();
    for unit in submission.units().filter(is_counted) {
        let is_exempt = |node: Node| node.kind() == "OMITTED" || (node.kind() == "theorem" && proof_of(node).is_none());
        let is_helper = !matches!(unit.kind(), "assumption" | "module") && !descendants(unit).any(is_exempt);
        if given.next_if_eq(&statement(&submission, unit)).is_none() && !is_helper {
            return Some(false);
        }
    }
    Some(given.peek().is_none())
}

/// The tokens of `unit` up to its proof. A bullet is told from an infix operator, as they group otherwise.
fn statement(module: &Module, unit: Node) -> Vec<(u16, String)> {
    let end = proof_of(unit).map_or(unit.end_byte(), |proof| proof.start_byte());
    let sign = |token: Node| (token.parent().map_or(0, |parent| parent.kind_id()), module.text_of(token).to_owned());
    tokens(unit).take_while(|token| token.start_byte() < end).map(sign).collect()
}
