//! The definitions and facts that a proof may name. No proof of any theorem is ever looked at.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::formula::{Formula, Names, Shape};
use super::goal::Goal;
use crate::suite::Task;
use crate::support::files::read_text;
use crate::tla::lexical::without_comments;
use crate::tla::outline::without_local;
use crate::tla::syntax::{Module, Node, child, children};
use crate::toolchain::Toolchain;

pub(crate) struct Definition {
    pub parameters: Vec<String>,
    pub body: Formula,
    /// Expanding it would give a prover nothing that it can use.
    pub is_opaque: bool,
}

pub(crate) struct Lemma {
    pub name: String,
    pub statement: Goal,
}

pub(crate) struct Assumption {
    /// Its name, or else its text.
    pub citation: String,
    pub statement: Formula,
}

/// The name that a formula calls, and what the call stands for.
pub(crate) struct Unfolded {
    pub name: String,
    pub body: Formula,
}

pub(crate) struct Scope<'a> {
    task: &'a Task,
    toolchain: &'a Toolchain,
    visited: HashSet<(String, String)>,
    /// All that is defined, instances included, with prefixes.
    defined: HashSet<String>,
    fresh_names: Cell<usize>,
    pub definitions: HashMap<String, Definition>,
    /// The task's own definitions, in source order.
    pub own_definitions: Vec<String>,
    pub variables: Names,
    pub constants: Names,
    pub assumptions: Vec<Assumption>,
    pub lemmas: Vec<Lemma>,
    pub library_theorems: Vec<String>,
    /// Whether the module TLAPS, and so `SMT`, `Zenon` and `PTL`, is in scope.
    pub names_provers: bool,
}

/// How a module's units look from the task.
#[derive(Clone, Default)]
struct View {
    prefix: String,
    substitutions: HashMap<String, String>,
    is_instance: bool,
    is_library: bool,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(task: &'a Task, toolchain: &'a Toolchain) -> Self {
        Self {
            task,
            toolchain,
            visited: HashSet::new(),
            defined: HashSet::new(),
            fresh_names: Cell::new(0),
            definitions: HashMap::new(),
            own_definitions: Vec::new(),
            variables: Names::new(),
            constants: Names::new(),
            assumptions: Vec::new(),
            lemmas: Vec::new(),
            library_theorems: Vec::new(),
            names_provers: false,
        }
    }

    /// Brings a unit of the task's own module into scope.
    pub(crate) fn add(&mut self, module: &Module, unit: Node) -> Result<()> {
        self.add_unit(module, without_local(unit), &View::default())
    }

    fn import(&mut self, name: &str, view: &View) -> Result<()> {
        if name == "TLAPS" {
            self.names_provers |= view.prefix.is_empty();
            return Ok(());
        }
        // Its two operators are of use only through the library's theorems.
        if name == "FiniteSets" || !self.visited.insert((view.prefix.clone(), name.to_owned())) {
            return Ok(());
        }
        let own = self.task.context.iter().find(|file| file.module == name);
        let text = match (own, self.toolchain.library(name)) {
            (Some(file), _) => file.text.clone(),
            (None, Some(path)) => read_text(&path)?,
            (None, None) => return Ok(()),
        };
        let module = Module::parse(without_comments(&text))?;
        let view = View { is_library: own.is_none(), ..view.clone() };
        module.units().try_for_each(|unit| self.add_unit(&module, unit, &view))
    }

