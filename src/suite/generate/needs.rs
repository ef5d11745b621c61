//! What a theorem's statement needs, and nothing else.
//!
//! The slicer goes by bare name, so `Abstract!Inv` in a statement would give away the `Inv` of its proof.
//! Here every name is first tied to the module that defines it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::sources::Specification;
use crate::tla::outline::{Outline, Unit, UnitId, UnitKind};
use crate::tla::proof::proof_of;
use crate::tla::slice::{acts_unnamed, reachable};
use crate::tla::syntax::{Node, child, children, descendants, tokens};

pub struct Needs(Vec<Outline>);

impl Needs {
    pub fn new(specification: &Specification) -> Self {
        let scopes = (0..specification.modules.len()).map(|module| scope(specification, module)).collect();
        let resolver = Resolver { specification, scopes };
        Self((0..specification.modules.len()).map(|module| resolver.outline(module)).collect())
    }

    /// For each module, which of its units the theorems at `indexes` of the first one need. They are in order.
    pub fn of(&self, indexes: &[usize]) -> Vec<Vec<bool>> {
        let starts: Vec<usize> = indexes.iter().map(|index| self.0[0].units[*index].range.start).collect();
        let is_root = |module, unit: &Unit| {
            let start = &unit.range.start;
            module == 0 && (starts.contains(start) || (Some(start) < starts.last() && is_setting(unit)))
        };
        reachable(&self.0.iter().collect::<Vec<_>>(), is_root, |_, _| false)
    }
}

/// Whether a unit is part of what its module means, even if nothing names it.
fn is_setting(unit: &Unit) -> bool {
    acts_unnamed(unit) && !matches!(unit.kind, UnitKind::Theorem | UnitKind::UseOrHide)
}

/// `module`, then those whose names it gets without a prefix, by way of the units that `merges` picks.
pub fn merged(specification: &Specification, module: usize, merges: impl Fn(&Unit) -> bool) -> Vec<usize> {
    let mut found = vec![module];
    let mut next = 0;
    while let Some(module) = found.get(next) {
        let units = specification.modules[*module].outline.units.iter().filter(|unit| merges(unit));
        for imported in units.flat_map(|unit| &unit.imports).filter_map(|name| specification.position(name)) {
            if !found.contains(&imported) {
                found.push(imported);
            }
        }
        next += 1;
    }
    found
}

pub fn is_extends(unit: &Unit) -> bool {
    unit.kind == UnitKind::Extends
}

/// Where each name that `module` can use is introduced.
fn scope(specification: &Specification, module: usize) -> HashMap<&str, Vec<UnitId>> {
    let merges = |unit: &Unit| is_extends(unit) || (unit.kind == UnitKind::Instance && unit.names.is_empty());
    let mut scope: HashMap<&str, Vec<UnitId>> = HashMap::new();
    for owner in merged(specification, module, merges) {
        for (index, unit) in specification.modules[owner].outline.units.iter().enumerate() {
            unit.names
                .iter()
                .for_each(|name| scope.entry(name).or_default().push(UnitId { module: owner, position: index }));
        }
    }
    scope
}

struct Resolver<'a> {
    specification: &'a Specification,
    scopes: Vec<HashMap<&'a str, Vec<UnitId>>>,
}

/// With an empty `name`, this stands for the module's setting as a whole.
fn qualified(module: usize, name: &str) -> String {
    format!("{module}!{name}")
}

