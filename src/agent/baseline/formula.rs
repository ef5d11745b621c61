//! Formulas as text that means the same in any column, so that they can be taken apart and pasted into steps.

use std::collections::BTreeSet;
use std::fmt;

use crate::tla::syntax::{Module, Node, children, descendants, tokens};

/// These stand among a formula's mentions for any temporal operator, any form of priming, and `NEW P(_)`.
pub(crate) const TEMPORAL: &str = "<temporal>";
pub(crate) const PRIMED: &str = "<primed>";
pub(crate) const SECOND_ORDER: &str = "<second order>";

pub(crate) type Names = BTreeSet<String>;
/// Gives the text that replaces a name, if any.
pub(crate) type Renaming<'a> = &'a dyn Fn(&str) -> Option<String>;

/// An expression, or anything else that may follow `ASSUME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Formula {
    pub text: String,
    /// Its names, with their instance prefixes, and its signs.
    pub mentions: Names,
}

/// A formula's outermost operator. A quantifier's variables come as `NEW` declarations.
pub(crate) enum Shape {
    And(Vec<Formula>),
    Or(Vec<Formula>),
    Implies(Formula, Formula),
    Equivalent(Formula, Formula),
    ForAll(Vec<Formula>, Formula),
    Exists(Vec<Formula>, Formula),
    Always(Formula),
    Primed(Formula),
    ActionOrStutter { action: Formula, state: Formula },
    Call(String, Vec<Formula>),
    Other,
}

impl Formula {
    pub(crate) fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        let mentions = with_tree(&text, mentions).unwrap_or_default();
        Self { text, mentions }
    }

    pub(crate) fn of(module: &Module, node: Node, renaming: Renaming) -> Self {
        Self::new(flatten(module, node, renaming))
    }

    pub(crate) fn all<'a>(conjuncts: impl IntoIterator<Item = &'a Formula>) -> Self {
        match conjuncts.into_iter().collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            ref several => Self::new(several.iter().map(|one| one.enclosed()).collect::<Vec<_>>().join(" /\\ ")),
        }
    }

    pub(crate) fn implies(&self, conclusion: &Self) -> Self {
        Self::new(format!("{} => {}", self.enclosed(), conclusion.enclosed()))
    }

    pub(crate) fn primed(&self) -> Self {
        Self::new(format!("{}'", self.enclosed()))
    }

    /// Safe as an operand of anything.
    pub(crate) fn enclosed(&self) -> String {
        let is_name = self.text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_name { self.text.clone() } else { format!("({})", self.text) }
    }

    pub(crate) fn renamed(&self, renaming: Renaming) -> Self {
        with_tree(&self.text, |module, node| Self::of(module, node, renaming)).unwrap_or_else(|| self.clone())
    }

    pub(crate) fn bound_names(&self) -> Names {
        let bound = |module: &Module, root: Node| {
            descendants(root).filter(|node| is_binder(*node)).map(|node| module.text_of(node).to_owned()).collect()
        };
        with_tree(&self.text, bound).unwrap_or_default()
    }

    pub(crate) fn shape(&self) -> Shape {
        with_tree(&self.text, shape).flatten().unwrap_or(Shape::Other)
    }

    pub(crate) fn conjuncts(&self) -> Vec<Formula> {
        if let Shape::And(conjuncts) = self.shape() { conjuncts } else { vec![self.clone()] }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

fn with_tree<T>(text: &str, read: impl FnOnce(&Module, Node) -> T) -> Option<T> {
    let module = Module::parse(format!("---- MODULE M ----\nTHEOREM ASSUME {text} PROVE TRUE\n====")).ok()?;
    let statement = module.units().next()?.child_by_field_name("statement")?;
    Some(read(&module, children(statement).next()?))
}

/// `node` on one line, with brackets in place of alignment.
fn flatten(module: &Module, node: Node, renaming: Renaming) -> String {
    let text = module.text_of(node);
    let last_part = |node: Node| {
        format!("({})", children(node).last().map(|last| flatten(module, last, renaming)).unwrap_or_default())
    };
    let list = |sign| format!("({})", children(node).map(last_part).collect::<Vec<_>>().join(sign));
    match node.kind() {
        "conj_list" => list(" /\\ "),
        "disj_list" => list(" \\/ "),
        "label" => last_part(node),
        "string" => text.to_owned(),
        _ if is_binder(node) || (is_reference(node) && !is_qualified(module, node)) => {
            renaming(text).unwrap_or_else(|| text.to_owned())
        }
        _ => {
            let between = |from: usize, to: usize| {
                let gap = &module.text()[from.min(to)..to];
                if !gap.is_empty() && gap.trim().is_empty() { " " } else { gap }
            };
            let (mut flat, mut copied) = (String::new(), node.start_byte());
            for part in node.children(&mut node.walk()) {
                flat += between(copied, part.start_byte());
                flat += &flatten(module, part, renaming);
                copied = part.end_byte();
            }
            flat + between(copied, node.end_byte())
        }
    }
}

fn is_binder(node: Node) -> bool {
    let binds = |parent: Node| {
        matches!(
            parent.kind(),
            "quantifier_bound"
                | "tuple_of_identifiers"
                | "unbounded_quantification"
                | "choose"
                | "lambda"
                | "operator_definition"
                | "function_definition"
        )
    };
    node.kind() == "identifier" && node.parent().is_some_and(binds)
}

/// A name that is not a record's field.
fn is_reference(node: Node) -> bool {
    node.kind() == "identifier_ref" && node.prev_sibling().is_none_or(|before| before.kind() != ".")
}

fn is_qualified(module: &Module, name: Node) -> bool {
    module.text()[..name.start_byte()].trim_end().ends_with('!')
}

fn mentions(module: &Module, root: Node) -> Names {
    let mut names = Names::new();
    let mut latest = String::new();
    for token in tokens(root) {
        let text = module.text_of(token);
        if is_reference(token) {
            latest = if is_qualified(module, token) { format!("{latest}!{text}") } else { text.to_owned() };
            names.insert(latest.clone());
        } else if !matches!(token.kind(), "identifier" | "identifier_ref") {
            names.insert(text.to_owned());
        }
    }
    let marks = descendants(root).filter_map(|node| match node.kind() {
        "always" | "eventually" | "leads_to" | "plus_arrow" | "fairness" | "temporal_exists" => Some(TEMPORAL),
        "prime" | "unchanged" | "step_expr_or_stutter" | "step_expr_no_stutter" => Some(PRIMED),
        "operator_declaration" => Some(SECOND_ORDER),
        _ => None,
    });
    names.extend(marks.map(str::to_owned));
    names
}

fn without_brackets(mut node: Node<'_>) -> Node<'_> {
    while let Some(inner) = children(node).next().filter(|_| node.kind() == "parentheses") {
        node = inner;
    }
    node
}

fn sign(node: Node<'_>) -> &str {
    node.child_by_field_name("symbol").map_or("", |symbol| symbol.kind())
}

/// The operands of a chain of one infix operator.
fn operands<'a>(node: Node<'a>, operator: &str) -> Vec<Node<'a>> {
    let node = without_brackets(node);
    if sign(node) != operator {
        return vec![node];
    }
    let sides = ["lhs", "rhs"].into_iter().filter_map(|side| node.child_by_field_name(side));
    sides.flat_map(|side| operands(side, operator)).collect()
}