    fn add_unit(&mut self, module: &Module, unit: Node, view: &View) -> Result<()> {
        let text = |node: Node| module.text_of(node).to_owned();
        let name = unit.child_by_field_name("name").map(|name| format!("{}{}", view.prefix, text(name)));
        let renaming = |name: &str| {
            let prefixed = Some(format!("{}{name}", view.prefix)).filter(|name| self.defined.contains(name));
            view.substitutions.get(name).cloned().or(prefixed)
        };
        match (unit.kind(), name) {
            ("extends", _) => children(unit).try_for_each(|name| self.import(module.text_of(name), view))?,
            ("variable_declaration", _) if !view.is_instance => self.variables.extend(children(unit).map(text)),
            ("constant_declaration", _) if !view.is_instance => {
                self.constants
                    .extend(children(unit).map(|item| text(item.child_by_field_name("name").unwrap_or(item))));
            }
            ("instance" | "module_definition", name) if unit.child_by_field_name("parameter").is_none() => {
                let instance = child(unit, "instance").unwrap_or(unit);
                let mut inner = View { is_instance: true, ..view.clone() };
                for substitution in children(instance).filter(|part| part.kind() == "substitution") {
                    if let (Some(from), Some(to)) = (children(substitution).next(), children(substitution).last()) {
                        inner.substitutions.insert(text(from), Formula::of(module, to, &renaming).enclosed());
                    }
                }
                if let Some(name) = name {
                    inner.prefix = format!("{name}!");
                    self.defined.insert(name);
                }
                if let Some(imported) = child(instance, "identifier_ref") {
                    self.import(module.text_of(imported), &inner)?;
                }
            }
            ("operator_definition" | "function_definition", Some(name)) => {
                let Some(body) = unit.child_by_field_name("definition") else { return Ok(()) };
                let mut cursor = unit.walk();
                let parameters = unit.children_by_field_name("parameter", &mut cursor).filter(Node::is_named);
                let parameters: Vec<String> = parameters.map(text).collect();
                let outside = |name: &str| renaming(name).filter(|_| !parameters.iter().any(|own| own == name));
                let body = Formula::of(module, body, &outside);
                let is_opaque = body.mentions.contains(&name)
                    || (view.is_library && (body.mentions.contains("CHOOSE") || name.contains("Fold")));
                if !view.is_library && !view.is_instance {
                    self.own_definitions.push(name.clone());
                }
                self.defined.insert(name.clone());
                self.definitions.insert(name, Definition { parameters, body, is_opaque });
            }
            ("assumption", name) if !view.is_instance && !view.is_library => {
                let Some(statement) = children(unit).last() else { return Ok(()) };
                // tlapm recognises a quoted assumption only word for word, bullets and all.
                let quoted = || format!("\n{}{}\n", " ".repeat(statement.start_position().column), text(statement));
                let citation = name.unwrap_or_else(quoted);
                self.assumptions.push(Assumption { citation, statement: Formula::of(module, statement, &renaming) });
            }
            ("theorem", Some(name)) if view.is_library => self.library_theorems.push(name),
            ("theorem", Some(name)) if !view.is_instance => {
                self.lemmas.extend(Goal::of(module, unit).map(|goal| Lemma { name, statement: goal.opened() }));
            }
            _ => {}
        }
        Ok(())
    }

    /// `names`, and all that their definitions mention, going only through those that `expands` allows.
    pub(crate) fn reach_through<'n>(
        &self,
        names: impl IntoIterator<Item = &'n String>,
        expands: impl Fn(&str) -> bool,
    ) -> Names {
        let mut reached = Names::new();
        let mut pending: Vec<String> = names.into_iter().cloned().collect();
        while let Some(name) = pending.pop() {
            let definition = self.definitions.get(&name).filter(|found| !found.is_opaque && expands(&name));
            if reached.insert(name) {
                pending.extend(definition.iter().flat_map(|found| found.body.mentions.iter().cloned()));
            }
        }
        reached
    }

    pub(crate) fn reach<'n>(&self, names: impl IntoIterator<Item = &'n String>) -> Names {
        self.reach_through(names, |_| true)
    }

    pub(crate) fn involves(&self, formula: &Formula, name: &str) -> bool {
        self.reach(&formula.mentions).contains(name)
    }

    pub(crate) fn unfold(&self, formula: &Formula) -> Option<Unfolded> {
        let Shape::Call(name, arguments) = formula.shape() else { return None };
        let definition = self.definitions.get(&name)?;
        let is_first_order = definition.parameters.iter().all(|parameter| !parameter.contains('('));
        if definition.is_opaque || !is_first_order || definition.parameters.len() != arguments.len() {
            return None;
        }
        let argument =
            |name: &str| Some(arguments[definition.parameters.iter().position(|own| own == name)?].enclosed());
        Some(Unfolded { body: self.with_fresh_names(&definition.body).renamed(&argument), name })
    }

    /// TLA+ has no shadowing, so a formula can be pasted anywhere only if its bound names are new.
    pub(crate) fn with_fresh_names(&self, formula: &Formula) -> Formula {
        let bound = formula.bound_names();
        if bound.is_empty() {
            return formula.clone();
        }
        let number = self.fresh_names.replace(self.fresh_names.get() + 1);
        formula.renamed(&|name| bound.contains(name).then(|| format!("{name}_v{number}")))
    }
}
