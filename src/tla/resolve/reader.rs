//! Finds what a name means, module by module.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

use super::language::{head_symbol, of_the_language, operator};
use super::scope::{Meaning, Origin, Role, Scope, Value};
use crate::tla::builtin::Builtin;
use crate::tla::outline::without_local;
use crate::tla::rewrite::Expanded;
use crate::tla::syntax::{Module, Node, child, children};
use crate::tla::term::{Definition, Level, Op, Read, Symbol, Term, unreadable};

/// Where a module gets names from, in the order of its text.
#[derive(Clone, Copy)]
enum Source<'a> {
    Extends(&'a str),
    /// A unit, with its `LOCAL`, that is an `INSTANCE` with no name.
    Instance(Node<'a>),
}

pub(super) struct Namespace<'a> {
    name: &'a str,
    pub(super) text: &'a Module,
    root: Node<'a>,
    /// The module around an inner one.
    parent: Option<usize>,
    sources: Vec<Source<'a>>,
    /// For each name, the unit that introduces it and the node that declares it.
    own: HashMap<String, [Node<'a>; 2]>,
}

pub struct Reader<'a> {
    /// The main module comes first.
    pub(super) modules: Vec<Namespace<'a>>,
    /// The lines of the main module that only serve its proofs.
    pub(super) helpers: &'a [Range<usize>],
    declared: RefCell<HashMap<Declaration, Read<Meaning<'a>>>>,
    found: RefCell<HashMap<Lookup, Found<'a>>>,
    pub(super) depth: Cell<u32>,
    /// The size of all that `LET` and the like have been expanded to.
    pub(super) expanded: Cell<u64>,
}

#[derive(PartialEq, Eq, Hash)]
struct Declaration {
    module: usize,
    node: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct Lookup {
    module: usize,
    name: String,
    sees_local: bool,
}

pub struct Defined<'a> {
    pub scope: Scope<'a>,
    /// Absent for an instance.
    pub symbol: Option<Symbol>,
}

pub(super) type Found<'a> = Read<Option<Meaning<'a>>>;