fn shape(module: &Module, node: Node) -> Option<Shape> {
    let node = without_brackets(node);
    let part = |node: Node| Formula::new(module.text_of(without_brackets(node)));
    let field = |name| node.child_by_field_name(name).map(part);
    let chain = |operator| operands(node, operator).into_iter().map(part).collect();
    let call = |prefix: &str, call: Node| {
        let name = module.text_of(call.child_by_field_name("name").unwrap_or(call));
        Shape::Call(format!("{prefix}{name}"), children(call).skip(1).map(part).collect())
    };
    Some(match (node.kind(), sign(node)) {
        ("bound_infix_op", "land") => Shape::And(chain("land")),
        ("bound_infix_op", "lor") => Shape::Or(chain("lor")),
        ("bound_infix_op", "implies") => Shape::Implies(field("lhs")?, field("rhs")?),
        ("bound_infix_op", "iff" | "equiv") => Shape::Equivalent(field("lhs")?, field("rhs")?),
        ("bound_prefix_op", "always") => Shape::Always(field("rhs")?),
        ("bound_postfix_op", "prime") => Shape::Primed(field("lhs")?),
        ("step_expr_or_stutter", _) => {
            Shape::ActionOrStutter { action: part(children(node).next()?), state: part(children(node).last()?) }
        }
        ("identifier_ref" | "bound_op", _) => call("", node),
        ("prefixed_op", _) => {
            call(module.text_of(node.child_by_field_name("prefix")?), node.child_by_field_name("op")?)
        }
        ("bounded_quantification" | "unbounded_quantification", _) => {
            match node.child_by_field_name("quantifier")?.kind() {
                "forall" => Shape::ForAll(declarations(module, node)?, field("expression")?),
                "exists" => Shape::Exists(declarations(module, node)?, field("expression")?),
                _ => Shape::Other,
            }
        }
        _ => Shape::Other,
    })
}

/// `None` if a tuple is bound, which `NEW` cannot say.
fn declarations(module: &Module, quantifier: Node) -> Option<Vec<Formula>> {
    let mut declared = Vec::new();
    for part in children(quantifier) {
        match part.kind() {
            "identifier" => declared.push(format!("NEW {}", module.text_of(part))),
            "quantifier_bound" => {
                let set = module.text_of(part.child_by_field_name("set")?);
                let names = children(part).filter(|name| name.kind() == "identifier");
                let before = declared.len();
                declared.extend(names.map(|name| format!("NEW {} \\in {set}", module.text_of(name))));
                if declared.len() == before {
                    return None;
                }
            }
            _ => {}
        }
    }
    Some(declared.into_iter().map(Formula::new).collect())
}
