//! A parsed module, and ways to walk it that use no stack however deep it is.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc;

pub use tree_sitter::Node;
use tree_sitter::{ParseOptions, ParseState, Parser, Point, Tree};

use super::lexical::code_bytes;

/// A module with no syntax error.
pub struct Module {
    text: String,
    tree: Tree,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("syntax error on line {line}, at {found}")]
pub struct SyntaxError {
    pub line: usize,
    found: String,
}

impl SyntaxError {
    /// At the first word of `code` from `offset` on.
    fn at(code: &[u8], offset: usize) -> Self {
        const SHOWN: usize = 30;
        let mut start = code.len() - code[offset..].trim_ascii_start().len();
        // An unfinished formula takes the start of the closing line for an equals sign.
        while code[start..].starts_with(b"=") && code[..start].ends_with(b"=") {
            start -= 1;
        }
        let word = code[start..].split(u8::is_ascii_whitespace).next().unwrap_or_default();
        let (before, found) = match word {
            [] => (code.trim_ascii_end(), "the end of the text".to_owned()),
            _ => (&code[..start], format!("`{}`", String::from_utf8_lossy(&word[..word.len().min(SHOWN)]))),
        };
        Self { line: before.iter().filter(|byte| **byte == b'\n').count() + 1, found }
    }
}

fn parser() -> Parser {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_tlaplus::LANGUAGE.into()).expect("the grammar matches the library");
    parser
}

/// Error recovery can take time that grows with the square of the text, so this stops soon after an error.
fn tree_of(parser: &mut Parser, code: &[u8]) -> Option<Tree> {
    let mut watch =
        |state: &ParseState| if state.has_error() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let options = ParseOptions::new().progress_callback(&mut watch);
    parser.parse_with_options(&mut |at, _| code.get(at..).unwrap_or_default(), None, Some(options))
}

/// The end of the last token that fits. A tree shows only what recovery made of an error, so this follows the parser's log.
fn end_of_valid_prefix(code: &[u8]) -> usize {
    let (sender, receiver) = mpsc::channel();
    let mut furthest = Point::default();
    let mut parser = parser();
    parser.set_logger(Some(Box::new(move |_, entry| {
        if let Some(point) = logged_point(entry) {
            furthest = furthest.max(point);
        } else if entry.starts_with("resume version") {
            // Every reading of the text so far has met an error.
            let _ = sender.send(furthest);
        }
    })));
    tree_of(&mut parser, code);
    let Point { row, column } = receiver.try_recv().unwrap_or_default();
    let line_start: usize = code.split_inclusive(|byte| *byte == b'\n').take(row).map(<[u8]>::len).sum();
    (line_start + column).min(code.len())
}

fn logged_point(entry: &str) -> Option<Point> {
    let (row, column) = entry.strip_prefix("process version")?.split_once("row:")?.1.split_once(", col:")?;
    Some(Point { row: row.parse().ok()?, column: column.parse().ok()? })
}

