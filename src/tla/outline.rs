//! What each top-level unit of a module defines and uses.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::lexical::Header;
use super::proof::{Position, span_of};
use super::syntax::{Module, Node, SyntaxError, child, children, descendants};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnitKind {
    Extends,
    /// `CONSTANT` or `VARIABLE`.
    Declaration,
    Recursive,
    Definition,
    /// `INSTANCE`, with or without a name.
    Instance,
    Assumption,
    Theorem,
    UseOrHide,
    /// A separator, an inner module or the closing line.
    Other,
}

#[derive(Debug, Clone)]
pub struct Unit {
    pub kind: UnitKind,
    /// Up to the next unit, so that a trailing pragma shares its definition's fate.
    pub extent: Range<usize>,
    pub range: Range<usize>,
    pub start: Position,
    pub last_line: usize,
    /// The identifiers that it introduces. Empty for an operator that is a symbol.
    pub names: Vec<String>,
    /// The identifiers that it mentions outside its proof.
    pub uses: BTreeSet<String>,
    pub imports: Vec<String>,
    pub proof: Option<Range<usize>>,
    pub proof_uses: BTreeSet<String>,
}

/// A unit among several modules.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitId {
    pub module: usize,
    pub position: usize,
}

#[derive(Debug, Clone)]
pub struct Outline {
    pub name: String,
    pub text: String,
    pub units: Vec<Unit>,
    /// The names that stand before a `!`.
    pub selected: BTreeSet<String>,
}

/// Finds a module by name. Built-in and unknown modules give `None`.
pub type Resolver<'a> = &'a dyn Fn(&str) -> Option<Arc<Outline>>;

impl Outline {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        Ok(Self::of(&Module::parse(text)?))
    }

    pub fn of(module: &Module) -> Self {
        let mut selected = BTreeSet::new();
        let mut units: Vec<Unit> = module.units().map(|node| Unit::of(module, node, &mut selected)).collect();
        for index in 1..units.len() {
            units[index - 1].extent.end = units[index].range.start;
        }
        let name = Header::read(module.text()).unwrap_or_default().name;
        Self { name, text: module.text().to_owned(), units, selected }
    }

    /// The modules that this one reaches, each once and after those that it imports.
    pub fn dependencies(&self, resolve: Resolver) -> Vec<Arc<Outline>> {
        self.reached(resolve, |_| true, &mut HashSet::from([self.name.clone()]))
    }

    /// Those of its dependencies that it reaches by `EXTENDS` alone.
    pub fn lineage(&self, resolve: Resolver) -> Vec<Arc<Outline>> {
        self.reached(resolve, |unit| unit.kind == UnitKind::Extends, &mut HashSet::from([self.name.clone()]))
    }

    fn reached(&self, resolve: Resolver, follows: fn(&Unit) -> bool, seen: &mut HashSet<String>) -> Vec<Arc<Outline>> {
        let mut found = Vec::new();
        for name in self.units.iter().filter(|unit| follows(unit)).flat_map(|unit| &unit.imports) {
            if let Some(imported) = seen.insert(name.clone()).then(|| resolve(name)).flatten() {
                found.extend(imported.reached(resolve, follows, seen));
                found.push(imported);
            }
        }
        found
    }

    /// The name of the unit at `position`, if it is a theorem, an assumption or one of tlapm's pragmas.
    pub fn fact_names(&self, position: usize) -> impl Iterator<Item = &str> {
        let unit = &self.units[position];
        let is_pragma = || {
            let before = self.text[unit.extent.clone()].split_once("(*{").map(|(before, _)| before);
            before.and_then(|before| before.split_once("==")).is_some_and(|(_, body)| body.trim() == "TRUE")
        };
        let is_fact = matches!(unit.kind, UnitKind::Theorem | UnitKind::Assumption) || is_pragma();
        unit.names.iter().filter(move |_| is_fact).map(String::as_str)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.units.iter().flat_map(|unit| &unit.names)
    }
}

impl Unit {
    fn of(module: &Module, outer: Node, selected: &mut BTreeSet<String>) -> Self {
        let node = without_local(outer);
        let kind = match node.kind() {
            "extends" => UnitKind::Extends,
            "constant_declaration" | "variable_declaration" => UnitKind::Declaration,
            "recursive_declaration" => UnitKind::Recursive,
            "operator_definition" | "function_definition" => UnitKind::Definition,
            "module_definition" | "instance" => UnitKind::Instance,
            "assumption" => UnitKind::Assumption,
            "theorem" => UnitKind::Theorem,
            "use_or_hide" => UnitKind::UseOrHide,
            _ => UnitKind::Other,
        };
        let named: Vec<Node> = match kind {
            UnitKind::Declaration | UnitKind::Recursive => {
                children(node).map(|item| item.child_by_field_name("name").unwrap_or(item)).collect()
            }
            UnitKind::Other => Vec::new(),
            _ => node.child_by_field_name("name").into_iter().collect(),
        };
        let text = |node: Node| module.text_of(node).to_owned();
        let proof = node.child_by_field_name("proof").map(|proof| proof.byte_range());
        let (mut uses, mut proof_uses, mut imports) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        for inner in descendants(node) {
            match inner.kind() {
                "identifier_ref" if proof.as_ref().is_some_and(|proof| proof.contains(&inner.start_byte())) => {
                    proof_uses.insert(text(inner));
                }
                "identifier_ref" => drop(uses.insert(text(inner))),
                "subexpr_component" => {
                    selected.extend(descendants(inner).find(|name| name.kind() == "identifier_ref").map(text))
                }
                "extends" => imports.extend(children(inner).map(text)),
                "instance" => imports.extend(child(inner, "identifier_ref").map(text)),
                _ => {}
            }
        }
        let names = named.into_iter().filter(|name| name.kind() == "identifier").map(text).collect();
        let (start, Position { line: last_line, .. }) = span_of(outer).into_inner();
        Self {
            kind,
            extent: outer.byte_range(),
            range: outer.byte_range(),
            start,
            last_line,
            names,
            uses,
            imports,
            proof,
            proof_uses,
        }
    }
}

/// The definition under a `LOCAL`, or `node` itself.
pub fn without_local(node: Node<'_>) -> Node<'_> {
    if node.kind() == "local_definition" { children(node).next().unwrap_or(node) } else { node }
}