impl<'a> Reader<'a> {
    pub fn new(main: &'a Module, others: &[&'a Module], helpers: &'a [Range<usize>]) -> Self {
        let mut modules = Vec::new();
        for text in std::iter::once(&main).chain(others) {
            add_namespaces(&mut modules, text, text.root(), None);
        }
        let (declared, found, depth, expanded) = Default::default();
        Self { modules, helpers, declared, found, depth, expanded }
    }

    pub fn main_scope(&self) -> Scope<'a> {
        Scope { module: 0, innermost: None }
    }

    pub(super) fn text(&self, node: Node, scope: &Scope) -> &'a str {
        self.modules[scope.module].text.text_of(node)
    }

    pub(super) fn name(&self, node: Node, scope: &Scope) -> String {
        name_of(self.modules[scope.module].text, node)
    }

    pub(super) fn module_named(&self, name: &str) -> Option<usize> {
        self.modules.iter().position(|module| module.name == name)
    }

    pub fn lookup(&self, name: &str, scope: &Scope<'a>) -> Read<Meaning<'a>> {
        if let Some(meaning) = scope.local(name) {
            return Ok(meaning.clone());
        }
        for module in std::iter::successors(Some(scope.module), |module| self.modules[*module].parent) {
            if let Some(meaning) = self.in_module(module, name, true)? {
                return Ok(meaning);
            }
        }
        of_the_language(name).map(Meaning::of).map_or_else(|| unreadable(format!("{name} is unknown")), Ok)
    }

    pub(super) fn exported(&self, module: &str, name: &str) -> Found<'a> {
        match self.module_named(module) {
            Some(module) => self.in_module(module, name, false),
            None => {
                Ok(Builtin::of(module, name).map(|builtin| Meaning::of(operator(Op::Builtin(builtin), builtin.shape))))
            }
        }
    }

    /// SANY only warns of a name that is imported with a second meaning, and keeps the first. tlapm takes the last.
    fn in_module(&self, module: usize, name: &str, sees_local: bool) -> Found<'a> {
        let key = Lookup { module, name: name.to_owned(), sees_local };
        if let Some(known) = self.found.borrow().get(&key) {
            return known.clone();
        }
        let found = self.meanings(module, name, sees_local).map(|meanings| {
            let mut meanings = meanings.into_iter();
            let mut first = meanings.next()?;
            if let Meaning::Value(value) = &mut first {
                let agrees = |other| matches!(other, Meaning::Value(other) if Expanded::default().alike(&value.term, &other.term));
                if !meanings.all(agrees) {
                    value.term = value.term.doubted();
                }
            }
            Some(first)
        });
        self.found.borrow_mut().insert(key, found.clone());
        found
    }

    fn meanings(&self, module: usize, name: &str, sees_local: bool) -> Read<Vec<Meaning<'a>>> {
        let namespace = &self.modules[module];
        let is_seen = |unit: &Node| sees_local || unit.kind() != "local_definition";
        let mut meanings = Vec::new();
        // SANY refuses a definition of a name that is already imported, so a module's own comes first.
        if let Some([unit, declaration]) = namespace.own.get(name).filter(|[unit, _]| is_seen(unit)) {
            meanings.push(self.declared(module, *unit, *declaration)?);
        }
        for source in &namespace.sources {
            match source {
                Source::Extends(other) => meanings.extend(self.exported(other, name)?),
                Source::Instance(unit) if is_seen(unit) => meanings.extend(self.through_unnamed(module, *unit, name)?),
                Source::Instance(_) => {}
            }
        }
        Ok(meanings)
    }

    /// What one declaration at the top of a module means. It is read once, so that its symbol is one.
    pub(super) fn declared(&self, module: usize, unit: Node<'a>, declaration: Node<'a>) -> Read<Meaning<'a>> {
        let key = Declaration { module, node: declaration.id() };
        if let Some(known) = self.declared.borrow().get(&key) {
            return known.clone();
        }
        let scope = Scope { module, innermost: None };
        let meaning = match without_local(unit).kind() {
            "variable_declaration" => Ok(Meaning::of(Term::of(&Symbol::variable(self.text(declaration, &scope))))),
            "constant_declaration" => Ok(Meaning::of(Term::of(&self.declare(declaration, Level::Constant, &scope)))),
            "theorem" => self.statement(declaration, Role::Theorem, &scope).map(Meaning::Value),
            "assumption" => self.statement(declaration, Role::Assumption, &scope).map(Meaning::Value),
            "instance" => self.instance(declaration, "", Vec::new(), &scope).map(|own| Meaning::Instance(vec![own])),
            // tlapm always expands what another module keeps to itself.
            _ => self.definition(declaration, &scope, module == 0 || unit.kind() != "local_definition"),
        };
        self.declared.borrow_mut().insert(key, meaning.clone());
        meaning
    }

    fn statement(&self, unit: Node<'a>, role: Role, scope: &Scope<'a>) -> Read<Value<'a>> {
        let body = unit.child_by_field_name("statement").or(children(unit).last()).expect("a statement says something");
        let origin = Origin { body, scope: scope.clone(), parameters: Vec::new(), through: Vec::new() };
        Ok(Value { term: self.sequent(body, scope)?.term(), role, origin: Some(origin) })
    }

    /// `x`, `F(_, _)` or `_ + _`.
    pub(super) fn declare(&self, node: Node, level: Level, scope: &Scope) -> Symbol {
        let arity = children(node).filter(|part| part.kind() == "placeholder").count();
        Symbol::declared(&self.name(node.child_by_field_name("name").unwrap_or(node), scope), vec![0; arity], level)
    }

    /// Adds the definition `node` of a proof to `scope`.
    pub fn define(&self, node: Node<'a>, scope: &Scope<'a>) -> Read<Defined<'a>> {
        let meaning = self.definition(node, scope, true)?;
        let symbol = if let Meaning::Value(value) = &meaning { head_symbol(&value.term) } else { None };
        Ok(Defined { scope: scope.with(&self.defined_name(node, scope), meaning), symbol })
    }

    pub(super) fn defined_name(&self, definition: Node, scope: &Scope) -> String {
        definition.child_by_field_name("name").map(|name| self.name(name, scope)).unwrap_or_default()
    }

    /// With `may_hide`, the name stands for a symbol, and otherwise for its body.
    pub(super) fn definition(&self, node: Node<'a>, scope: &Scope<'a>, may_hide: bool) -> Read<Meaning<'a>> {
        let name = self.defined_name(node, scope);
        let Some(body) = node.child_by_field_name("definition") else {
            return unreadable("RECURSIVE is not supported");
        };
        let declarations = node.children_by_field_name("parameter", &mut node.walk()).collect::<Vec<_>>();
        let declarations =
            declarations.into_iter().filter(|part| matches!(part.kind(), "identifier" | "operator_declaration"));
        let parameters: Vec<Symbol> = declarations.map(|part| self.declare(part, Level::Constant, scope)).collect();
        let inner = scope.with_symbols(&parameters);
        let term = match node.kind() {
            "module_definition" => {
                return self
                    .instance(body, &format!("{name}!"), parameters, &inner)
                    .map(|own| Meaning::Instance(vec![own]));
            }
            "function_definition" => self.function_definition(node, &name, scope),
            _ => self.expression(body, &inner),
        };
        let term = if may_hide {
            let methods = methods_after(self.modules[scope.module].text, node, body);
            Term::of(&Symbol::defined(&name, Definition { methods, ..Definition::new(parameters.clone(), term) }))
        } else {
            Term::lambda(&parameters, term?)
        };
        let origin = Origin { body, scope: inner, parameters, through: Vec::new() };
        Ok(Meaning::Value(Value { term, role: Role::Operator, origin: Some(origin) }))
    }

    /// `module` and those that it extends, each once and after those that it extends itself.
    fn lineage(&self, module: usize) -> Vec<usize> {
        fn visit(reader: &Reader, module: usize, found: &mut Vec<usize>) {
            for source in &reader.modules[module].sources {
                if let Source::Extends(name) = source
                    && let Some(other) = reader.module_named(name).filter(|other| !found.contains(other))
                {
                    visit(reader, other, found);
                }
            }
            found.push(module);
        }
        let mut found = Vec::new();
        visit(self, module, &mut found);
        found
    }

    /// The units of `module`'s lineage, in order, each with its own module.
    pub(super) fn all_units(&self, module: usize) -> impl Iterator<Item = (usize, Node<'a>)> {
        let units = |module: usize| children(self.modules[module].root).map(move |unit| (module, unit));
        self.lineage(module).into_iter().flat_map(units)
    }

    /// What the assumptions, theorems and instances before `unit` of the main module say, where that can be read.
    pub fn facts_before(&self, unit: Node) -> Vec<Term> {
        let earlier = self.all_units(0).take_while(|(module, other)| *module != 0 || other.id() != unit.id());
        earlier.flat_map(|(module, unit)| self.facts_of(module, unit)).map(|fact| fact.term).collect()
    }

    pub(super) fn facts_of(&self, module: usize, unit: Node<'a>) -> Vec<Value<'a>> {
        if !matches!(without_local(unit).kind(), "theorem" | "assumption" | "instance" | "module_definition") {
            return Vec::new();
        }
        match self.declared(module, unit, without_local(unit)) {
            Ok(Meaning::Value(fact)) => vec![fact],
            Ok(Meaning::Instance(chain)) => self.theorems_through(&chain[0]),
            Err(_) => Vec::new(),
        }
    }

    /// Whether `value` is stated before `unit` of the main module. SANY lets a proof name its own theorem.
    pub fn is_stated_before(&self, value: &Value, unit: Node) -> bool {
        let is_before = |origin: &Origin| origin.scope.module != 0 || origin.body.end_byte() <= unit.start_byte();
        value.role != Role::Operator && value.origin.as_ref().is_some_and(is_before)
    }
}