impl Module {
    /// Comments, and the text around the module, may hold anything, and are not in the tree.
    pub fn parse(text: impl Into<String>) -> Result<Self, SyntaxError> {
        let text = text.into();
        let code = code_bytes(&text);
        let is_whole = |tree: &Tree| !tree.root_node().has_error() && child(tree.root_node(), "module").is_some();
        match tree_of(&mut parser(), &code).filter(is_whole) {
            Some(tree) => Ok(Self { text, tree }),
            None => Err(SyntaxError::at(&code, end_of_valid_prefix(&code))),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn text_of(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    pub fn root(&self) -> Node<'_> {
        child(self.tree.root_node(), "module").expect("checked when parsed")
    }

    /// What the module is made of, from `EXTENDS` to the closing line.
    pub fn units(&self) -> impl Iterator<Item = Node<'_>> {
        children(self.root()).filter(|node| !matches!(node.kind(), "header_line" | "identifier"))
    }

    /// Whether `name` picks a part of what stands before it, as in `record.name` or `Instance!name`.
    pub fn is_selector(&self, name: Node) -> bool {
        let before = self.text[..name.start_byte()].trim_end();
        // A dot may also end the label of a step.
        (before.ends_with('!') && !before.ends_with("!!")) || (before.ends_with('.') && is_field(name))
    }

    /// The identifiers that it introduces at any depth, its own name included.
    pub fn declared_names(&self) -> impl Iterator<Item = String> {
        let declared = descendants(self.root()).filter(|node| node.kind() == "identifier" && !is_field(*node));
        declared.map(|node| self.text_of(node).to_owned())
    }

    /// The tokens of `node`, separated by single spaces. Equal for texts that differ only in layout.
    pub fn spelling(&self, node: Node) -> String {
        tokens(node).map(|token| self.text_of(token)).collect::<Vec<_>>().join(" ")
    }
}

/// The line, counted from 1, on which `node` starts.
pub fn line(node: Node) -> usize {
    node.start_position().row + 1
}

/// The text of `range`, with its first line at its original column.
pub(crate) fn indented(text: &str, range: Range<usize>) -> String {
    format!("{}{}\n", " ".repeat(column(text, range.start)), text[range].trim_end())
}

/// The column of the byte at `offset`, counted from 0.
pub(crate) fn column(text: &str, offset: usize) -> usize {
    text[..offset].rsplit('\n').next().map_or(0, |line| line.chars().count())
}

/// Whether `name` is the field of a record, and so a string.
pub fn is_field(name: Node) -> bool {
    let is_in = |parent: Node| match parent.kind() {
        "record_literal" | "set_of_records" => name.kind() == "identifier",
        "record_value" => name.prev_sibling().is_some(),
        kind => kind == "except_update_record_field",
    };
    name.parent().is_some_and(is_in)
}

/// The named children of `node`.
pub fn children(node: Node<'_>) -> std::vec::IntoIter<Node<'_>> {
    node.named_children(&mut node.walk()).collect::<Vec<_>>().into_iter()
}

pub fn child<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    children(node).find(|child| child.kind() == kind)
}

/// `node` and all below it in source order, without the insides of strings and step names.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    let mut finished = false;
    std::iter::from_fn(move || {
        let current = Some(cursor.node()).filter(|_| !finished)?;
        if is_token(current) || !cursor.goto_first_child() {
            while !finished && !cursor.goto_next_sibling() {
                finished = !cursor.goto_parent();
            }
        }
        Some(current)
    })
}

fn is_token(node: Node) -> bool {
    node.child_count() == 0 || matches!(node.kind(), "string" | "proof_step_id" | "proof_step_ref")
}

pub fn tokens(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    descendants(node).filter(|node| is_token(*node) && !node.byte_range().is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn error(body: &str) -> String {
        Module::parse(format!("---- MODULE M ----\n{body}\n====\n")).err().expect("it is wrong").to_string()
    }

    #[test]
    fn an_error_names_the_first_word_that_does_not_fit() {
        assert_eq!(error("A == 1\nB == {1, , 2}\nC == 3"), "syntax error on line 3, at `,`");
        assert_eq!(error("A == IF x\n  THEN 1\n\n(* no ELSE *)\n  ]"), "syntax error on line 6, at `]`");
        assert_eq!(error("THEOREM T\n<1>1. A BY DEF ,\n<1> QED"), "syntax error on line 3, at `,`");
        assert_eq!(error("A == (1 +"), "syntax error on line 3, at `====`");
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn the_line_of_an_error_does_not_depend_on_what_surrounds_it(before in 0..60usize, after in 0..60usize, wrong in "\\)|\\]|\\?|, ,") {
            let definitions = |count| "A == /\\ x\n     /\\ f[y] = {1}\n".repeat(count);
            let said = error(&format!("{}B == {{1 {wrong}\n{}", definitions(before), definitions(after)));
            let expected = format!("on line {},", 2 * before + 2);
            prop_assert!(said.contains(&expected), "{}", said);
        }

        #[test]
        fn comments_and_the_text_around_a_module_may_hold_anything(text in r#"(--algorithm |--fair |\{|\}|;|else |if |:=|"|é|\n|k )*"#) {
            let module = Module::parse(format!("{text}\n---- MODULE M ----\nA == 1 (*{text}*) + 2\n====\n(*{text}")).unwrap();
            prop_assert_eq!(module.spelling(module.units().next().unwrap()), "A == 1 + 2");
        }
    }
}