impl Resolver<'_> {
    /// The outline of `module`, in qualified names.
    fn outline(&self, module: usize) -> Outline {
        let parsed = &self.specification.modules[module];
        let units = parsed.outline.units.iter().zip(parsed.module.units()).enumerate().map(|(index, (unit, node))| {
            let setting = (module > 0 && is_setting(unit)).then_some("");
            let names = unit.names.iter().map(String::as_str).chain(setting).map(|name| qualified(module, name));
            Unit { names: names.collect(), uses: self.uses(UnitId { module, position: index }, node), ..unit.clone() }
        });
        let (name, text, selected) = (parsed.outline.name.clone(), String::new(), BTreeSet::new());
        Outline { name, text, units: units.collect(), selected }
    }

    fn unit(&self, id: UnitId) -> &Unit {
        &self.specification.modules[id.module].outline.units[id.position]
    }

    /// Where `name` is introduced for the unit at `user`. What comes later can only be a namesake of a bound name.
    fn places(&self, user: UnitId, name: &str) -> impl Iterator<Item = UnitId> {
        let places = self.scopes[user.module].get(name).into_iter().flatten().copied();
        places.filter(move |place| place.module != user.module || place.position <= user.position)
    }

    fn uses(&self, user: UnitId, unit: Node) -> BTreeSet<String> {
        let module = &self.specification.modules[user.module].module;
        let end = proof_of(unit).map_or(unit.end_byte(), |proof| proof.start_byte());
        let mut uses = BTreeSet::new();
        let mut add =
            |user: UnitId, name: &str| uses.extend(self.places(user, name).map(|at| qualified(at.module, name)));
        let mut imported = Vec::new();
        // Names that do not refer to this module's scope. The node above each one finds it first.
        let mut foreign = HashSet::new();
        for node in descendants(unit).take_while(|node| node.start_byte() < end) {
            match node.kind() {
                "identifier_ref" if !foreign.contains(&node.start_byte()) => add(user, module.text_of(node)),
                "record_value" | "except_update_record_field" => {
                    foreign.extend(children(node).last().map(|field| field.start_byte()));
                }
                "extends" => imported.extend(children(node).filter_map(|name| self.module_named(user, name))),
                "instance" => {
                    let name = child(node, "identifier_ref");
                    let substitutions = children(node).filter(|part| part.kind() == "substitution");
                    let replaced: Vec<Node> = substitutions.filter_map(|part| children(part).next()).collect();
                    foreign.extend(replaced.iter().chain(&name).map(Node::start_byte));
                    let instanced = name.and_then(|name| self.module_named(user, name));
                    let is_replaced = |name: &str| replaced.iter().any(|node| module.text_of(*node) == name);
                    let parameters = instanced.into_iter().flat_map(|instanced| self.parameters(instanced));
                    parameters.filter(|name| !is_replaced(name)).for_each(|name| add(user, name));
                    imported.extend(instanced);
                }
                "prefixed_op" | "subexpression" => {
                    let mut from = user;
                    for name in path(node) {
                        foreign.insert(name.start_byte());
                        add(from, module.text_of(name));
                        let mut units = self.places(from, module.text_of(name)).map(|place| self.unit(place));
                        let instance = units.find(|unit| unit.kind == UnitKind::Instance);
                        match instance.map(|unit| self.specification.position(&unit.imports[0])) {
                            Some(Some(instanced)) => from = UnitId { module: instanced, position: usize::MAX },
                            Some(None) => {
                                foreign.extend(path(node).map(|name| name.start_byte()));
                                break;
                            }
                            None => {}
                        }
                    }
                }
                _ => {}
            }
        }
        uses.extend(imported.into_iter().map(|module| qualified(module, "")));
        uses
    }

    fn module_named(&self, user: UnitId, name: Node) -> Option<usize> {
        self.specification.position(self.specification.modules[user.module].module.text_of(name))
    }

    /// The constants and variables of `module`. An instance replaces each by its namesake, unless it says otherwise.
    fn parameters(&self, module: usize) -> Vec<&str> {
        let modules = merged(self.specification, module, is_extends);
        let units = modules.into_iter().flat_map(|module| &self.specification.modules[module].outline.units);
        units
            .filter(|unit| unit.kind == UnitKind::Declaration)
            .flat_map(|unit| &unit.names)
            .map(String::as_str)
            .collect()
    }
}

/// `A`, `B` and `C` for `A!B(x)!C(y)`.
fn path(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let parts = children(node).flat_map(|part| match part.kind() {
        "subexpr_prefix" => children(part).collect(),
        _ => vec![part],
    });
    parts.filter_map(|part| tokens(part).next().filter(|first| first.kind() == "identifier_ref"))
}
