//! What a region may hold. Runs no tool, so a broken rule costs milliseconds.

use std::collections::HashSet;
use std::ops::Range;

use bytesize::ByteSize;

use super::outside::{self, Located};
use super::verdict::{Code, Reason};
use crate::suite::{Mode, PROOF_LIBRARIES, Task};
use crate::support::files::decode_text;
use crate::tla::lexical::{self, Flaw, MAX_BRACKET_DEPTH, MAX_LINE_BYTES, MAX_LIST_DEPTH, MAX_PROOF_DEPTH};
use crate::tla::line_of;
use crate::tla::outline::without_local;
use crate::tla::proof::{is_claim, proof_of};
use crate::tla::syntax::{Module, Node, child, children, descendants, is_field, line, tokens};
use crate::tla::template::{Hole, Region, without_footer};

/// The longest proofs that agents write have 30,000 lines, or about 2 MB.
pub const MAX_SUBMISSION_BYTES: u64 = 16 << 20;

/// A submission that could be parsed, with no comments in its regions.
pub struct Examined {
    pub module: Module,
    pub regions: Vec<Region>,
    /// The rules that it breaks.
    pub reasons: Vec<Reason>,
    /// Otherwise a PASS vouches for every theorem of the module.
    pub is_a_task: bool,
    pub scores_each_theorem: bool,
    pub imports: Vec<Import>,
}

/// A library that a region imports. Only the toolchain knows whether there is one of that name.
pub struct Import {
    pub module: String,
    pub line: usize,
}

pub enum Refusal {
    Broken(Reason),
    /// With the text that could not be parsed, for SANY to explain.
    Syntax(Reason, String),
}

pub fn examine(task: &Task, submission: &[u8]) -> Result<Examined, Refusal> {
    if submission.len() as u64 > MAX_SUBMISSION_BYTES {
        return Err(Refusal::Broken(too_large()));
    }
    let whole = decode_text(submission);
    let text = without_footer(&whole);
    if text.trim().is_empty() {
        return Err(Refusal::Broken(Reason::new(Code::NoSubmission, None, "the file is empty")));
    }
    let Located { text, regions: holes } = outside::locate(task, text).map_err(Refusal::Broken)?;
    let text = text.as_ref();
    let (mut plain, mut regions, mut copied) = (String::new(), Vec::new(), 0);
    let push_fixed =
        |plain: &mut String, fixed: &str| plain.extend(fixed.lines().flat_map(|line| [line.trim_end(), "\n"]));
    for Region { hole, range } in holes {
        push_fixed(&mut plain, &text[copied..range.start]);
        let code = lexical::plain_code(&text[range.clone()]).map_err(|lexical::Flawed { flaw, line }| {
            Refusal::Broken(explain(flaw, line_of(text, range.start) + line - 1))
        })?;
        regions.push(Region { hole, range: plain.len()..plain.len() + code.len() });
        plain += &code;
        copied = range.end;
    }
    push_fixed(&mut plain, &text[copied..]);
    let module = Module::parse(plain.as_str())
        .map_err(|error| Refusal::Syntax(Reason::new(Code::SyntaxError, error.line, error.to_string()), plain))?;
    let mut inspector = Inspector {
        task,
        module: &module,
        reasons: Vec::new(),
        imports: Vec::new(),
        given_strings: task.files().flat_map(|file| lexical::strings(&file.text)).collect(),
    };
    regions.iter().for_each(|region| inspector.region(&region.hole, &region.range));
    let Inspector { reasons, imports, .. } = inspector;
    Ok(Examined {
        module,
        regions,
        reasons,
        imports,
        is_a_task: true,
        scores_each_theorem: task.mode == Mode::ProofFromScratchModule,
    })
}

pub fn too_large() -> Reason {
    Reason::new(
        Code::LimitExceeded,
        None,
        format!("the file is larger than the limit of {}", ByteSize(MAX_SUBMISSION_BYTES)),
    )
}

pub fn explain(flaw: Flaw, line: usize) -> Reason {
    let (code, message) = match flaw {
        Flaw::Pragma(comment)
            if comment.contains("suppress")
                || comment.trim_matches(|c: char| "(*{}) ".contains(c) || c.is_whitespace()) == "_" =>
        {
            (Code::SuppressPragma, "this comment is a pragma that switches tlapm's checking off; remove it".into())
        }
        Flaw::Pragma(_) => (
            Code::Pragma,
            "tlapm reads a comment that opens with `(*{` as a pragma; put a space before the brace".into(),
        ),
        Flaw::Unclosed => (Code::SyntaxError, "this comment or string is not closed within its region".into()),
        Flaw::Character('\t') => {
            (Code::BadCharacter, "tlapm rejects tabs, and alignment matters in TLA+; indent with spaces".into())
        }
        Flaw::Character(odd) => (
            Code::BadCharacter,
            format!("tlapm reads only ASCII outside comments; write {odd:?} (U+{:04X}) in ASCII", odd as u32),
        ),
        Flaw::ModuleBoundary => (Code::AddedModule, "a region may not begin or end a module".into()),
        Flaw::LineTooLong => {
            (Code::LimitExceeded, format!("the line is longer than the limit of {MAX_LINE_BYTES} characters; break it"))
        }
        Flaw::TooDeep => (
            Code::LimitExceeded,
            format!(
                "the limits on nesting are {MAX_BRACKET_DEPTH} brackets, {MAX_LIST_DEPTH} junctions on a line or around it, and {MAX_PROOF_DEPTH} proof levels"
            ),
        ),
    };
    Reason::new(code, line, message)
}