fn add_namespaces<'a>(modules: &mut Vec<Namespace<'a>>, text: &'a Module, root: Node<'a>, parent: Option<usize>) {
    let (mut sources, mut own) = (Vec::new(), HashMap::new());
    for unit in children(root) {
        let inner = without_local(unit);
        match inner.kind() {
            "extends" => sources.extend(children(inner).map(|name| Source::Extends(text.text_of(name)))),
            "instance" => sources.push(Source::Instance(unit)),
            "variable_declaration" | "constant_declaration" => own.extend(
                children(inner).map(|one| (name_of(text, one.child_by_field_name("name").unwrap_or(one)), [unit, one])),
            ),
            "module" => {}
            _ => own.extend(inner.child_by_field_name("name").map(|name| (name_of(text, name), [unit, inner]))),
        }
    }
    let name = child(root, "identifier").map_or("", |name| text.text_of(name));
    modules.push(Namespace { name, text, root, parent, sources, own });
    let position = modules.len() - 1;
    for inner in children(root).filter(|unit| unit.kind() == "module") {
        add_namespaces(modules, text, inner, Some(position));
    }
}

/// An identifier as it is, and a symbol by the grammar's name for it, which its synonyms share.
fn name_of(text: &Module, node: Node) -> String {
    match node.kind() {
        "prefix_op_symbol" | "infix_op_symbol" | "postfix_op_symbol" => {
            name_of(text, children(node).next().unwrap_or(node))
        }
        kind if kind.starts_with("identifier") || kind.ends_with("_set") => text.text_of(node).to_owned(),
        "proof_step_ref" | "proof_step_id" => step_name(text.text_of(node)),
        kind => format!("${kind}"),
    }
}

/// `<01>a.` and `<1>a` are one name.
pub fn step_name(label: &str) -> String {
    let (level, name) = label[1..].split_once('>').unwrap_or_default();
    format!("<{}>{}", level.trim_start_matches('0'), name.trim_end_matches('.'))
}

/// The methods in a pragma such as `(*{ by (prover: "smt3") }*)` that follows a definition's body.
fn methods_after(text: &Module, definition: Node, body: Node) -> Vec<String> {
    let unit = definition.parent().filter(|parent| parent.kind() == "local_definition").unwrap_or(definition);
    let end = unit.next_sibling().map_or(unit.end_byte(), |next| next.start_byte());
    let Some((_, pragma)) = text.text()[body.end_byte()..end].split_once("(*{") else { return Vec::new() };
    let method = |rest: &str| rest.trim_start_matches([' ', ':', '"']).split('"').next().unwrap_or_default().to_owned();
    let methods: Vec<String> = pragma.split("prover").skip(1).map(method).collect();
    if methods.is_empty() { vec!["unknown".into()] } else { methods }
}
