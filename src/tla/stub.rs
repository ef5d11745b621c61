//! Short bodies for definitions that a step never expands.
//!
//! All that tlapm takes from a hidden definition is its level and its parameters, which a stub has too.

use std::collections::{HashMap, HashSet};

use super::outline::{Outline, UnitId, UnitKind};
use super::resolve::{Meaning, Reader, head_symbol};
use super::syntax::Module;
use super::term::{Level, Symbol};

/// The text that stands in for each definition.
pub type Stubs = HashMap<UnitId, String>;

/// A shorter definition costs tlapm about as much as its stub.
const SHORTEST_BYTES: usize = 60;

/// For the units that `is_wanted` picks. `outlines` are those of `modules`, and the main one comes first.
/// Terms are walked by recursion, so this needs the stack that the audit does.
pub fn stubs(modules: &[&Module], outlines: &[&Outline], is_wanted: impl Fn(UnitId) -> bool) -> Stubs {
    let reader = Reader::new(modules[0], &modules[1..], &[]);
    let (opened, instantiated) = (opened_names(outlines), instantiated(outlines));
    let mut stubs = Stubs::new();
    // An instance may substitute a constant for the one variable that a stub has.
    for module in lineage(outlines, 0).into_iter().filter(|module| !instantiated.contains(module)) {
        let outline = outlines[module];
        let mut variable = lineage(outlines, module)
            .into_iter()
            .skip(1)
            .find_map(|other| (0..outlines[other].units.len()).find_map(|unit| first_variable(outlines[other], unit)));
        for (position, unit) in outline.units.iter().enumerate() {
            variable = variable.or(first_variable(outline, position));
            let [name] = &unit.names[..] else { continue };
            let is_candidate = unit.kind == UnitKind::Definition
                && unit.range.len() >= SHORTEST_BYTES
                && !opened.contains(name.as_str())
                && is_wanted(UnitId { module, position });
            let text = &outline.text[unit.extent.clone()];
            // Not a `LOCAL`, which tlapm expands unasked, nor a function, nor a pragma.
            let is_operator = text.strip_prefix(name).is_some_and(|rest| rest.trim_start().starts_with(['(', '=']));
            if is_candidate
                && is_operator
                && !text.contains("(*{")
                && let Ok(Meaning::Value(value)) = reader.lookup(name, &reader.main_scope())
                && let Some(symbol) = head_symbol(&value.term)
            {
                stubs.extend(stub(&symbol, variable).map(|stub| (UnitId { module, position }, stub)));
            }
        }
    }
    stubs
}

fn stub(symbol: &Symbol, variable: Option<&str>) -> Option<String> {
    let definition = symbol.definition()?;
    if symbol.shape.iter().any(|arity| *arity > 0) || definition.is_modal.contains(&true) {
        return None;
    }
    let mut parts: Vec<String> = definition.parameters.iter().map(|parameter| parameter.name.clone()).collect();
    let parameters = if parts.is_empty() { String::new() } else { format!("({})", parts.join(", ")) };
    match symbol.level {
        Level::Constant => {}
        Level::State => parts.push(variable?.to_owned()),
        Level::Action => parts.push(format!("{}'", variable?)),
        // `PTL` looks inside these.
        Level::Temporal => return None,
    }
    Some(format!("{}{parameters} == <<{}>>", symbol.name, parts.join(", ")))
}

fn first_variable(outline: &Outline, position: usize) -> Option<&str> {
    let unit = &outline.units[position];
    outline.text[unit.range.clone()].starts_with("VARIABLE").then(|| unit.names.first().map(String::as_str))?
}

/// The names whose definitions any step may see into, or that have several.
fn opened_names<'a>(outlines: &[&'a Outline]) -> HashSet<&'a str> {
    let (mut opened, mut defined) = (HashSet::new(), HashSet::new());
    for outline in outlines {
        opened.extend(outline.selected.iter().map(String::as_str));
        for unit in &outline.units {
            opened.extend(unit.names.iter().map(String::as_str).filter(|name| !defined.insert(*name)));
            if matches!(unit.kind, UnitKind::UseOrHide | UnitKind::Other) {
                opened.extend(unit.uses.iter().map(String::as_str));
            }
        }
    }
    opened
}

/// `module`, and then those that it extends.
fn lineage(outlines: &[&Outline], module: usize) -> Vec<usize> {
    let mut found = vec![module];
    let mut next = 0;
    while let Some(module) = found.get(next).copied() {
        for other in imports(outlines, module, |kind| kind == UnitKind::Extends) {
            found.extend((!found.contains(&other)).then_some(other));
        }
        next += 1;
    }
    found
}

fn instantiated(outlines: &[&Outline]) -> HashSet<usize> {
    let instances = (0..outlines.len()).flat_map(|module| imports(outlines, module, |kind| kind != UnitKind::Extends));
    instances.flat_map(|module| lineage(outlines, module)).collect()
}

fn imports(outlines: &[&Outline], module: usize, by: impl Fn(UnitKind) -> bool) -> Vec<usize> {
    let names = outlines[module].units.iter().filter(|unit| by(unit.kind)).flat_map(|unit| &unit.imports);
    names.filter_map(|name| outlines.iter().position(|other| other.name == *name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stub_has_the_level_and_the_parameters_of_its_definition() {
        let padding = "/\\ TRUE ".repeat(10);
        let bodies = [
            "K(a, b) == a",
            "S == y",
            "A(a) == S' = a",
            "E == ENABLED A(1)",
            "T == []S",
            "P(a) == a'",
            "O(F(_)) == F(1)",
            "Q == y",
            "R == Q!1",
        ];
        let text: String = bodies.iter().map(|body| format!("{body} {padding}\n")).collect();
        let module = Module::parse(format!("---- MODULE M ----\nVARIABLES x, y\n{text}====")).unwrap();
        let mut stubs: Vec<_> = stubs(&[&module], &[&Outline::of(&module)], |id| id.position < 9).into_iter().collect();
        stubs.sort();
        let stubs: Vec<String> = stubs.into_iter().map(|(_, stub)| stub).collect();
        assert_eq!(stubs, ["K(a, b) == <<a, b>>", "S == <<x>>", "A(a) == <<a, x'>>", "E == <<x>>"]);
    }
}
