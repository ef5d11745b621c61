//! A parsed module, and ways to walk it that use no stack however deep it is.

use std::ops::ControlFlow;

pub use tree_sitter::Node;
use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use super::line_of;

/// A module with no syntax error.
pub struct Module {
    text: String,
    tree: Tree,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("syntax error at or before line {line}")]
pub struct SyntaxError {
    pub line: usize,
}

/// Error recovery can take time that grows with the square of the text, so it is cut short.
const PROGRESS_CALLS_IN_ERROR: u32 = 50;

impl Module {
    pub fn parse(text: impl Into<String>) -> Result<Self, SyntaxError> {
        let text = text.into();
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_tlaplus::LANGUAGE.into()).expect("the grammar matches the library");
        let (mut first_error, mut calls_in_error) = (None, 0);
        let mut watch = |state: &ParseState| {
            if state.has_error() {
                first_error.get_or_insert(state.current_byte_offset());
                calls_in_error += 1;
            }
            if calls_in_error > PROGRESS_CALLS_IN_ERROR { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut watch);
        let tree =
            parser.parse_with_options(&mut |at, _| text.as_bytes().get(at..).unwrap_or_default(), None, Some(options));
        let Some(tree) = tree else {
            return Err(SyntaxError { line: line_of(&text, first_error.unwrap_or(0).min(text.len())) });
        };
        if tree.root_node().has_error() {
            let errors = descendants(tree.root_node()).filter(|node| node.is_error() || node.is_missing());
            let earliest_end = errors.map(|node| node.end_position().row + 1).min();
            return Err(SyntaxError { line: earliest_end.unwrap_or(1) });
        }
        if child(tree.root_node(), "module").is_none() {
            return Err(SyntaxError { line: 1 });
        }
        Ok(Self { text, tree })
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

    /// What the module is made of, from `EXTENDS` to the closing line, without comments.
    pub fn units(&self) -> impl Iterator<Item = Node<'_>> {
        children(self.root()).filter(|node| !matches!(node.kind(), "header_line" | "identifier"))
    }

    /// Whether `name` picks a part of what stands before it, as in `record.name` or `Instance!name`.
    pub fn is_selector(&self, name: Node) -> bool {
        let before = self.text[..name.start_byte()].trim_end();
        before.ends_with(['!', '.']) && !before.ends_with("..") && !before.ends_with("!!")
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

pub fn is_comment(node: Node) -> bool {
    matches!(node.kind(), "comment" | "block_comment")
}

/// The line, counted from 1, on which `node` starts.
pub fn line(node: Node) -> usize {
    node.start_position().row + 1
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

/// The named children of `node`, without comments.
pub fn children(node: Node<'_>) -> std::vec::IntoIter<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !is_comment(*child)).collect::<Vec<_>>().into_iter()
}

pub fn child<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    children(node).find(|child| child.kind() == kind)
}

/// `node` and all below it in source order, without comments or the insides of strings and step names.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    let mut finished = false;
    let every_node = std::iter::from_fn(move || {
        let current = Some(cursor.node()).filter(|_| !finished)?;
        if is_comment(current) || is_token(current) || !cursor.goto_first_child() {
            while !finished && !cursor.goto_next_sibling() {
                finished = !cursor.goto_parent();
            }
        }
        Some(current)
    });
    every_node.filter(|node| !is_comment(*node))
}

fn is_token(node: Node) -> bool {
    node.child_count() == 0 || matches!(node.kind(), "string" | "proof_step_id" | "proof_step_ref")
}

pub fn tokens(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    descendants(node).filter(|node| is_token(*node) && !node.byte_range().is_empty())
}