fn declares_a_tuple(step: Node) -> bool {
    children(step).any(|bound| bound.kind() == "quantifier_bound" && child(bound, "tuple_of_identifiers").is_some())
}

struct Inspector<'a> {
    task: &'a Task,
    module: &'a Module,
    given_strings: HashSet<&'a str>,
    reasons: Vec<Reason>,
    imports: Vec<Import>,
}

impl Inspector<'_> {
    fn report(&mut self, code: Code, node: Node, message: &str) {
        self.reasons.push(Reason::new(code, line(node), message));
    }

    fn region(&mut self, hole: &Hole, range: &Range<usize>) {
        let module = self.module;
        let overruns = |node: Node| tokens(node).any(|token| token.start_byte() >= range.end);
        let mut target = None;
        for unit in module.units().filter(|unit| unit.start_byte() < range.end) {
            if unit.start_byte() < range.start {
                target = Some(unit);
            } else if overruns(unit) {
                self.report(
                    Code::StatementChanged,
                    unit,
                    "this runs on past the end of its region, into the fixed text",
                );
            } else {
                self.added_unit(hole, unit, range);
            }
        }
        let Some(before) = target else { return };
        let proof = proof_of(before).filter(|proof| *hole != Hole::Helpers && range.contains(&proof.start_byte()));
        let first_submitted = tokens(before).find(|token| token.start_byte() >= range.start);
        if let Some(stray) =
            first_submitted.filter(|token| proof.is_none_or(|proof| token.start_byte() < proof.start_byte()))
        {
            self.report(
                Code::StatementChanged,
                stray,
                "this continues the fixed text above its region; a proof starts with PROOF, BY, OBVIOUS or a step",
            );
        } else if let Some(proof) = proof {
            if overruns(proof) {
                self.report(Code::StatementChanged, proof, "the proof runs on past the end of its region");
            }
            self.contents(proof);
        } else if *hole != Hole::Helpers {
            self.report(Code::MissingProof, before, "the theorem has no proof in its region");
        }
    }

    /// A unit that lies wholly inside a region.
    fn added_unit(&mut self, hole: &Hole, unit: Node, region: &Range<usize>) {
        let inner = without_local(unit);
        match inner.kind() {
            "single_line" => return,
            "assumption" => {
                return self.report(
                    Code::AddedAssumption,
                    unit,
                    "assumptions and axioms may not be added; prove a lemma instead",
                );
            }
            _ if *hole != Hole::Helpers => {
                let message = "the proof region holds one proof and nothing else; use DEFINE, USE and steps inside it";
                self.report(Code::ForbiddenUnit, unit, message);
                return self.contents(unit);
            }
            "instance" | "module_definition" if let Some(import) = self.library_import(inner) => {
                return self.imports.push(import);
            }
            "operator_definition"
            | "function_definition"
            | "instance"
            | "module_definition"
            | "theorem"
            | "recursive_declaration" => {}
            "use_or_hide" if child(inner, "use_body").is_some_and(|body| child(body, "use_body_expr").is_none()) => {}
            _ => {
                return self.report(
                    Code::ForbiddenUnit,
                    unit,
                    "the helper region holds only definitions, theorems with proofs, USE DEF and HIDE DEF",
                );
            }
        }
        if let Some(name) = inner.child_by_field_name("name")
            && self.is_used_by_fixed_text(name, region)
        {
            self.report(Code::UnsupportedConstruct, name, "the task's statement uses this name; choose another");
        }
        self.contents(unit);
    }

    fn is_used_by_fixed_text(&self, name: Node, region: &Range<usize>) -> bool {
        let statements = self
            .module
            .units()
            .filter(|unit| unit.start_byte() >= region.end)
            .filter_map(|unit| unit.child_by_field_name("statement"));

        let mut mentions = statements
            .flat_map(descendants)
            .filter(|node| node.kind() == "identifier_ref" && !self.module.is_selector(*node));
        mentions.any(|node| self.module.text_of(node) == self.module.text_of(name))
    }

    fn library_import(&self, unit: Node) -> Option<Import> {
        let instance = child(unit, "instance").unwrap_or(unit);
        let is_plain = unit.child_by_field_name("parameter").is_none() && child(instance, "substitution").is_none();
        let library = self.module.text_of(child(instance, "identifier_ref")?);
        let is_the_tasks = self.task.files().any(|file| file.module == library) && !PROOF_LIBRARIES.contains(&library);
        let is_allowed = self.task.may_import_libraries() && is_plain && !is_the_tasks && !library.ends_with("_proofs");
        is_allowed.then(|| Import { module: library.to_owned(), line: line(unit) })
    }

    fn contents(&mut self, root: Node) {
        // In a task with several theorems, leaving one unproved is no cheat.
        let unproved = |code| if self.task.mode == Mode::ProofFromScratchModule { Code::MissingProof } else { code };
        let (omitted, proofless) = (unproved(Code::AddedOmitted), unproved(Code::UnprovedTheorem));
        for node in descendants(root) {
            let text = self.module.text_of(node);
            match node.kind() {
                "OMITTED" => self.report(omitted, node, "OMITTED proves nothing; give a proof"),
                "theorem" if proof_of(node).is_none() => self.report(proofless, node, "this theorem has no proof"),
                _ if is_claim(node) && proof_of(node).is_none() => {
                    self.report(Code::MissingProof, node, "this step has no proof")
                }
                // Even with no WITH, an instance substitutes namesakes, and tlapm does that unsoundly under WF and SF.
                "instance" => self.report(
                    Code::ForbiddenInstance,
                    node,
                    "INSTANCE may not be added here; use the names that the task has in scope",
                ),
                "recursive_declaration" => self.report(
                    Code::UnsupportedConstruct,
                    node,
                    "tlapm does not support RECURSIVE; define a recursive function instead",
                ),
                "take_proof_step" | "pick_proof_step" if declares_a_tuple(node) => self.report(
                    Code::UnsupportedConstruct,
                    node,
                    "tlapm has no tuples in TAKE or PICK; declare one name for the tuple, and use its components",
                ),
                "string" => self.string(node, &text[1..text.len() - 1]),
                "identifier" | "identifier_ref" => self.name(node, text),
                _ => {}
            }
        }
    }

    /// tlapm pastes strings into its provers' input, unescaped or escaped ambiguously.
    fn string(&mut self, node: Node, content: &str) {
        if !self.given_strings.contains(content)
            && !content.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        {
            self.report(
                Code::UnsupportedConstruct,
                node,
                "a string that is not in the task may hold only letters, digits and underscores",
            );
        }
        self.lookalike(node, content);
    }

    /// tlapm spells a space or a sign as a word and an underscore, so "a b" and "aspace_b" are one SMT symbol.
    fn lookalike(&mut self, node: Node, word: &str) {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let spells = |given: &str| {
            let mut pieces = given.split(|c| !is_plain(c));
            let first = word.strip_prefix(pieces.next().unwrap_or_default());
            let rest = pieces.fold(first, |rest, piece| {
                rest?.split_once('_').filter(|(sign, _)| !sign.is_empty())?.1.strip_prefix(piece)
            });
            rest == Some("") && given != word
        };
        if word.contains('_')
            && !self.given_strings.contains(word)
            && self.given_strings.iter().any(|given| spells(given))
        {
            self.report(
                Code::UnsupportedConstruct,
                node,
                "tlapm could confuse this with a string of the task; choose another spelling",
            );
        }
    }

    fn name(&mut self, node: Node, name: &str) {
        if lexical::is_reserved(name) {
            self.report(Code::SyntaxError, node, &format!("{name} is a keyword, and cannot stand here"));
        }
        if is_field(node) {
            self.lookalike(node, name);
        }
        let is_tactic = matches!(name, "IsaM" | "IsaMT");
        let is_budget = matches!(name, "SMTT" | "Z3T" | "AllSMTT" | "AllProversT");
        if node.kind() == "identifier" || !(is_tactic || is_budget) {
            return;
        }
        let first = node
            .parent()
            .filter(|call| call.kind() == "bound_op" && call.child_by_field_name("name") == Some(node))
            .and_then(|call| children(call).nth(1));
        let argument = first.map_or("", |argument| self.module.text_of(argument));
        let resources = argument
            .strip_prefix("\"r")
            .and_then(|rest| rest.strip_suffix('"'))
            .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        if is_tactic && !matches!(argument, "\"auto\"" | "\"blast\"" | "\"force\"" | "\"iprover\"") {
            self.report(
                Code::ProverArgument,
                node,
                &format!("{name} takes \"auto\", \"blast\", \"force\" or \"iprover\", written out"),
            );
        } else if is_budget
            && first.is_none_or(|seconds| !matches!(seconds.kind(), "nat_number" | "real_number"))
            && !matches!(resources.map(str::parse::<u8>), Some(Ok(1..=30)))
        {
            self.report(
                Code::ProverArgument,
                node,
                &format!("{name} takes a budget from \"r1\" to \"r30\", or a number of seconds, written out"),
            );
        }
    }
}
