//! A task as fixed text with holes, and where a submission has filled them.

use std::ops::Range;

use super::lexical::{up_to_module_end, without_comments};
use super::syntax::{Module, line};

pub const BEGIN_HELPERS: &str = "\\* BEGIN AGENT HELPERS";
pub const END_HELPERS: &str = "\\* END AGENT HELPERS";
pub const BEGIN_PROOF: &str = "\\* BEGIN AGENT PROOF";
pub const END_PROOF: &str = "\\* END AGENT PROOF";
pub const PLACEHOLDER: &str = "PROOF OBVIOUS";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hole {
    Helpers,
    /// In a task with several theorems, each proof's markers carry that theorem's id.
    Proof(Option<String>),
}

/// Where a hole is in some text.
#[derive(Debug, Clone)]
pub struct Region {
    pub hole: Hole,
    pub range: Range<usize>,
}

#[derive(Debug, Clone)]
pub struct Template {
    /// One more than there are holes. Markers belong to the fixed text.
    fixed: Vec<String>,
    /// What follows the module. The agent does not get it, so a submission may lack it.
    trailer: String,
    pub holes: Vec<Hole>,
    pub marked: bool,
}

/// The first place where a submission departs from the fixed text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Departure {
    pub line: usize,
    pub expected: String,
}

impl Template {
    /// `with_helpers` gives a task with no markers a hole above its theorem.
    pub fn parse(text: &str, with_helpers: bool) -> Result<Self, String> {
        let (text, trailer) = text.split_at(up_to_module_end(text).len());
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let marked = lines.iter().any(|line| line.starts_with(BEGIN_PROOF));
        let holes = if marked { marked_holes(&lines)? } else { unmarked_holes(text, &lines, with_helpers)? };
        let mut fixed = Vec::new();
        let mut from = 0;
        for Region { range, .. } in &holes {
            fixed.push(lines[from..range.start].concat());
            from = range.end;
        }
        fixed.push(lines[from..].concat());
        let holes = holes.into_iter().map(|region| region.hole).collect();
        Ok(Self { fixed, trailer: trailer.trim_end().to_owned(), holes, marked })
    }

    /// The task with one body in each hole.
    pub fn fill(&self, bodies: &[impl AsRef<str>]) -> String {
        let mut text = self.fixed[0].clone();
        for (body, after) in bodies.iter().zip(&self.fixed[1..]) {
            text.extend(body.as_ref().lines().flat_map(|line| [line, "\n"]));
            text.push_str(after);
        }
        text
    }

    /// The bytes of `submission` that fill each hole.
    /// Blank lines, trailing spaces, the length of the closing line and the footer are not part of the fixed text.
    pub fn locate(&self, submission: &str) -> Result<Vec<Range<usize>>, Departure> {
        let is_module = |rest: &&str| !self.trailer.is_empty() && rest.trim_end().ends_with("====");
        let module = submission.trim_end().strip_suffix(&self.trailer).filter(is_module).unwrap_or(submission);
        let lines = significant_lines(without_footer(module));
        let mut holes = Vec::new();
        let mut next = 0;
        for (index, chunk) in self.fixed.iter().enumerate() {
            let is_last = index == self.holes.len();
            let wanted = significant_lines(chunk);
            if let Some((found, closing)) = lines.last().zip(wanted.last()).filter(|_| is_last)
                && found.text != closing.text
            {
                return Err(Departure { line: found.number, expected: closing.text.to_owned() });
            }
            let start = match index {
                0 => 0,
                _ if is_last => lines.len().saturating_sub(wanted.len()).max(next),
                _ => best_match(&lines, next, &wanted),
            };
            let matched = matching_prefix(&lines[start..], &wanted);
            if let Some(missing) = wanted.get(matched) {
                let found = lines.get(start + matched).or(lines.last());
                return Err(Departure { line: found.map_or(1, |line| line.number), expected: missing.text.to_owned() });
            }
            if index > 0 {
                holes.push(
                    lines[next - 1].range.end..lines.get(start).map_or(submission.len(), |line| line.range.start),
                );
            }
            next = start + matched;
        }
        Ok(holes)
    }

    /// The bodies between the markers of `answer`, whatever it did to the text around them.
    pub fn marked_bodies(&self, answer: &str) -> Option<Vec<String>> {
        let lines: Vec<&str> = answer.split_inclusive('\n').collect();
        let found = marked_holes(&lines).ok()?;
        let same_holes = found.iter().map(|region| &region.hole).eq(&self.holes);
        same_holes.then(|| found.into_iter().map(|region| lines[region.range].concat()).collect())
    }
}

/// `text` with spaces for its comments. Markers stay, at the start of their lines.
pub fn without_remarks(text: &str) -> String {
    const MARKER: &str = "\u{1}";
    let hidden = text
        .lines()
        .map(|line| if is_marker(line.trim()) { line.trim().replacen("\\*", MARKER, 1) } else { line.into() });
    let hidden: String = hidden.flat_map(|line| [line, "\n".into()]).collect();
    if text.contains(MARKER) { text.into() } else { without_comments(&hidden).replace(MARKER, "\\*") }
}

/// `text` without the line comments after its closing line. The Toolbox keeps a history there.
pub fn without_footer(text: &str) -> &str {
    let is_footer = |line: &&Line| line.text.starts_with("\\*") || line.text == "\u{1a}";
    let lines = significant_lines(text);
    lines
        .iter()
        .rfind(|line| !is_footer(line))
        .filter(|line| line.text == "====")
        .map_or(text, |line| &text[..line.range.end])
}

struct Line<'a> {
    number: usize,
    range: Range<usize>,
    text: &'a str,
}

fn significant_lines(text: &str) -> Vec<Line<'_>> {
    let mut end = 0;
    let lines = text.split_inclusive('\n').enumerate().map(|(index, line)| {
        end += line.len();
        let content = line.trim_end();
        let closes_module = content.len() >= 4 && content.bytes().all(|byte| byte == b'=');
        Line { number: index + 1, range: end - line.len()..end, text: if closes_module { "====" } else { content } }
    });
    lines.filter(|line| !line.text.is_empty()).collect()
}

fn matching_prefix(lines: &[Line], wanted: &[Line]) -> usize {
    lines.iter().zip(wanted).take_while(|(line, wanted)| line.text == wanted.text).count()
}

/// The first place from `from` on that matches the most of `wanted`.
fn best_match(lines: &[Line], from: usize, wanted: &[Line]) -> usize {
    (from..=lines.len()).rev().max_by_key(|start| matching_prefix(&lines[*start..], wanted)).unwrap_or(from)
}

pub fn is_marker(line: &str) -> bool {
    [BEGIN_HELPERS, END_HELPERS, BEGIN_PROOF, END_PROOF].iter().any(|marker| line.starts_with(marker))
}

/// Its ranges are of lines.
fn marked_holes(lines: &[&str]) -> Result<Vec<Region>, String> {
    let mut markers = lines.iter().map(|line| line.trim()).enumerate().filter(|(_, line)| is_marker(line));
    let mut holes: Vec<Region> = Vec::new();
    while let Some((begin, opening)) = markers.next() {
        let (hole, closing) = match opening.strip_prefix(BEGIN_PROOF) {
            Some(id) => (Hole::Proof(id.strip_prefix(' ').map(str::to_owned)), format!("{END_PROOF}{id}")),
            None if opening == BEGIN_HELPERS && holes.is_empty() => (Hole::Helpers, END_HELPERS.to_owned()),
            None => return Err(format!("the marker on line {} is out of order", begin + 1)),
        };
        if holes.iter().any(|earlier| earlier.hole == hole) {
            return Err(format!("the marker on line {} appears twice", begin + 1));
        }
        match markers.next() {
            Some((end, marker)) if marker == closing => holes.push(Region { hole, range: begin + 1..end }),
            _ => return Err(format!("the marker on line {} is not followed by `{closing}`", begin + 1)),
        }
    }
    Ok(holes)
}

/// The lines, counted from 0, that say `PROOF OBVIOUS` and nothing else.
pub fn placeholder_lines(text: &str) -> Vec<usize> {
    text.lines().enumerate().filter(|(_, line)| line.trim() == PLACEHOLDER).map(|(index, _)| index).collect()
}

fn unmarked_holes(text: &str, lines: &[&str], with_helpers: bool) -> Result<Vec<Region>, String> {
    let [proof] = placeholder_lines(text)[..] else {
        return Err(format!("it has neither markers nor exactly one `{PLACEHOLDER}` line"));
    };
    if lines[..proof].iter().all(|line| line.trim().is_empty()) {
        return Err(format!("nothing stands above its `{PLACEHOLDER}` line"));
    }
    let mut holes = vec![Region { hole: Hole::Proof(None), range: proof..proof + 1 }];
    if with_helpers {
        let module = Module::parse(text).map_err(|error| error.to_string())?;
        let theorem = module.units().map(|unit| line(unit) - 1).take_while(|start| *start < proof).last();
        let start = theorem.ok_or("it has no theorem")?;
        holes.insert(0, Region { hole: Hole::Helpers, range: start..start });
    }
    Ok(holes)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MARKED: &str = "---- MODULE T ----\n\n\\* BEGIN AGENT HELPERS\n\\* END AGENT HELPERS\nTHEOREM TRUE \n\
                          \\* BEGIN AGENT PROOF\nPROOF OBVIOUS\n\\* END AGENT PROOF\n======\n";
    const UNMARKED: &str = "---- MODULE T ----\nA == 1\nTHEOREM\n  TRUE\nPROOF OBVIOUS\n======";

    #[test]
    fn a_changed_statement_is_named() {
        let template = Template::parse(MARKED, true).unwrap();
        let departure = template.locate(&MARKED.replace("TRUE", "FALSE")).unwrap_err();
        assert_eq!(departure, Departure { line: 5, expected: "THEOREM TRUE".into() });
    }

    #[test]
    fn layout_outside_the_holes_is_free() {
        let template = Template::parse(MARKED, true).unwrap();
        let saved = MARKED.replace("TRUE ", "TRUE").replace("\n\n", "\n").replace("======\n", "====");
        assert_eq!(&saved[template.locate(&saved).unwrap()[1].clone()], "PROOF OBVIOUS\n");
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn locating_undoes_filling(helpers in "([a-z =]{0,9}\n){0,4}", proof in "([a-z <1>]{0,9}\n){0,4}") {
            for task in [MARKED, UNMARKED] {
                let template = Template::parse(task, true).unwrap();
                let filled = template.fill(&[&helpers, &proof]);
                let bodies: Vec<&str> = template.locate(&filled).unwrap().into_iter().map(|hole| &filled[hole]).collect();
                prop_assert_eq!(bodies, [&helpers, &proof]);
            }
        }

        #[test]
        fn any_edit_outside_the_holes_is_seen(at in 0..MARKED.len(), inserted in "[a-z(*]") {
            let template = Template::parse(MARKED, true).unwrap();
            let edited = format!("{}{inserted}{}", &MARKED[..at], &MARKED[at..]);
            if let Ok(holes) = template.locate(&edited) {
                prop_assert!(holes.iter().any(|hole| hole.contains(&at)));
            }
        }
    }
}
